# Each flight with the commonest destination of its airport.

sources:
  departures: {file: "${INPUT}/flights.jsonl", to: flights}
  airports: {file: "${INPUT}/table.jsonl", to: table}

topics:
  flights: {time: date}
  table: {key: key}

pipelines:
  lookup:
    from: flights
    steps:
      - lookup: {topic: table, key: origin, as: row}
      - map: {date: date, origin: origin, destination: destination, usual: row.value}
    to: results

sinks:
  out: {from: results, file: "${OUTPUT}"}
