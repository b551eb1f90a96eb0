# The people who opened an auction in the same ten seconds in which they registered.

sources:
  people-file: {file: "${INPUT:-data}/people.jsonl", to: people}
  auctions-file: {file: "${INPUT:-data}/auctions.jsonl", to: auctions}

topics:
  people: {time: dateTime}
  auctions: {time: dateTime}

pipelines:
  q8:
    from: [people, auctions]
    steps:
      - group:
          id: seller ?? id
      - window: {tumbling: 10s}
      - aggregate:
          name: first(name)
          auctions: count(seller)
      - filter: name != nil && auctions > 0
      - map:
          id: id
          name: name
          window_start: window_start
    to: results

sinks:
  out: {from: results, file: "${OUTPUT:-q8.jsonl}"}

tests:
  an auction in the next window does not count:
    given:
      people:
        - {dateTime: "2025-01-01T10:00:01Z", id: 7, name: Ada}
        - {dateTime: "2025-01-01T10:00:09Z", id: 8, name: Bo}
      auctions:
        - {dateTime: "2025-01-01T10:00:02Z", id: 1, seller: 7}
        - {dateTime: "2025-01-01T10:00:03Z", id: 2, seller: 7}
        - {dateTime: "2025-01-01T10:00:10Z", id: 3, seller: 8}
    expect:
      results:
        - {id: 7, name: Ada, window_start: "2025-01-01T10:00:00Z"}
