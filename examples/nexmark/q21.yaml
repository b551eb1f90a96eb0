# The bids whose channel has a number, from its name or else from the URL.

sources:
  bids-file: {file: "${INPUT:-data}/bids.jsonl", to: bids}

topics:
  bids: {time: dateTime}

pipelines:
  q21:
    from: bids
    steps:
      - map:
          auction: auction
          bidder: bidder
          price: price
          channel: channel
          channel_id: >-
            {apple: "0", google: "1", facebook: "2", baidu: "3"}[lower(channel)]
            ?? regex(url, "(&|^)channel_id=(?P<id>[^&]*)").id
      - filter: channel_id != nil
    to: results

sinks:
  out: {from: results, file: "${OUTPUT:-q21.jsonl}"}

tests:
  a bid with neither is left out:
    given:
      bids:
        - {dateTime: "2025-01-01T10:00:00Z", auction: 1, bidder: 2, price: 5, channel: Google, url: "/"}
        - {dateTime: "2025-01-01T10:00:01Z", auction: 1, bidder: 2, price: 5, channel: radio, url: "/?q=1&channel_id=77&r=2"}
        - {dateTime: "2025-01-01T10:00:02Z", auction: 1, bidder: 2, price: 5, channel: radio, url: "/"}
    expect:
      results:
        - {auction: 1, bidder: 2, price: 5, channel: Google, channel_id: "1"}
        - {auction: 1, bidder: 2, price: 5, channel: radio, channel_id: "77"}
