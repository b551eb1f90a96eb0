# Each person's last bid on each auction. A row replaces the earlier one of its bidder and auction.

sources:
  bids-file: {file: "${INPUT:-data}/bids.jsonl", to: bids}

topics:
  bids: {time: dateTime}

pipelines:
  q18:
    from: bids
    steps:
      - group: [bidder, auction]
      - top: {n: 1, by: $time}
      - drop: [rank]
    to: results

sinks:
  out: {from: results, file: "${OUTPUT:-q18.jsonl}"}

tests:
  a bid that was overtaken on the way is left out:
    given:
      bids:
        - {dateTime: "2025-01-01T10:00:00Z", auction: 1, bidder: 2, price: 5}
        - {dateTime: "2025-01-01T10:00:02Z", auction: 1, bidder: 2, price: 7}
        - {dateTime: "2025-01-01T10:00:01Z", auction: 1, bidder: 2, price: 6}
    expect:
      results:
        - {dateTime: "2025-01-01T10:00:00Z", auction: 1, bidder: 2, price: 5}
        - {dateTime: "2025-01-01T10:00:02Z", auction: 1, bidder: 2, price: 7}
