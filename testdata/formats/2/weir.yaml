# Every step that holds state, and every aggregate. Nothing here expires, and only the pipelines
# "quiet" and "passing" heed the wall clock, so the rows are the same on any day.

sources:
  meters: {file: readings.jsonl, to: readings}

topics:
  readings: {partitions: 2, key: meter, time: at, lateness: 30s, idle: never, retention: forever}
  sites: {key: site, compact: true, retention: forever}
  prices: {key: item, compact: true, retention: forever}
  alarms: {time: at, lateness: 30s, idle: never, retention: forever}
  sparse: {partitions: 2, key: meter, time: at, idle: 1s, retention: forever}
  silent: {time: at, idle: 1s, retention: forever}
  pings: {idle: 1s, lateness: 0s, retention: forever}
  jobs: {retention: forever}
  payments: {retention: forever}
  paid: &kept {retention: forever}
  tumbling: *kept
  chained: *kept
  calendar: *kept
  early: *kept
  hopping: *kept
  sessions: *kept
  sliding: *kept
  counted: *kept
  running: *kept
  ranked: *kept
  records: *kept
  scanned: *kept
  unique: *kept
  looked-up: *kept
  joined: *kept
  detected: *kept
  quiet: *kept
  passing: *kept

x-every-aggregate: &every-aggregate
  aggregate:
    approxDistinct: approxDistinct(n)
    avg: avg(value)
    collect: collect(n)
    count: count()
    countDistinct: countDistinct(site)
    countIf: countIf(value > 50)
    first: first(value)
    last: last(value)
    max: max(value)
    maxBy: maxBy(n, value)
    min: min(value)
    minBy: minBy(n, value)
    percentile: percentile(value, 0.9)
    stddev: stddev(value)
    sum: sum(value)

pipelines:
  tumbling:
    from: readings
    steps:
      - group: meter
      - window: {tumbling: 10m}
      - *every-aggregate
    to: tumbling
  chained:
    from: tumbling
    steps:
      - group: meter
      - window: {tumbling: 1h}
      - aggregate: {total: sum(sum)}
      - top: {n: 2, by: total}
    to: chained
  calendar:
    from: readings
    steps:
      - window: {tumbling: 1d, zone: Europe/Copenhagen}
      - aggregate:
          about: approxDistinct(n)
          middle: percentile(value, 0.5)
          values: countDistinct(value)
    to: calendar
  early:
    from: readings
    steps:
      - filter: value > 85
      - group: site
      - window: {tumbling: 10m, early: 4m, fill: 2}
      - aggregate: {n: count()}
    to: early
  hopping:
    from: readings
    steps:
      - window: {hopping: 15m, every: 5m}
      - *every-aggregate
    to: hopping
  sessions:
    from: readings
    steps:
      - group: meter
      - window: {session: 4m, max: 30m, until: value > 97}
      - *every-aggregate
    to: sessions
  sliding:
    from: readings
    steps:
      - filter: value > 80
      - window: {sliding: 10m}
      - *every-aggregate
    to: sliding
  counted:
    from: readings
    steps:
      - group: meter
      - window: {count: 17}
      - *every-aggregate
    to: counted
  running:
    from: readings
    forget: 2h
    steps:
      - filter: value < 12
      - group: site
      - *every-aggregate
    to: running
  ranked:
    from: readings
    steps:
      - group: site
      - window: {tumbling: 20m}
      - top: {n: 2, by: value, ties: true}
    to: ranked
  records:
    from: readings
    steps:
      - group: meter
      - top: {n: 4, by: value}
    to: records
  scanned:
    from: readings
    steps:
      - group: meter
      - scan:
          total: ($state.total ?? 0) + value
          step: value - $prev.value
      - filter: step > 50
    to: scanned
  unique:
    from: readings
    steps:
      - dedupe: {by: [meter, site], within: 20m}
      - map: {n: n}
    to: unique
  looked-up:
    from: readings
    steps:
      - filter: n % 10 == 0
      - lookup: {topic: sites, key: site, as: place}
      - map: {n: n, place: place.name}
    to: looked-up
  alarms:
    from: readings
    steps:
      - filter: value < 20
    to: alarms
  joined:
    from: readings
    steps:
      - filter: value > 70
      - join: {topic: alarms, as: alarm, match: meter == alarm.meter, within: 8m, optional: true}
      - map: {n: n, alarm: alarm.n}
    to: joined
  detected:
    from: readings
    steps:
      - group: meter
      - detect:
          within: 20m
          pattern:
            - {name: high, when: value > 60, times: 3}
            - {name: low, when: value < 10, within: 3m, absent: true}
      - map: {meter: meter, first: "high[0].n"}
    to: detected
  quiet:
    from: [sparse, silent]
    steps:
      - window: {tumbling: 1m}
      - aggregate: {n: count()}
    to: quiet
  passing:
    from: pings
    steps:
      - window: {tumbling: 1s}
      - aggregate: {n: count()}
    to: passing
  paid: {from: payments, to: paid}

queues:
  work: {from: jobs, lock: 1h, attempts: 2}

sinks:
  tumbling-file: {from: tumbling, file: out/tumbling.jsonl}
  chained-file: {from: chained, file: out/chained.jsonl}
  calendar-file: {from: calendar, file: out/calendar.jsonl}
  early-file: {from: early, file: out/early.csv}
  hopping-file: {from: hopping, file: out/hopping.jsonl}
  sessions-file: {from: sessions, file: out/sessions.jsonl}
  sliding-file: {from: sliding, file: out/sliding.jsonl}
  counted-file: {from: counted, file: out/counted.jsonl}
  running-file: {from: running, file: out/running.jsonl}
  ranked-file: {from: ranked, file: out/ranked.jsonl}
  records-file: {from: records, file: out/records.jsonl}
  scanned-file: {from: scanned, file: out/scanned.jsonl}
  unique-file: {from: unique, file: out/unique.jsonl}
  looked-up-file: {from: looked-up, file: out/looked-up.jsonl}
  joined-file: {from: joined, file: out/joined.jsonl}
  detected-file: {from: detected, file: out/detected.jsonl}
  quiet-file: {from: quiet, file: out/quiet.jsonl}
  passing-file: {from: passing, file: out/passing.jsonl}
  late-file: {from: tumbling.late, file: out/late.jsonl}
  failed-file: {from: tumbling.failed, file: out/failed.jsonl}
