# The large bids in euros, with their time of day and the number of c's in their padding.

sources:
  bids-file: {file: "${INPUT:-data}/bids.jsonl", to: bids}

topics:
  bids: {time: dateTime}

pipelines:
  q14:
    from: bids
    steps:
      - set:
          price: 0.908 * price
      - filter: price > 1000000 && price < 50000000
      - map:
          auction: auction
          bidder: bidder
          price: price
          bidTimeType: '$time.Hour() in 8..18 ? "dayTime" : $time.Hour() in 7..19 ? "otherTime" : "nightTime"'
          dateTime: dateTime
          extra: extra
          c_counts: len(extra) - len(replace(extra, "c", ""))
    to: results

sinks:
  out: {from: results, file: "${OUTPUT:-q14.jsonl}"}

tests:
  seven in the evening is neither day nor night:
    given:
      bids:
        - {dateTime: "2025-01-01T10:00:00Z", auction: 1, bidder: 2, price: 5, extra: x}
        - {dateTime: "2025-01-01T19:00:00Z", auction: 1, bidder: 2, price: 2000000, extra: cocoa}
    expect:
      results:
        - {dateTime: "2025-01-01T19:00:00Z", auction: 1, bidder: 2, price: 1816000, extra: cocoa, bidTimeType: otherTime, c_counts: 2}
