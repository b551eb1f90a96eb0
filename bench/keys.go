package main

import (
	"fmt"
	"os/exec"
)

const keysFile = `
sources:
  readings: {file: %q, to: readings}
topics:
  readings: {time: t}
pipelines:
  totals:
    from: readings
    steps:
      - group: k
      - window: {tumbling: 1d}
      - aggregate: {n: count(), total: sum(v)}
    to: totals
sinks:
  out: {from: totals, file: totals.jsonl}
`

// manyKeys keeps a window open for each of ten million keys, and comes back to a tenth of them once they have spilled.
func manyKeys(b *bench) error {
	const keys, events = 10_000_000, 11_000_000
	input, err := b.readings(events, keys)
	if err != nil {
		return err
	}
	file, data, err := b.job(fmt.Sprintf(keysFile, input))
	if err != nil {
		return err
	}
	used, err := measure(exec.Command(b.weir, "run", file, "--data", data, "--memory", "256MB"))
	if err != nil {
		return err
	}
	query := fmt.Sprintf("select abs(count(*) - %d) + abs(sum(n) - %d) from read_json(%s)",
		keys, events, sqlText(b.path("job/totals.jsonl")))
	off, err := b.duckDB(query, "answer")
	if err != nil {
		return err
	}
	if off != 0 {
		return fmt.Errorf("the rows and their counts are off by %.0f", off)
	}
	table("Open windows beyond --memory 256MB", "keys", "events", "time", "memory")
	fmt.Printf("| %d | %d | %.0f s | %.0f MB |\n", keys, events, used.seconds, used.anonMB)
	return nil
}
