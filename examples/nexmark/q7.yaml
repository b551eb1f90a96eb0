# The highest bids of every ten seconds.

sources:
  bids-file: {file: "${INPUT:-data}/bids.jsonl", to: bids}

topics:
  bids: {time: dateTime}

pipelines:
  q7:
    from: bids
    steps:
      - window: {tumbling: 10s}
      - top: {n: 1, by: price, ties: true}
      - map:
          auction: auction
          bidder: bidder
          price: price
          dateTime: dateTime
          extra: extra
    to: results

sinks:
  out: {from: results, file: "${OUTPUT:-q7.jsonl}"}

tests:
  each window has its own highest bid:
    given:
      bids:
        - {dateTime: "2025-01-01T10:00:00Z", auction: 1, bidder: 2, price: 5, extra: x}
        - {dateTime: "2025-01-01T10:00:09Z", auction: 1, bidder: 2, price: 8, extra: x}
        - {dateTime: "2025-01-01T10:00:10Z", auction: 1, bidder: 2, price: 3, extra: x}
    expect:
      results:
        - {dateTime: "2025-01-01T10:00:09Z", auction: 1, bidder: 2, price: 8, extra: x}
        - {dateTime: "2025-01-01T10:00:10Z", auction: 1, bidder: 2, price: 3, extra: x}
