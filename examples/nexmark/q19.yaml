# The ten highest bids on each auction. A row is a bid that enters them, with its rank at that moment.

sources:
  bids-file: {file: "${INPUT:-data}/bids.jsonl", to: bids}

topics:
  bids: {time: dateTime}

pipelines:
  q19:
    from: bids
    steps:
      - group: auction
      - top: {n: 10, by: price}
    to: results

sinks:
  out: {from: results, file: "${OUTPUT:-q19.jsonl}"}

tests:
  a higher bid enters at the top:
    given:
      bids:
        - {dateTime: "2025-01-01T10:00:00Z", auction: 1, bidder: 2, price: 5}
        - {dateTime: "2025-01-01T10:00:01Z", auction: 1, bidder: 2, price: 7}
        - {dateTime: "2025-01-01T10:00:02Z", auction: 1, bidder: 2, price: 6}
    expect:
      results:
        - {dateTime: "2025-01-01T10:00:00Z", auction: 1, bidder: 2, price: 5, rank: 1}
        - {dateTime: "2025-01-01T10:00:01Z", auction: 1, bidder: 2, price: 7, rank: 1}
        - {dateTime: "2025-01-01T10:00:02Z", auction: 1, bidder: 2, price: 6, rank: 2}
