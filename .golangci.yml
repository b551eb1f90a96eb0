version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, misspell, nilerr, unconvert, unparam, usestdlibvars, wastedassign]
  exclusions:
    presets: [std-error-handling]
  settings:
    misspell:
      ignore-rules: [mosquitto]
    # Imports run one way, as docs/internals/architecture.md has it. Each layer lists all of Weir that it may import.
    # Tests, and the packages that only tests import, may put real parts together.
    depguard:
      rules:
        # Leaves, which any layer may use.
        leaves:
          list-mode: lax
          files:
            - "${base-path}/internal/backup/**"
            - "${base-path}/internal/chrono/**"
            - "${base-path}/internal/console/**"
            - "${base-path}/internal/durable/*.go"
            - "${base-path}/internal/jsonlimit/**"
            - "${base-path}/internal/spelling/**"
            - "${base-path}/internal/status/**"
            - "${base-path}/internal/timetext/**"
            - "${base-path}/internal/unpack/**"
            - "${base-path}/internal/wake/**"
            - "!$test"
          deny: &weir
            - {pkg: github.com/weir/weir, desc: "imports run one way: see docs/internals/architecture.md"}
        event:
          list-mode: lax
          files:
            - "${base-path}/engine/event/**"
            - "!$test"
          deny: *weir
          allow:
            - github.com/weir/weir/internal/timetext
            - github.com/weir/weir/internal/unpack
        flow:
          list-mode: lax
          files:
            - "${base-path}/engine/flow/**"
            - "${base-path}/internal/jsonline/**"
            - "${base-path}/internal/secret/**"
            - "!$test"
          deny: *weir
          allow:
            - github.com/weir/weir/engine/event
            - github.com/weir/weir/engine/flow
            - github.com/weir/weir/internal/jsonlimit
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
        # The log on Badger knows nothing of the groups, queues and transactions beside it.
        hub-core:
          list-mode: lax
          files:
            - "${base-path}/internal/hub/*.go"
            - "${base-path}/internal/hub/layout/**"
            - "!$test"
          deny: *weir
          allow:
            - github.com/weir/weir/engine/event
            - github.com/weir/weir/internal/backup
            - github.com/weir/weir/internal/hub/layout
            - github.com/weir/weir/internal/log
            - github.com/weir/weir/internal/status
            - github.com/weir/weir/internal/store$
            - github.com/weir/weir/internal/wake
        hub-groups-and-queues:
          list-mode: lax
          files:
            - "${base-path}/internal/hub/group/**"
            - "${base-path}/internal/hub/queue/**"
            - "!$test"
          deny: *weir
          allow:
            - github.com/weir/weir/engine/event
            - github.com/weir/weir/internal/hub$
            - github.com/weir/weir/internal/hub/layout
            - github.com/weir/weir/internal/log
            - github.com/weir/weir/internal/spelling
            - github.com/weir/weir/internal/store$
            - github.com/weir/weir/internal/wake
        hub:
          list-mode: lax
          files:
            - "${base-path}/internal/hub/txn/**"
            - "${base-path}/internal/hub/verify/**"
            - "${base-path}/internal/hub/broker/**"
            - "!$test"
          deny: *weir
          allow:
            - github.com/weir/weir/engine/event
            - github.com/weir/weir/internal/hub
            - github.com/weir/weir/internal/log
            - github.com/weir/weir/internal/status
            - github.com/weir/weir/internal/store$
            - github.com/weir/weir/internal/wake
        kafkalog:
          list-mode: lax
          files:
            - "${base-path}/internal/kafkalog/*.go"
            - "!$test"
          deny: *weir
          allow:
            - github.com/weir/weir/engine/event
            - github.com/weir/weir/internal/clients/kafkaclient
            - github.com/weir/weir/internal/log
            - github.com/weir/weir/internal/wake
        # What a system's source and sink share.
        clients:
          list-mode: lax
          files:
            - "${base-path}/internal/clients/**"
            - "!${base-path}/internal/clients/message/messagetest/**"
            - "!$test"
          deny: *weir
          allow:
            - github.com/weir/weir/engine/event
            - github.com/weir/weir/engine/flow
            - github.com/weir/weir/internal/clients
            - github.com/weir/weir/internal/durable
            - github.com/weir/weir/internal/wake
        # What the loader and the engine share.
        plan:
          list-mode: lax
          files:
            - "${base-path}/internal/plan/**"
            - "!$test"
          deny: *weir
          allow:
            - github.com/weir/weir/engine/event
            - github.com/weir/weir/engine/flow
            - github.com/weir/weir/internal/clients/kafkaclient
            - github.com/weir/weir/internal/log
            - github.com/weir/weir/internal/secret
            - github.com/weir/weir/internal/spelling
        # No back end, no part and no loader.
        engine:
          list-mode: lax
          files:
            - "${base-path}/engine/*.go"
            - "${base-path}/engine/internal/**"
            - "!$test"
          deny: *weir
          allow:
            - github.com/weir/weir/engine/event
            - github.com/weir/weir/engine/flow
            - github.com/weir/weir/engine/internal
            - github.com/weir/weir/internal/log
            - github.com/weir/weir/internal/plan
            - github.com/weir/weir/internal/spelling
            - github.com/weir/weir/internal/status
            - github.com/weir/weir/internal/unpack
            - github.com/weir/weir/internal/wake
        # Parts have no engine and no storage, as those of a user have none.
        operators:
          list-mode: lax
          files:
            - "${base-path}/operators/**"
            - "!$test"
          deny: *weir
          allow:
            - github.com/weir/weir/engine/event
            - github.com/weir/weir/engine/flow
            - github.com/weir/weir/internal/chrono
            - github.com/weir/weir/internal/unpack
            - github.com/weir/weir/operators/internal
        sources:
          list-mode: lax
          files:
            - "${base-path}/sources/**"
            - "!$test"
          deny: *weir
          allow:
            - github.com/weir/weir/engine/event
            - github.com/weir/weir/engine/flow
            - github.com/weir/weir/internal/clients
            - github.com/weir/weir/internal/jsonline
            - github.com/weir/weir/internal/wake
            - github.com/weir/weir/sources
        sinks:
          list-mode: lax
          files:
            - "${base-path}/sinks/**"
            - "!$test"
          deny: *weir
          allow:
            - github.com/weir/weir/engine/event
            - github.com/weir/weir/engine/flow
            - github.com/weir/weir/internal/clients
            - github.com/weir/weir/internal/durable
            - github.com/weir/weir/internal/jsonline
            - github.com/weir/weir/internal/wake
            - github.com/weir/weir/sinks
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
            - github.com/weir/weir/internal/clients/kafkaclient
            - github.com/weir/weir/internal/jsonlimit
            - github.com/weir/weir/internal/log
            - github.com/weir/weir/internal/plan
            - github.com/weir/weir/internal/secret
            - github.com/weir/weir/internal/spelling
            - github.com/weir/weir/internal/timetext
            - github.com/weir/weir/pipelines/internal
        access:
          list-mode: lax
          files:
            - "${base-path}/internal/access/**"
            - "!$test"
          deny: *weir
          allow:
            - github.com/weir/weir/engine/event
            - github.com/weir/weir/internal/plan
            - github.com/weir/weir/internal/wake
        # What doors and commands ask with. No back end and no engine.
        requests:
          list-mode: lax
          files:
            - "${base-path}/internal/service/api/**"
            - "${base-path}/internal/service/browse/**"
            - "${base-path}/internal/service/client/**"
            - "${base-path}/internal/service/metrics/**"
            - "!$test"
          deny: *weir
          allow:
            - github.com/weir/weir/engine/event
            - github.com/weir/weir/engine/flow
            - github.com/weir/weir/internal/access
            - github.com/weir/weir/internal/backup
            - github.com/weir/weir/internal/chrono
            - github.com/weir/weir/internal/jsonline
            - github.com/weir/weir/internal/log
            - github.com/weir/weir/internal/service/api
            - github.com/weir/weir/internal/status
            - github.com/weir/weir/pipelines$
            - github.com/weir/weir/sources/formats
        # A door reaches the engine only through the API.
        gateway:
          list-mode: lax
          files:
            - "${base-path}/internal/gateway/**"
            - "!$test"
          deny: *weir
          allow:
            - github.com/weir/weir/engine/event
            - github.com/weir/weir/internal/access
            - github.com/weir/weir/internal/backup
            - github.com/weir/weir/internal/console
            - github.com/weir/weir/internal/gateway
            - github.com/weir/weir/internal/hub
            - github.com/weir/weir/internal/log
            - github.com/weir/weir/internal/plan
            - github.com/weir/weir/internal/service/api
            - github.com/weir/weir/internal/service/browse
            - github.com/weir/weir/internal/service/metrics
            - github.com/weir/weir/internal/status
            - github.com/weir/weir/internal/wake
        # The upper layers list what they may not import.
        service:
          list-mode: lax
          files: ["${base-path}/internal/service/**", "!$test"]
          deny:
            - {pkg: github.com/weir/weir/internal/cli$, desc: "commands call the service"}
            - {pkg: github.com/weir/weir/internal/gateway, desc: "doors call the service"}
            - {pkg: github.com/weir/weir/internal/node, desc: "the node wires the service"}
            - {pkg: github.com/weir/weir/internal/store, desc: "the hub has the store"}
            - &operators {pkg: github.com/weir/weir/operators, desc: "only the root package lists the parts"}
            - &sinks {pkg: github.com/weir/weir/sinks, desc: "only the root package lists the parts"}
            - &sources {pkg: github.com/weir/weir/sources$, desc: "only the root package lists the parts"}
        node:
          list-mode: lax
          files: ["${base-path}/internal/node/**", "!$test"]
          deny:
            - {pkg: github.com/weir/weir/internal/cli$, desc: "commands call the node"}
            - {pkg: github.com/weir/weir/internal/store, desc: "the hub has the store"}
            - *operators
            - *sinks
            - *sources
        cli:
          list-mode: lax
          files: ["${base-path}/internal/cli/**", "!$test"]
          deny:
            - {pkg: github.com/weir/weir/internal/gateway, desc: "commands go through the node and the service"}
            - {pkg: github.com/weir/weir/internal/hub, desc: "commands go through the node and the service"}
            - {pkg: github.com/weir/weir/internal/kafkalog, desc: "commands go through the node and the service"}
            - {pkg: github.com/weir/weir/internal/store, desc: "commands go through the node and the service"}
            - *operators
            - *sinks
            - *sources
        badger:
          list-mode: lax
          files: ["$all", "!${base-path}/internal/store/**", "!$test"]
          deny:
            - {pkg: github.com/dgraph-io/badger, desc: "only internal/store knows Badger"}
            - {pkg: github.com/weir/weir/internal/store/badgerdir, desc: "only internal/store knows Badger's files"}
        badger-internals:
          list-mode: lax
          files: ["${base-path}/internal/store/*.go", "!$test"]
          deny:
            - {pkg: github.com/dgraph-io/badger/v4/fb, desc: "only internal/store/badgerdir reads Badger's files"}
            - {pkg: github.com/dgraph-io/badger/v4/pb, desc: "only internal/store/badgerdir reads Badger's files"}
            - {pkg: github.com/dgraph-io/badger/v4/table, desc: "only internal/store/badgerdir reads Badger's files"}
            - {pkg: github.com/dgraph-io/badger/v4/y, desc: "only internal/store/badgerdir reads Badger's files"}
formatters:
  enable: [gofmt]
