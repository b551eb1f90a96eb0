# Every bid, with its price in euros.

sources:
  bids-file: {file: "${INPUT:-data}/bids.jsonl", to: bids}

topics:
  bids: {time: dateTime}

pipelines:
  q1:
    from: bids
    steps:
      - map:
          auction: auction
          bidder: bidder
          price: 0.908 * price
          dateTime: dateTime
          extra: extra
    to: results

sinks:
  out: {from: results, file: "${OUTPUT:-q1.jsonl}"}

tests:
  the price is converted:
    given:
      bids:
        - {dateTime: "2025-01-01T10:00:00Z", auction: 1, bidder: 2, price: 1000, extra: x}
    expect:
      results:
        - {dateTime: "2025-01-01T10:00:00Z", auction: 1, bidder: 2, price: 908, extra: x}
