package main

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
)

const hourlyFile = `
sources:
  departures: {file: %q, to: flights}
topics:
  flights: {partitions: %d, key: origin, time: date}
pipelines:
  hourly:
    from: flights
    steps:
      - group: origin
      - window: {tumbling: 1h}
      - aggregate: {flights: count(), mean: avg(delay), worst: max(delay)}
    to: hours
sinks:
  out: {from: hours, file: hours.jsonl}
`

const hourlyQuery = `
copy (
  select origin, date_trunc('hour', date) as window_start, date_trunc('hour', date) + interval 1 hour as window_end,
         count(*) as flights, avg(delay) as mean, max(delay) as worst
  from read_json(%s, format = 'newline_delimited', columns = {date: 'timestamp', delay: 'bigint', origin: 'varchar'})
  group by all
) to %s (format json)`

const hourlyDisagreements = `
create macro hours(path) as table
  select * replace (round(mean, 6) as mean) from read_json(path, columns =
    {origin: 'varchar', window_start: 'timestamp', window_end: 'timestamp', flights: 'bigint', mean: 'double', worst: 'bigint'});
select count(*) from ((from hours(%[1]s) except all from hours(%[2]s)) union all (from hours(%[2]s) except all from hours(%[1]s)))`

func sqlText(s string) string { return "'" + strings.ReplaceAll(s, "'", "''") + "'" }

// hourly takes flights from a file, through synced topics, to a file; then replays them from the topic.
func hourly(b *bench) error {
	table("Hourly count, mean and maximum by origin", "quarters", "partitions", "DuckDB", "run", "to DuckDB", "replay", "to DuckDB", "run's memory")
	for _, shape := range []struct{ quarters, partitions int }{{8, 4}, {8, 1}, {2, 4}} {
		input, err := b.flightLines(shape.quarters)
		if err != nil {
			return err
		}
		var duck, run, runRatio, replay, replayRatio, memory []float64
		for round := range b.rounds {
			peer, live, again, err := b.hourlyRound(input, shape.partitions, round == 0)
			if err != nil {
				return err
			}
			duck, run, replay, memory = append(duck, peer), append(run, live.seconds), append(replay, again.seconds), append(memory, live.anonMB)
			runRatio, replayRatio = append(runRatio, live.seconds/peer), append(replayRatio, again.seconds/peer)
		}
		fmt.Printf("| %d | %d | %.2f s | %.2f s | %.2f | %.2f s | %.2f | %.0f MB |\n", shape.quarters, shape.partitions,
			median(duck), median(run), median(runRatio), median(replay), median(replayRatio), slices.Max(memory))
	}
	return nil
}

func (b *bench) hourlyRound(input string, partitions int, verify bool) (peer float64, live, replay usage, err error) {
	file, data, err := b.job(fmt.Sprintf(hourlyFile, input, partitions))
	if err != nil {
		return
	}
	ours, theirs := sqlText(b.path("job/hours.jsonl")), sqlText(b.path("job/duckdb.jsonl"))
	if peer, err = b.duckDB(fmt.Sprintf(hourlyQuery, sqlText(input), theirs), "seconds"); err != nil {
		return
	}
	if live, err = measure(exec.Command(b.weir, "run", file, "--data", data)); err != nil {
		return
	}
	if replay, err = measure(exec.Command(b.weir, "replay", file, "hourly", "--data", data)); err != nil || !verify {
		return
	}
	differing, err := b.duckDB(fmt.Sprintf(hourlyDisagreements, ours, theirs), "answer")
	if err == nil && differing != 0 {
		err = fmt.Errorf("%.0f rows differ from DuckDB's", differing)
	}
	return
}
