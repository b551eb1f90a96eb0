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

// manyKeys keeps a window open for each of ten million keys, and comes back to each once it has spilled.
func manyKeys(b *bench) error {
	const keys, visits = 10_000_000, 2
	input, err := b.readings(visits*keys, keys)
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
	whole, err := b.duckDB(fmt.Sprintf("select count(distinct k) from read_json(%s) where n = %d", sqlText(b.path("job/totals.jsonl")), visits), "answer")
	if err != nil {
		return err
	}
	if whole != keys {
		return fmt.Errorf("%.0f keys have the right count, not %d", whole, keys)
	}
	table("Open windows beyond --memory 256MB", "keys", "events", "time", "memory")
	fmt.Printf("| %d | %d | %.0f s | %.0f MB |\n", keys, visits*keys, used.seconds, used.anonMB)
	return nil
}
