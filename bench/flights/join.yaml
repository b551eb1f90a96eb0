# Pairs of late flights, of which the second leaves the first's destination within two hours.

sources:
  departures: {file: "${INPUT}/flights.jsonl", to: flights}

topics:
  flights: {time: date}

pipelines:
  join:
    from: flights
    steps:
      - filter: delay > 60
      - join:
          topic: flights
          as: onward
          match: destination == onward.origin && onward.delay > 60
          after: 2h
      - map: {date: date, origin: origin, via: destination, onward_date: onward.date, destination: onward.destination}
    to: results

sinks:
  out: {from: results, file: "${OUTPUT}"}
