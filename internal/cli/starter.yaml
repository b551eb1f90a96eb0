# A Weir file to start from: simulated sensors, and each one's figures for each minute.
#
#   weir check FILE   finds its mistakes
#   weir test FILE    runs the tests at its foot
#   weir run FILE     goes on where the last run stopped, or with --temp starts afresh

sources:
  sensors:
    # For data of your own, replace "generate" and its settings with a line like
    #   file: readings.csv
    generate:
      count: 360
      fields:
        at: 1767254400 + $n / 2 # seconds since 1970
        sensor: '["attic", "cellar", "porch"][$n % 3]'
        celsius: round(15 + 10 * random(), 1)
    to: readings

topics:
  readings: {partitions: 2, key: sensor, time: at}

pipelines:
  per-minute:
    from: readings
    steps:
      - filter: celsius != nil
      - group: sensor
      - window: {tumbling: 1m}
      - aggregate:
          readings: count()
          mean: round(avg(celsius), 1)
      - drop: [window_end]
    to: minutes

sinks:
  screen:
    from: minutes
    stdout: {}

# With this, Weir keeps running, takes events over HTTP, and serves its console.
# listen: {http: 127.0.0.1:8080}

tests:
  a minute leaves out readings with no value:
    given:
      readings:
        - {at: "2026-01-01T08:00:10Z", sensor: attic, celsius: 20}
        - {at: "2026-01-01T08:00:20Z", sensor: attic}
        - {at: "2026-01-01T08:00:30Z", sensor: attic, celsius: 23}
    expect:
      minutes:
        - {sensor: attic, window_start: "2026-01-01T08:00:00Z", readings: 2, mean: 21.5}
