package main

import (
	"fmt"
	"io"
	"path/filepath"
)

const (
	flightEvents  = 6_000_000
	benthosEvents = 1_500_000
)

func flightQueries() []string {
	return []string{"filter", "tumbling", "hopping", "sessions", "lookup", "join"}
}

// flights compares the engines on real data.
func flights(b *bench) error {
	// A larger heap would only swell the memory that Flink is charged with.
	cluster := &flink{bench: b, heap: "1g"}
	defer cluster.stop()
	of := func(name, query string, events int, engines ...engine) workload {
		input := func() (dataset, error) { return b.flightSet(b.scaled(events)) }
		withWeir := append([]engine{b.weirEngine()}, engines...)
		return workload{"flights", name, query, filepath.Join("flights", query+".yaml"), input, withWeir}
	}
	var workloads []workload
	for _, name := range flightQueries() {
		w := of(name, name, flightEvents, cluster.engine(), b.duckDBEngine())
		if name == "tumbling" {
			w.engines = append(w.engines, b.replayEngine())
		}
		workloads = append(workloads, w)
	}
	return b.compare(append(workloads, of("short-filter", "filter", benthosEvents, b.benthosEngine())))
}

// usualDestinations makes the table for the lookup.
const usualDestinations = `
copy (select origin as key, mode(destination) as value from read_json(%s) group by origin) to %s (format json)`

func (b *bench) flightSet(events int) (dataset, error) {
	dir, err := b.inputDir(fmt.Sprintf("flights-%d", events), func(dir string) error {
		file := filepath.Join(dir, "flights.jsonl")
		write := func(w io.Writer) error { return b.writeFlights(w, func(int) int { return events }) }
		if err := writeFile(file, write); err != nil {
			return err
		}
		script := fmt.Sprintf(usualDestinations, sqlText(file), sqlText(filepath.Join(dir, "table.jsonl")))
		if _, err := b.duckDB(script, "seconds"); err != nil {
			return err
		}
		return split(file)
	})
	return dataset{dir, events}, err
}
