# Each seller's mean winning price over the last ten auctions to close, anew after each.

sources:
  auctions-file: {file: "${INPUT:-data}/auctions.jsonl", to: auctions}
  bids-file: {file: "${INPUT:-data}/bids.jsonl", to: bids}

topics:
  auctions: {time: dateTime}
  bids: {time: dateTime}
  sales: {time: expires}

pipelines:
  winners:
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
          seller: first(seller)
          expires: first(expires)
          price: max(bid.price)
    to: sales

  q6:
    from: sales
    steps:
      - group: seller
      - scan:
          prices: concat($state.prices ?? [], [price])[-10:]
      - map:
          seller: seller
          id: id
          mean: mean(prices)
    to: results

sinks:
  out: {from: results, file: "${OUTPUT:-q6.jsonl}"}

tests:
  auctions count in the order in which they close:
    given:
      auctions:
        - {dateTime: "2025-01-01T10:00:00Z", expires: "2025-01-01T10:00:04Z", id: 1, seller: 7}
        - {dateTime: "2025-01-01T10:00:01Z", expires: "2025-01-01T10:00:03Z", id: 2, seller: 7}
      bids:
        - {dateTime: "2025-01-01T10:00:01Z", auction: 1, price: 10}
        - {dateTime: "2025-01-01T10:00:02Z", auction: 1, price: 30}
        - {dateTime: "2025-01-01T10:00:03Z", auction: 2, price: 50}
        - {dateTime: "2025-01-01T10:00:04Z", auction: 1, price: 99}
    expect:
      results:
        - {seller: 7, id: 2, mean: 50}
        - {seller: 7, id: 1, mean: 74.5}
