version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, misspell, nilerr, unconvert, unparam, usestdlibvars, wastedassign]
  exclusions:
    presets: [std-error-handling]
  settings:
    # Imports run one way, as docs/internals/architecture.md has it. Each layer lists all of Weir that it may import.
    # Tests, and the packages that only tests import, may put real parts together.
    depguard:
      rules:
        # The ground floor.
        event:
          list-mode: lax
          files:
            - "${base-path}/engine/event/**"
            - "!$test"
          deny: &weir
            - {pkg: github.com/weir/weir, desc: "imports run one way: see docs/internals/architecture.md"}
        flow:
          list-mode: lax
          files:
            - "${base-path}/engine/flow/**"
            - "!$test"
          deny: *weir
          allow:
            - github.com/weir/weir/engine/event
        # Leaves that any layer may use.
        helpers:
          list-mode: lax
          files:
            - "${base-path}/internal/backup/**"
            - "${base-path}/internal/chrono/**"
            - "${base-path}/internal/console/**"
            - "${base-path}/internal/durable/**"
            - "!${base-path}/internal/durable/durabletest/**"
            - "${base-path}/internal/secret/**"
            - "${base-path}/internal/spelling/**"
            - "${base-path}/internal/status/**"
            - "${base-path}/internal/tlsclient/**"
            - "${base-path}/internal/wake/**"
            - "!$test"
          deny: *weir
          allow:
            - github.com/weir/weir/engine/flow
        log:
          list-mode: lax
          files:
            - "${base-path}/internal/log/**"
            - "!$test"
          deny: *weir
          allow:
            - github.com/weir/weir/engine/event
            - github.com/weir/weir/internal/log
            - github.com/weir/weir/internal/wake
        store:
          list-mode: lax
          files:
            - "${base-path}/internal/store/**"
            - "!$test"
          deny: *weir
          allow:
            - github.com/weir/weir/internal/durable
            - github.com/weir/weir/internal/store
            - github.com/weir/weir/internal/wake
        hub:
          list-mode: lax
          files:
            - "${base-path}/internal/hub/**"
            - "!$test"
          deny: *weir
          allow:
            - github.com/weir/weir/engine/event
            - github.com/weir/weir/internal/backup
            - github.com/weir/weir/internal/log
            - github.com/weir/weir/internal/spelling
            - github.com/weir/weir/internal/status
            - github.com/weir/weir/internal/store
            - github.com/weir/weir/internal/wake
        kafkalog:
          list-mode: lax
          files:
            - "${base-path}/internal/kafkalog/**"
            - "!${base-path}/internal/kafkalog/kafkatest/**"
            - "!$test"
          deny: *weir
          allow:
            - github.com/weir/weir/engine/event
            - github.com/weir/weir/internal/kafkaclient
            - github.com/weir/weir/internal/log
            - github.com/weir/weir/internal/wake
        # What the language and the engine share.
        plan:
          list-mode: lax
          files:
            - "${base-path}/internal/plan/**"
            - "${base-path}/internal/formula/**"
            - "${base-path}/internal/kafkaclient/**"
            - "!$test"
          deny: *weir
          allow:
            - github.com/weir/weir/engine/event
            - github.com/weir/weir/engine/flow
            - github.com/weir/weir/internal/chrono
            - github.com/weir/weir/internal/kafkaclient
            - github.com/weir/weir/internal/log
            - github.com/weir/weir/internal/secret
            - github.com/weir/weir/internal/spelling
            - github.com/weir/weir/internal/tlsclient
        # No back end, no part and no language.
        engine:
          list-mode: lax
          files:
            - "${base-path}/engine/**"
            - "!$test"
          deny: *weir
          allow:
            - github.com/weir/weir/engine/event
            - github.com/weir/weir/engine/flow
            - github.com/weir/weir/engine
            - github.com/weir/weir/internal/log
            - github.com/weir/weir/internal/plan
            - github.com/weir/weir/internal/spelling
            - github.com/weir/weir/internal/status
            - github.com/weir/weir/internal/wake
        # No engine and no storage: a part of Weir has what one of a user has.
        parts:
          list-mode: lax
          files:
            - "${base-path}/operators/**"
            - "${base-path}/sources/**"
            - "${base-path}/sinks/**"
            - "${base-path}/internal/connectors/**"
            - "${base-path}/internal/records/**"
            - "!${base-path}/internal/connectors/message/messagetest/**"
            - "!$test"
          deny: *weir
          allow:
            - github.com/weir/weir/engine/event
            - github.com/weir/weir/engine/flow
            - github.com/weir/weir/internal/chrono
            - github.com/weir/weir/internal/connectors
            - github.com/weir/weir/internal/durable
            - github.com/weir/weir/internal/kafkaclient
            - github.com/weir/weir/operators/internal
            - github.com/weir/weir/internal/records
            - github.com/weir/weir/internal/tlsclient
            - github.com/weir/weir/internal/wake
        # No part and no engine.
        pipelines:
          list-mode: lax
          files:
            - "${base-path}/pipelines/**"
            - "!$test"
          deny: *weir
          allow:
            - github.com/weir/weir/engine/event
            - github.com/weir/weir/engine/flow
            - github.com/weir/weir/internal/chrono
            - github.com/weir/weir/internal/formula
            - github.com/weir/weir/internal/kafkaclient
            - github.com/weir/weir/internal/log
            - github.com/weir/weir/pipelines
            - github.com/weir/weir/internal/plan
            - github.com/weir/weir/internal/secret
            - github.com/weir/weir/internal/spelling
        # What doors and commands ask with. No back end.
        requests:
          list-mode: lax
          files:
            - "${base-path}/internal/access/**"
            - "${base-path}/internal/admin/**"
            - "${base-path}/internal/browse/**"
            - "${base-path}/internal/metrics/**"
            - "!$test"
          deny: *weir
          allow:
            - github.com/weir/weir/engine/event
            - github.com/weir/weir/engine/flow
            - github.com/weir/weir/internal/access
            - github.com/weir/weir/internal/admin
            - github.com/weir/weir/internal/backup
            - github.com/weir/weir/internal/chrono
            - github.com/weir/weir/internal/formula
            - github.com/weir/weir/internal/log
            - github.com/weir/weir/internal/plan
            - github.com/weir/weir/internal/records
            - github.com/weir/weir/internal/status
            - github.com/weir/weir/internal/wake
        # A door reaches the engine only through admin.
        gateway:
          list-mode: lax
          files:
            - "${base-path}/internal/gateway/**"
            - "!$test"
          deny: *weir
          allow:
            - github.com/weir/weir/engine/event
            - github.com/weir/weir/internal/access
            - github.com/weir/weir/internal/admin
            - github.com/weir/weir/internal/backup
            - github.com/weir/weir/internal/browse
            - github.com/weir/weir/internal/console
            - github.com/weir/weir/internal/gateway
            - github.com/weir/weir/internal/hub
            - github.com/weir/weir/internal/log
            - github.com/weir/weir/internal/metrics
            - github.com/weir/weir/internal/plan
            - github.com/weir/weir/internal/status
            - github.com/weir/weir/internal/wake
        node:
          list-mode: lax
          files: ["${base-path}/internal/node/**", "!$test"]
          deny:
            - {pkg: github.com/weir/weir/internal/cli, desc: "commands call the node"}
            - &connectors {pkg: github.com/weir/weir/internal/connectors, desc: &listed "only the root package lists the parts"}
            - &operators {pkg: github.com/weir/weir/operators, desc: *listed}
            - &sinks {pkg: github.com/weir/weir/sinks, desc: *listed}
            - &sources {pkg: github.com/weir/weir/sources, desc: *listed}
        cli:
          list-mode: lax
          files: ["${base-path}/internal/cli/**", "!$test"]
          deny:
            - {pkg: github.com/weir/weir/internal/gateway, desc: &wired "commands go through node and admin"}
            - {pkg: github.com/weir/weir/internal/hub, desc: *wired}
            - {pkg: github.com/weir/weir/internal/kafkalog, desc: *wired}
            - {pkg: github.com/weir/weir/internal/store, desc: *wired}
            - *connectors
            - *operators
            - *sinks
            - *sources
        badger:
          list-mode: lax
          files: ["$all", "!${base-path}/internal/store/**", "!$test"]
          deny:
            - {pkg: github.com/dgraph-io/badger, desc: "only internal/store knows Badger"}
formatters:
  enable: [gofmt]
