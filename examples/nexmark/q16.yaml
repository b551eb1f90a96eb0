# As q15, for each channel.

sources:
  bids-file: {file: "${INPUT:-data}/bids.jsonl", to: bids}

topics:
  bids: {time: dateTime}

pipelines:
  q16:
    from: bids
    steps:
      - group: channel
      - window: {tumbling: 1d, early: 1m}
      - aggregate:
          day: formatTime(window_start, "%Y-%m-%d")
          minute: formatTime(max($time), "%H:%M")
          total_bids: count()
          rank1_bids: countIf(price < 10000)
          rank2_bids: countIf(price >= 10000 && price < 1000000)
          rank3_bids: countIf(price >= 1000000)
          total_bidders: countDistinct(bidder)
          rank1_bidders: 'countDistinct(price < 10000 ? bidder : nil)'
          rank2_bidders: 'countDistinct(price >= 10000 && price < 1000000 ? bidder : nil)'
          rank3_bidders: 'countDistinct(price >= 1000000 ? bidder : nil)'
          total_auctions: countDistinct(auction)
          rank1_auctions: 'countDistinct(price < 10000 ? auction : nil)'
          rank2_auctions: 'countDistinct(price >= 10000 && price < 1000000 ? auction : nil)'
          rank3_auctions: 'countDistinct(price >= 1000000 ? auction : nil)'
      - drop: [window_start, window_end]
    to: results

sinks:
  out: {from: results, file: "${OUTPUT:-q16.jsonl}"}

tests:
  a bidder counts once in each band:
    given:
      bids:
        - {dateTime: "2025-01-01T10:00:10Z", auction: 1, bidder: 2, price: 5, channel: Apple}
        - {dateTime: "2025-01-01T10:00:11Z", auction: 2, bidder: 2, price: 9999, channel: Apple}
        - {dateTime: "2025-01-01T10:00:12Z", auction: 2, bidder: 2, price: 10000, channel: Apple}
    expect:
      results:
        - {channel: Apple, minute: "10:00",
           day: "2025-01-01", final: true, total_bids: 3, rank1_bids: 2, rank2_bids: 1, rank3_bids: 0,
           total_bidders: 1, rank1_bidders: 1, rank2_bidders: 1, rank3_bidders: 0,
           total_auctions: 2, rank1_auctions: 2, rank2_auctions: 1, rank3_auctions: 0}
