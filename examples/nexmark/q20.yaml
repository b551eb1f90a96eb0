# The bids in category 10, each with its auction.

sources:
  bids-file: {file: "${INPUT:-data}/bids.jsonl", to: bids}
  auctions-file: {file: "${INPUT:-data}/auctions.jsonl", to: auctions}

topics:
  bids: {time: dateTime}
  auctions: {time: dateTime}

pipelines:
  q20:
    from: bids
    steps:
      - join:
          topic: auctions
          as: item
          match: auction == item.id && item.category == 10
          within: forever
      - set:
          itemName: item.itemName
          description: item.description
          initialBid: item.initialBid
          reserve: item.reserve
          auction_dateTime: item.dateTime
          expires: item.expires
          seller: item.seller
          category: item.category
          auction_extra: item.extra
      - drop: [item]
    to: results

sinks:
  out: {from: results, file: "${OUTPUT:-q20.jsonl}"}

tests:
  a bid may come before its auction:
    given:
      bids:
        - {dateTime: "2025-01-01T10:00:00Z", auction: 1, bidder: 2, price: 5}
        - {dateTime: "2025-01-01T10:00:01Z", auction: 2, bidder: 2, price: 6}
      auctions:
        - {dateTime: "2025-01-01T10:00:02Z", expires: "2025-01-01T10:00:04Z", id: 1, category: 10,
           itemName: mug, description: blue, initialBid: 1, reserve: 3, seller: 7, extra: x}
        - {dateTime: "2025-01-01T10:00:03Z", expires: "2025-01-01T10:00:05Z", id: 2, category: 11}
    expect:
      results:
        - {dateTime: "2025-01-01T10:00:00Z", auction: 1, bidder: 2, price: 5, category: 10,
           itemName: mug, description: blue, initialBid: 1, reserve: 3, seller: 7,
           auction_dateTime: "2025-01-01T10:00:02Z", expires: "2025-01-01T10:00:04Z", auction_extra: x}
