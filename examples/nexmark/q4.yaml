# The mean winning price in each category, anew after each auction.

sources:
  auctions-file: {file: "${INPUT:-data}/auctions.jsonl", to: auctions}
  bids-file: {file: "${INPUT:-data}/bids.jsonl", to: bids}

topics:
  auctions: {time: dateTime}
  bids: {time: dateTime}

pipelines:
  q4:
    from: auctions
    steps:
      - join:
          topic: bids
          as: bid
          match: id == bid.auction && bid.dateTime <= expires
          after: 4s # no auction lasts longer
      - group: id
      - window: {tumbling: 1ms} # the join gives each row its auction's time, so one window holds them all
      - aggregate:
          category: first(category)
          price: max(bid.price)
      - group: category
      - aggregate:
          mean: avg(price)
    to: results

sinks:
  out: {from: results, file: "${OUTPUT:-q4.jsonl}"}

tests:
  a bid after the auction's end does not win:
    given:
      auctions:
        - {dateTime: "2025-01-01T10:00:00Z", expires: "2025-01-01T10:00:03Z", id: 1, category: 10}
        - {dateTime: "2025-01-01T10:00:01Z", expires: "2025-01-01T10:00:04Z", id: 2, category: 10}
      bids:
        - {dateTime: "2025-01-01T10:00:01Z", auction: 1, price: 10}
        - {dateTime: "2025-01-01T10:00:02Z", auction: 1, price: 30}
        - {dateTime: "2025-01-01T10:00:03Z", auction: 2, price: 50}
        - {dateTime: "2025-01-01T10:00:04Z", auction: 1, price: 99}
    expect:
      results:
        - {category: 10, mean: 30}
        - {category: 10, mean: 40}
