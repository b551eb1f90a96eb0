# The bids on one auction in 123.

sources:
  bids-file: {file: "${INPUT:-data}/bids.jsonl", to: bids}

topics:
  bids: {time: dateTime}

pipelines:
  q2:
    from: bids
    steps:
      - filter: auction % 123 == 0
      - map:
          auction: auction
          price: price
    to: results

sinks:
  out: {from: results, file: "${OUTPUT:-q2.jsonl}"}

tests:
  other auctions are left out:
    given:
      bids:
        - {dateTime: "2025-01-01T10:00:00Z", auction: 246, price: 5}
        - {dateTime: "2025-01-01T10:00:01Z", auction: 247, price: 6}
    expect:
      results:
        - {auction: 246, price: 5}
