# The window's key is not the topic's, so rows cross between lanes. One event is late, and one fails.
sources:
  till: {file: sales.jsonl, to: sales}
topics:
  sales: {partitions: 3, key: shop, time: at, lateness: 5s}
pipelines:
  job:
    from: sales
    steps:
      - group: item
      - window: {tumbling: 1h}
      - aggregate: {sold: sum(n), mean: avg(n)}
    to: hours
sinks:
  screen: {from: hours, stdout: {}}
