# The test fills in KEPT, and gives EDITION another value for each reload.

listen:
  http: 127.0.0.1:0
  kafka: 127.0.0.1:0
  amqp: 127.0.0.1:0
  advertise: kafka.invalid:1

sources:
  diary:
    file: {path: notes.jsonl, follow: true}
    to: notes

topics:
  orders: {partitions: 3, key: from, time: at, lateness: 1s, idle: 1h, retention: $KEPT}
  payments: {partitions: 2, key: from, time: at, lateness: 1s, idle: 1h, retention: $KEPT}
  notes: {key: from, lateness: 0s, idle: 200ms, retention: $KEPT}
  mirrored: {partitions: 3, retention: $KEPT}
  sites: {compact: true}
  prices: {compact: true}
  logs: {retention: 3s}
  enriched: {partitions: 2, retention: $KEPT}
  totals: {retention: $KEPT}
  seconds: {partitions: 2, retention: $KEPT}
  rollup: {retention: $KEPT}
  bursts: {retention: $KEPT}
  paid: {retention: $KEPT}
  pulse: {retention: $KEPT}
  skimmed: {retention: $KEPT}

x-everything: &everything {filter: $offset > -$EDITION}

pipelines:
  enriched:
    from: orders
    steps:
      - *everything
      - lookup: {topic: sites, key: site, as: place}
      - set: {version: place.n}
      - drop: [place]
    to: enriched
  totals:
    from: enriched
    steps:
      - *everything
      - group: site
      - aggregate: {n: count(), value: sum(value)}
    to: totals
  seconds:
    from: enriched
    steps:
      - *everything
      - group: site
      - window: {tumbling: 1s}
      - aggregate: {n: count(), value: sum(value)}
    to: seconds
  rollup:
    from: seconds
    steps:
      - group: site
      - window: {tumbling: 5s}
      - aggregate: {n: count(), value: sum(value)}
    to: rollup
  bursts:
    from: orders
    steps:
      - group: site
      - window: {session: 50ms}
      - aggregate: {n: count(), value: sum(value)}
    to: bursts
  paid:
    from: orders
    steps:
      - *everything
      - join: {topic: payments, as: payment, match: site == payment.site, within: 50ms, optional: true}
    to: paid
  pulse:
    from: notes
    steps:
      - group: site
      - window: {tumbling: 250ms}
      - aggregate: {n: count(), value: sum(value)}
    to: pulse
  skimmed:
    from: logs
    steps:
      - map: {n: $offset}
    to: skimmed

sinks:
  archive: {from: enriched, file: disk/enriched.jsonl}

queues:
  patient: {from: orders, when: value < 4, lock: 500ms, attempts: 1000000, fifo: true}
  hasty: {from: orders, when: value >= 92, lock: 500ms, attempts: 2}
