# The auctions with the most bids in the last ten seconds, every two seconds.

sources:
  bids-file: {file: "${INPUT:-data}/bids.jsonl", to: bids}

topics:
  bids: {time: dateTime}

pipelines:
  q5:
    from: bids
    steps:
      - group: auction
      - window: {hopping: 10s, every: 2s}
      - aggregate:
          num: count()
      - top: {n: 1, by: num, ties: true}
      - map:
          auction: auction
          num: num
    to: results

sinks:
  out: {from: results, file: "${OUTPUT:-q5.jsonl}"}

tests:
  auctions that tie are all given:
    given:
      bids:
        - {dateTime: "2025-01-01T10:00:00Z", auction: 1}
        - {dateTime: "2025-01-01T10:00:02Z", auction: 2}
        - {dateTime: "2025-01-01T10:00:02Z", auction: 2}
        - {dateTime: "2025-01-01T10:00:08Z", auction: 1}
    expect:
      results:
        - {auction: 1, num: 1}
        - {auction: 2, num: 2}
        - {auction: 2, num: 2}
        - {auction: 2, num: 2}
        - {auction: 2, num: 2}
        - {auction: 2, num: 2}
        - {auction: 1, num: 2}
        - {auction: 1, num: 1}
        - {auction: 1, num: 1}
        - {auction: 1, num: 1}
