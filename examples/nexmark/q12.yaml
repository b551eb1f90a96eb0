# How many bids of each person arrive in every ten seconds.

sources:
  bids-file: {file: "${INPUT:-data}/bids.jsonl", to: bids}

topics:
  bids: {time: dateTime}

pipelines:
  q12:
    from: bids
    time: $arrived
    steps:
      - group: bidder
      - window: {tumbling: 10s}
      - aggregate:
          bid_count: count()
    to: results

sinks:
  out: {from: results, file: "${OUTPUT:-q12.jsonl}"}

tests:
  # A test's clock starts at the beginning of 2026.
  bids are counted by their arrival:
    given:
      bids:
        - {dateTime: "2025-01-01T10:00:11Z", bidder: 2}
        - {dateTime: "2025-01-01T10:00:00Z", bidder: 2}
    expect:
      results:
        - {bidder: 2, window_start: "2026-01-01T00:00:00Z", window_end: "2026-01-01T00:00:10Z", bid_count: 2}
