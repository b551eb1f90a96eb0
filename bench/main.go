// Bench measures Weir beside its peers, on the same machine in the same run,
// checks that their answers agree, and prints Markdown tables.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

type suite struct {
	name string
	run  func(*bench) error
}

func suites() []suite {
	return []suite{
		{"flights", flights},
		{"nexmark", nexmark},
		{"growth", growth},
		{"cluster", cluster},
		{"report", report},
		{"keys", manyKeys},
		{"steps", steps},
		{"hub", hub},
		{"kafka", kafka},
		{"amqp", amqp},
		{"capture", capture},
		{"postgres", postgres},
		{"console", console},
	}
}

// bench is what the suites share.
type bench struct {
	work    string // inputs and peers, which are kept from run to run
	weir    string
	flights string
	rounds  int
	scale   float64
	only    choice // of workloads
	engines choice
	check   bool
	docs    bool
	began   time.Time
}

// choice is a flag's list of names. An empty one has them all.
type choice []string

func (c choice) has(name string) bool { return len(c) == 0 || slices.Contains(c, name) }

func (c *choice) set(names string) error {
	*c = strings.Split(names, ",")
	return nil
}

func main() {
	b := &bench{began: time.Now()}
	flag.StringVar(&b.work, "work", filepath.Join(os.TempDir(), "weir-bench"), "the folder for inputs, stores and peers")
	flag.StringVar(&b.flights, "flights", "",
		"a gzipped CSV of a quarter's flights: date, delay, distance, origin, destination")
	flag.IntVar(&b.rounds, "rounds", 3, "how many paired runs each median is of")
	flag.Float64Var(&b.scale, "scale", 1, "multiplies the number of events in flights, nexmark, growth and cluster")
	flag.Func("only", "run just these `workloads`, such as tumbling,q5", b.only.set)
	flag.Func("engines", "run just these `engines`, of weir,replay,flink,duckdb,benthos", b.engines.set)
	flag.BoolVar(&b.check, "check", true, "compare each workload's first answers with DuckDB's")
	flag.BoolVar(&b.docs, "docs", false, "have report write its tables and chart into docs/")
	flag.StringVar(&b.weir, "weir", "", "measure this `program`, in place of one built from the source")
	flag.Parse()
	if err := b.run(flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *bench) run(names []string) (err error) {
	if i := slices.Index(names, "compare"); i >= 0 {
		names = slices.Replace(names, i, i+1, "flights", "nexmark", "growth", "cluster", "report")
	}
	chosen := slices.DeleteFunc(suites(), func(s suite) bool { return len(names) > 0 && !slices.Contains(names, s.name) })
	if len(chosen) < len(names) {
		var known []string
		for _, s := range suites() {
			known = append(known, s.name)
		}
		return errors.New("the suites are compare, " + strings.Join(known, ", "))
	}
	if b.work, err = filepath.Abs(b.work); err != nil {
		return err
	}
	if err := os.MkdirAll(b.work, 0o755); err != nil {
		return err
	}
	if b.weir == "" {
		b.weir = b.path("weir")
		if _, err := output(exec.Command("go", "build", "-C", "..", "-o", b.weir, "./cmd/weir")); err != nil {
			return err
		}
	}
	var failures error
	for _, s := range chosen {
		if err := s.run(b); err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", s.name, err))
		}
	}
	return failures
}

func (b *bench) path(name string) string { return filepath.Join(b.work, name) }

func (b *bench) scaled(events int) int { return int(float64(events) * b.scale) }

// job empties the folder of one Weir run, and writes its file there.
func (b *bench) job(text string) (file, data string, err error) {
	dir := b.path("job")
	file, data = filepath.Join(dir, "weir.yaml"), filepath.Join(dir, "data")
	return file, data, errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o755), os.WriteFile(file, []byte(text), 0o644))
}
