package main

import (
	"fmt"
	"os/exec"
	"strings"
)

const (
	growthEvents = 2_000_000
	growthKeys   = 1000
)

// shape is a job that counts made-up readings by key in windows of 20 seconds, from file to file.
type shape struct {
	name                     string
	events, keys, partitions int
	topics                   int // each has a source and a share of the events
	readers                  int // pipelines on each topic
	cores                    int
}

func shapes(events int) []shape {
	return []shape{
		{"base", events, growthKeys, 4, 1, 1, 2},
		{"one-core", events, growthKeys, 4, 1, 1, 1},
		{"one-partition", events, growthKeys, 1, 1, 1, 2},
		{"one-core-and-partition", events, growthKeys, 1, 1, 1, 1},
		{"events", 10 * events, growthKeys, 4, 1, 1, 2},
		{"keys", events, 10 * growthKeys, 4, 1, 1, 2},
		{"partitions", events, growthKeys, 40, 1, 1, 2},
		{"pipelines", events, growthKeys, 4, 10, 1, 2},
		{"readers", events, growthKeys, 4, 1, 10, 2},
	}
}

// growth varies one thing at a time in Weir's job.
func growth(b *bench) error {
	for range b.rounds {
		for _, s := range shapes(b.scaled(growthEvents)) {
			if !b.only.has(s.name) || !b.engines.has("weir") {
				continue
			}
			if err := b.grow(s); err != nil {
				return fmt.Errorf("%s: %w", s.name, err)
			}
		}
	}
	return nil
}

func (b *bench) grow(s shape) error {
	share := s.events / s.topics
	input, err := b.readings(share, s.keys)
	if err != nil {
		return err
	}
	file, data, err := b.job(s.file(input))
	if err != nil {
		return err
	}
	cores := fmt.Sprint("0-", s.cores-1)
	used, err := measure(exec.Command("taskset", "--cpu-list", cores, b.weir, "run", file, "--data", data))
	if err != nil {
		return err
	}
	// An event counts once for each pipeline that reads it.
	read := share * s.topics * s.readers
	if b.check {
		counted, err := b.duckDB(fmt.Sprintf("select sum(n) from read_json(%s)", sqlText(b.path("job/totals.jsonl"))), "answer")
		if err != nil {
			return err
		}
		if int(counted) != read {
			return fmt.Errorf("the windows hold %.0f events, not %d", counted, read)
		}
	}
	return b.record(sample{
		Suite: "growth", Workload: s.name, Engine: "weir",
		Events: read, Seconds: used.seconds, AnonMB: used.anonMB,
	})
}

func (s shape) file(input string) string {
	const steps = `[{group: k}, {window: {tumbling: 20s}}, {aggregate: {n: count(), mean: avg(v), high: max(v)}}]`
	var sources, topics, pipelines strings.Builder
	for t := range s.topics {
		fmt.Fprintf(&sources, "  source-%d: {file: %q, to: topic-%[1]d}\n", t, input)
		fmt.Fprintf(&topics, "  topic-%d: {partitions: %d, key: k, time: t}\n", t, s.partitions)
		for r := range s.readers {
			fmt.Fprintf(&pipelines, "  pipeline-%d-%d: {from: topic-%[1]d, steps: %[3]s, to: totals}\n", t, r, steps)
		}
	}
	return fmt.Sprintf("sources:\n%stopics:\n%spipelines:\n%ssinks:\n  out: {from: totals, file: totals.jsonl}\n",
		&sources, &topics, &pipelines)
}
