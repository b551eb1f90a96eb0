# Each airport's delays over the last day, every hour.

sources:
  departures: {file: "${INPUT}/flights.jsonl", to: flights}

topics:
  flights: {time: date}

pipelines:
  hopping:
    from: flights
    steps:
      - group: origin
      - window: {hopping: 24h, every: 1h}
      - aggregate: {flights: count(), mean: avg(delay), worst: max(delay)}
    to: results

sinks:
  out: {from: results, file: "${OUTPUT}"}
