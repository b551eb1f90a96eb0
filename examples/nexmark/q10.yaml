# Every bid in a log file, with its day and minute.

sources:
  bids-file: {file: "${INPUT:-data}/bids.jsonl", to: bids}

topics:
  bids: {time: dateTime}

pipelines:
  q10:
    from: bids
    steps:
      - map:
          auction: auction
          bidder: bidder
          price: price
          dateTime: dateTime
          extra: extra
          day: formatTime($time, "%Y-%m-%d")
          minute: formatTime($time, "%H:%M")
    to: results

sinks:
  out: {from: results, file: "${OUTPUT:-q10.jsonl}"}

tests:
  a bid gains its day and minute:
    given:
      bids:
        - {dateTime: "2025-01-01T10:00:00Z", auction: 1, bidder: 2, price: 1000, extra: x}
    expect:
      results:
        - {dateTime: "2025-01-01T10:00:00Z", auction: 1, bidder: 2, price: 1000, extra: x, day: "2025-01-01", minute: "10:00"}
