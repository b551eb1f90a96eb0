# Every bid with the first three folders of its URL.

sources:
  bids-file: {file: "${INPUT:-data}/bids.jsonl", to: bids}

topics:
  bids: {time: dateTime}

pipelines:
  q22:
    from: bids
    steps:
      - set:
          parts: split(url, "/")
      - map:
          auction: auction
          bidder: bidder
          price: price
          channel: channel
          dir1: parts[3]
          dir2: parts[4]
          dir3: parts[5]
    to: results

sinks:
  out: {from: results, file: "${OUTPUT:-q22.jsonl}"}

tests:
  a folder that the URL lacks is null:
    given:
      bids:
        - {dateTime: "2025-01-01T10:00:00Z", auction: 1, bidder: 2, price: 5, channel: Apple, url: "https://example.com/a/b"}
    expect:
      results:
        - {auction: 1, bidder: 2, price: 5, channel: Apple, dir1: a, dir2: b, dir3: null}
