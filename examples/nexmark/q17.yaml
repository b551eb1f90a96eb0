# Each auction's bids and prices for the day, anew after each bid.

sources:
  bids-file: {file: "${INPUT:-data}/bids.jsonl", to: bids}

topics:
  bids: {time: dateTime}

pipelines:
  q17:
    from: bids
    steps:
      - group:
          auction: auction
          day: formatTime($time, "%Y-%m-%d")
      - aggregate:
          total_bids: count()
          rank1_bids: countIf(price < 10000)
          rank2_bids: countIf(price >= 10000 && price < 1000000)
          rank3_bids: countIf(price >= 1000000)
          min_price: min(price)
          max_price: max(price)
          avg_price: avg(price)
          sum_price: sum(price)
    to: results

sinks:
  out: {from: results, file: "${OUTPUT:-q17.jsonl}"}

tests:
  each bid gives the totals so far:
    given:
      bids:
        - {dateTime: "2025-01-01T10:00:00Z", auction: 1, bidder: 2, price: 2}
        - {dateTime: "2025-01-01T10:00:01Z", auction: 1, bidder: 2, price: 10000}
    expect:
      results:
        - {auction: 1, day: "2025-01-01", total_bids: 1, rank1_bids: 1, rank2_bids: 0, rank3_bids: 0,
           min_price: 2, max_price: 2, avg_price: 2, sum_price: 2}
        - {auction: 1, day: "2025-01-01", total_bids: 2, rank1_bids: 1, rank2_bids: 1, rank3_bids: 0,
           min_price: 2, max_price: 10000, avg_price: 5001, sum_price: 10002}
