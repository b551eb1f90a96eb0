# The sellers from three states who have an auction in category 10.

sources:
  auctions-file: {file: "${INPUT:-data}/auctions.jsonl", to: auctions}
  people-file: {file: "${INPUT:-data}/people.jsonl", to: people}

topics:
  auctions: {time: dateTime}
  people: {time: dateTime}

pipelines:
  q3:
    from: auctions
    steps:
      - filter: category == 10
      - join:
          topic: people
          as: person
          match: seller == person.id && person.state in ["OR", "ID", "CA"]
          within: forever
      - map:
          name: person.name
          city: person.city
          state: person.state
          id: id
    to: results

sinks:
  out: {from: results, file: "${OUTPUT:-q3.jsonl}"}

tests:
  the seller may register after the auction opens:
    given:
      auctions:
        - {dateTime: "2025-01-01T10:00:00Z", id: 1, seller: 7, category: 10}
        - {dateTime: "2025-01-01T10:00:01Z", id: 2, seller: 7, category: 11}
        - {dateTime: "2025-01-01T10:00:02Z", id: 3, seller: 8, category: 10}
      people:
        - {dateTime: "2025-01-01T10:00:30Z", id: 7, name: Ada, city: Eugene, state: OR}
        - {dateTime: "2025-01-01T10:00:31Z", id: 8, name: Bo, city: Tacoma, state: WA}
    expect:
      results:
        - {name: Ada, city: Eugene, state: OR, id: 1}
