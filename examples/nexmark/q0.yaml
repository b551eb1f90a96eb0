# Every bid, without its channel and URL.

sources:
  bids-file: {file: "${INPUT:-data}/bids.jsonl", to: bids}

topics:
  bids: {time: dateTime}

pipelines:
  q0:
    from: bids
    steps:
      - map:
          auction: auction
          bidder: bidder
          price: price
          dateTime: dateTime
          extra: extra
    to: results

sinks:
  out: {from: results, file: "${OUTPUT:-q0.jsonl}"}

tests:
  a bid passes through:
    given:
      bids:
        - {dateTime: "2025-01-01T10:00:00Z", auction: 1, bidder: 2, price: 1000, extra: x, channel: Apple}
    expect:
      results:
        - {dateTime: "2025-01-01T10:00:00Z", auction: 1, bidder: 2, price: 1000, extra: x}
