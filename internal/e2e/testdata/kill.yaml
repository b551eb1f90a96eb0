# Every step that holds state, and a chain, each into a file.

sources:
  meters: {file: readings.jsonl, to: readings}
  meters-again: {file: readings.jsonl, to: ordered}
  site-list: {file: sites.csv, to: sites}

topics:
  readings: {partitions: 3, key: meter, time: at}
  ordered: {time: at}
  sites: {key: site, compact: true}

pipelines:
  tumbling:
    from: readings
    lateness: 5s # so that some events are late here, while the other pipelines wait for them
    steps:
      - group: meter
      - window: {tumbling: 5m}
      - aggregate:
          n: count()
          mean: avg(value)
          deviation: stddev(value)
          sites: countDistinct(site)
          about: approxDistinct(n)
          high: percentile(value, 0.9)
          firsts: first(value)
          peak_site: maxBy(site, value)
    to: tumbling
  chained:
    from: tumbling
    steps:
      - window: {tumbling: 30m}
      - aggregate: {n: sum(n), mean: avg(mean)}
      - top: {n: 1, by: n}
    to: chained
  hopping:
    from: readings
    steps:
      - group: site
      - window: {hopping: 10m, every: 1m}
      - aggregate: {total: sum(value), low: min(value)}
      - top: {n: 2, by: total}
    to: hopping
  sessions:
    from: readings
    steps:
      - group: meter
      - window: {session: 2m, max: 20m, until: value > 99}
      - aggregate: {values: collect(value)}
    to: sessions
  sliding:
    from: readings
    steps:
      - filter: value > 70
      - group: site
      - window: {sliding: 1m}
      - aggregate: {n: count(), high: max(value)}
    to: sliding
  counted:
    from: readings
    steps:
      - group: meter
      - window: {count: 10}
      - aggregate: {total: sum(value), lasts: last(n)}
    to: counted
  early:
    from: ordered
    steps:
      - filter: value > 99.5
      - group: site
      - window: {tumbling: 5m, early: 1m, fill: 2}
      - aggregate: {n: count()}
    to: early
  running:
    from: readings
    steps:
      - filter: value > 80
      - explode: tags
      - group: [meter, tags]
      - aggregate: {total: sum(value)}
    to: running
  ranked:
    from: readings
    steps:
      - group: site
      - window: {tumbling: 10m}
      - top: {n: 3, by: value, ties: true}
    to: ranked
  records:
    from: readings
    steps:
      - group: meter
      - top: {n: 1, by: value}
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
      - dedupe: {by: [meter, site], within: 10m}
      - lookup: {topic: sites, key: site, as: place}
      - map: {n: n, place: place.name}
    to: unique
  joined:
    from: readings
    steps:
      - filter: value > 90
      - join:
          topic: ordered
          as: other
          match: meter == other.meter && other.value < 20
          within: 1m
          optional: true
      - map: {n: n, other: other.n}
    to: joined
  detected:
    from: readings
    steps:
      - group: meter
      - detect:
          within: 10m
          pattern:
            - {name: high, when: value > 70, times: 2}
            - {name: low, when: value < 10, within: 1m, absent: true}
    to: detected

sinks:
  tumbling-file: {from: tumbling, file: out/tumbling.jsonl}
  chained-file: {from: chained, file: out/chained.jsonl}
  hopping-file: {from: hopping, file: out/hopping.csv}
  sessions-file: {from: sessions, file: out/sessions.jsonl}
  sliding-file: {from: sliding, file: out/sliding.jsonl}
  counted-file: {from: counted, file: out/counted.jsonl}
  early-file: {from: early, file: out/early.jsonl}
  running-file: {from: running, file: out/running.jsonl}
  ranked-file: {from: ranked, file: out/ranked.jsonl}
  records-file: {from: records, file: out/records.jsonl}
  scanned-file: {from: scanned, file: out/scanned.jsonl}
  unique-file: {from: unique, file: out/unique.jsonl}
  joined-file: {from: joined, file: out/joined.jsonl}
  detected-file: {from: detected, file: out/detected.jsonl}
  late-file: {from: tumbling.late, file: out/late.jsonl}
  failed-file: {from: tumbling.failed, file: out/failed.jsonl}
