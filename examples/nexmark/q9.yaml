# Each auction with its winning bid.

sources:
  auctions-file: {file: "${INPUT:-data}/auctions.jsonl", to: auctions}
  bids-file: {file: "${INPUT:-data}/bids.jsonl", to: bids}

topics:
  auctions: {time: dateTime}
  bids: {time: dateTime}

pipelines:
  q9:
    from: auctions
    steps:
      - join:
          topic: bids
          as: bid
          match: id == bid.auction && bid.dateTime <= expires
          after: 4s # no auction lasts longer
      - group: id
      - window: {tumbling: 1ms} # the join gives each row its auction's time, so one window holds them all
      - top: {n: 1, by: bid.price}
      - set:
          auction: bid.auction
          bidder: bid.bidder
          price: bid.price
          bid_dateTime: bid.dateTime
          bid_extra: bid.extra
      - drop: [bid, rank, window_start, window_end]
    to: results

sinks:
  out: {from: results, file: "${OUTPUT:-q9.jsonl}"}

tests:
  of equal bids the earlier wins:
    given:
      auctions:
        - {dateTime: "2025-01-01T10:00:00Z", expires: "2025-01-01T10:00:03Z", id: 1}
      bids:
        - {dateTime: "2025-01-01T10:00:01Z", auction: 1, bidder: 2, price: 30, extra: x}
        - {dateTime: "2025-01-01T10:00:02Z", auction: 1, bidder: 2, price: 30, extra: x}
        - {dateTime: "2025-01-01T10:00:04Z", auction: 1, bidder: 2, price: 99, extra: x}
    expect:
      results:
        - {dateTime: "2025-01-01T10:00:00Z", expires: "2025-01-01T10:00:03Z", id: 1, auction: 1, bidder: 2, price: 30, bid_dateTime: "2025-01-01T10:00:01Z", bid_extra: x}
