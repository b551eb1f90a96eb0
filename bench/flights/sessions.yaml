# Runs of flights on a route that left less than three hours apart.

sources:
  departures: {file: "${INPUT}/flights.jsonl", to: flights}

topics:
  flights: {time: date}

pipelines:
  sessions:
    from: flights
    steps:
      - group: [origin, destination]
      - window: {session: 3h}
      - aggregate: {flights: count(), mean: avg(delay), worst: max(delay)}
    to: results

sinks:
  out: {from: results, file: "${OUTPUT}"}
