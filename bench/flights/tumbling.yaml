# Each airport's delays by the hour.

sources:
  departures: {file: "${INPUT}/flights.jsonl", to: flights}

topics:
  flights: {time: date}

pipelines:
  tumbling:
    from: flights
    steps:
      - group: origin
      - window: {tumbling: 1h}
      - aggregate: {flights: count(), mean: avg(delay), worst: max(delay)}
    to: results

sinks:
  out: {from: results, file: "${OUTPUT}"}
