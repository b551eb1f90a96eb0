# Both halves of the input are read at once, mapped in batches on all cores, and written with one call for each batch.
http:
  enabled: false
logger:
  level: error
input:
  broker:
    inputs:
      - file: {paths: ["${INPUT}/flights.split/0.jsonl"], auto_replay_nacks: false}
      - file: {paths: ["${INPUT}/flights.split/1.jsonl"], auto_replay_nacks: false}
    batching: {count: 1000, period: 50ms}
pipeline:
  threads: -1
  processors:
    - mapping: |
        root = if this.delay > 15 && this.distance > 500 {
          {"date": this.date, "origin": this.origin, "destination": this.destination, "hours": this.delay / 60, "km": this.distance * 1.609}
        } else {
          deleted()
        }
    - archive: {format: lines}
output:
  file: {path: "${OUTPUT}", codec: lines}
