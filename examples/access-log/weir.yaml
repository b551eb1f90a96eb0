# Parses a web server's access log and gives the share of server errors in each
# minute. To watch a live log, write `file: {path: access.log, follow: true}`.

sources:
  server:
    file: access.log # each line becomes {"line": …}
    to: lines

topics:
  # A line's time is known only once it is parsed, so `time` is set on the topic of parsed lines.
  requests: {time: at, lateness: 10s}

pipelines:
  parse:
    from: lines
    steps:
      - map: |-
          regex(line, `\[(?P<at>[^\]]+)\] "\S+ (?P<path>\S+)[^"]*" (?P<status>\d{3})`)
      - set:
          at: parseTime(at, "%d/%b/%Y:%H:%M:%S %z")
          status: int(status)
    to: requests

  error-rate:
    from: requests
    steps:
      - window: {tumbling: 1m}
      - aggregate:
          requests: count()
          error_rate: round(countIf(status >= 500) / count(), 2)
    to:
      - error-rates
      - {topic: incidents, when: error_rate > 0.25}

sinks:
  screen:
    from: error-rates
    stdout: {}

tests:
  only server errors count:
    given:
      lines:
        - line: '192.0.2.1 - - [02/Mar/2026:13:00:03 +0100] "GET / HTTP/1.1" 200 10'
        - line: '192.0.2.1 - - [02/Mar/2026:13:00:04 +0100] "GET /x HTTP/1.1" 404 10'
        - line: '192.0.2.1 - - [02/Mar/2026:13:01:05 +0100] "GET / HTTP/1.1" 503 10'
        - line: '192.0.2.1 - - [02/Mar/2026:13:01:06 +0100] "GET / HTTP/1.1" 200 10'
    expect:
      error-rates:
        - {window_start: "2026-03-02T12:00:00Z", window_end: "2026-03-02T12:01:00Z", requests: 2, error_rate: 0}
        - {window_start: "2026-03-02T12:01:00Z", window_end: "2026-03-02T12:02:00Z", requests: 2, error_rate: 0.5}
      incidents:
        - {window_start: "2026-03-02T12:01:00Z", window_end: "2026-03-02T12:02:00Z", requests: 2, error_rate: 0.5}

  a line of another shape is set aside:
    given:
      lines:
        - line: server restarting
    expect:
      parse.failed:
        - line: server restarting
