package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const (
	nexmarkDir     = "../examples/nexmark"
	nexmarkQueries = 23
	nexmarkEvents  = 1_000_000
)

func nexmarkNames() (names []string) {
	for n := range nexmarkQueries {
		names = append(names, fmt.Sprint("q", n))
	}
	return names
}

// nexmarkCompared leaves out q6, which the published suite does not run on Flink.
func nexmarkCompared() []string {
	return slices.DeleteFunc(nexmarkNames(), func(name string) bool { return name == "q6" })
}

// nexmark compares the engines on the queries in examples/nexmark.
func nexmark(b *bench) error {
	// The joins keep every event on the heap.
	cluster := &flink{bench: b, heap: "4g"}
	defer cluster.stop()
	var workloads []workload
	for _, name := range nexmarkNames() {
		file := filepath.Join(nexmarkDir, name+".yaml")
		engines := []engine{b.weirEngine(), b.duckDBEngine()}
		if slices.Contains(nexmarkCompared(), name) {
			engines = append(engines, cluster.engine())
		}
		input := func() (dataset, error) { return b.nexmarkSet(file) }
		workloads = append(workloads, workload{"nexmark", name, name, file, input, engines})
	}
	return b.compare(workloads)
}

// nexmarkSet counts only the kinds of event that the query reads. Most events are bids, so
// a query that reads none gets a longer run of the site, lest it time only an engine's start.
func (b *bench) nexmarkSet(query string) (dataset, error) {
	text, err := os.ReadFile(query)
	if err != nil {
		return dataset{}, err
	}
	events := b.scaled(nexmarkEvents)
	if !strings.Contains(string(text), "bids.jsonl") {
		events *= 5
	}
	read := 0
	for kind, inFifty := range map[string]int{"people": 1, "auctions": 3, "bids": 46} {
		if strings.Contains(string(text), kind+".jsonl") {
			read += events / 50 * inFifty
		}
	}
	dir, err := b.inputDir(fmt.Sprint("nexmark-", events), func(dir string) error {
		generate := exec.Command("go", "run", "-C", nexmarkDir, ".", "-events", fmt.Sprint(events), "-into", dir)
		if _, err := output(generate); err != nil {
			return err
		}
		return errors.Join(split(dir+"/people.jsonl"), split(dir+"/auctions.jsonl"), split(dir+"/bids.jsonl"))
	})
	return dataset{dir, read}, err
}
