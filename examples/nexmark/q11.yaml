# How many bids each person made in each session.

sources:
  bids-file: {file: "${INPUT:-data}/bids.jsonl", to: bids}

topics:
  bids: {time: dateTime}

pipelines:
  q11:
    from: bids
    steps:
      - group: bidder
      - window: {session: 10s}
      - aggregate:
          bid_count: count()
    to: results

sinks:
  out: {from: results, file: "${OUTPUT:-q11.jsonl}"}

tests:
  ten quiet seconds end a session:
    given:
      bids:
        - {dateTime: "2025-01-01T10:00:00Z", bidder: 2}
        - {dateTime: "2025-01-01T10:00:09Z", bidder: 2}
        - {dateTime: "2025-01-01T10:00:19Z", bidder: 2}
    expect:
      results:
        - {bidder: 2, window_start: "2025-01-01T10:00:00Z", window_end: "2025-01-01T10:00:19Z", bid_count: 2}
        - {bidder: 2, window_start: "2025-01-01T10:00:19Z", window_end: "2025-01-01T10:00:29Z", bid_count: 1}
