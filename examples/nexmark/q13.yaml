# Every bid with a value from a table.

sources:
  bids-file: {file: "${INPUT:-data}/bids.jsonl", to: bids}
  table-file: {file: "${INPUT:-data}/table.jsonl", to: table}

topics:
  bids: {time: dateTime}
  table: {key: key}

pipelines:
  q13:
    from: bids
    steps:
      - lookup: {topic: table, key: auction % 10000, as: row}
      - filter: row != nil
      - map:
          auction: auction
          bidder: bidder
          price: price
          dateTime: dateTime
          value: row.value
    to: results

sinks:
  out: {from: results, file: "${OUTPUT:-q13.jsonl}"}

tests:
  a bid with no row is left out:
    given:
      table:
        - {key: 1, value: one}
      bids:
        - {dateTime: "2025-01-01T10:00:00Z", auction: 10001, bidder: 2, price: 5}
        - {dateTime: "2025-01-01T10:00:01Z", auction: 2, bidder: 2, price: 5}
    expect:
      results:
        - {dateTime: "2025-01-01T10:00:00Z", auction: 10001, bidder: 2, price: 5, value: one}
