# Six simulated vans drive until you stop Weir. Watch them in the console, at
# http://127.0.0.1:8080. Now and then a report is garbled, or comes too late.

listen:
  http: ${LISTEN:-127.0.0.1:8080}

sources:
  vans:
    generate:
      rate: 120
      seed: 7
      fields:
        van: '"van-" + string($n % 6 + 1)'
        at: '$n % 1700 == 850 ? now() - duration("1m") : now()'
        kmh: '$n % 2500 == 250 ? "n/a" : round(30 + 7 * ($n % 6) + 0.008 * abs(($n + 1100 * ($n % 6)) % 6000 - 3000) + 25 * random(), 1)'
    to: positions

topics:
  positions: {partitions: 4, key: van, time: at, lateness: 1s, retention: 1h}

pipelines:
  per-van:
    from: positions
    steps:
      - group: van
      - window: {tumbling: 5s}
      - aggregate:
          mean_kmh: round(avg(kmh), 1)
          top_kmh: max(kmh)
          reports: count()
    to: speeds

  fastest:
    from: speeds
    steps:
      - window: {tumbling: 30s}
      - top: {n: 1, by: mean_kmh}
    to: leaders

  speeding:
    from: positions
    steps:
      - filter: type(kmh) != "string" && kmh > 95
      - dedupe: {by: van, within: 5s}
    to: alerts

queues:
  callouts: {from: alerts, when: kmh > 100}

sinks:
  screen:
    from: alerts
    stdout: {}

tests:
  a garbled report counts in no window:
    given:
      positions:
        - {van: van-1, at: "2026-01-01T08:00:01Z", kmh: 50}
        - {van: van-1, at: "2026-01-01T08:00:02Z", kmh: n/a}
        - {van: van-1, at: "2026-01-01T08:00:03Z", kmh: 70}
    expect:
      speeds:
        - van: van-1
          window_start: "2026-01-01T08:00:00Z"
          window_end: "2026-01-01T08:00:05Z"
          mean_kmh: 60
          top_kmh: 70
          reports: 2
      per-van.failed:
        - {van: van-1, at: "2026-01-01T08:00:02Z", kmh: n/a}
