# Long flights that left late, in other units.

sources:
  departures: {file: "${INPUT}/flights.jsonl", to: flights}

topics:
  flights: {time: date}

pipelines:
  filter:
    from: flights
    steps:
      - filter: delay > 15 && distance > 500
      - map: {date: date, origin: origin, destination: destination, hours: delay / 60, km: distance * 1.609}
    to: results

sinks:
  out: {from: results, file: "${OUTPUT}"}
