package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
)

const (
	pagePath    = "../docs/reference/performance.md"
	chartPath   = "../docs/reference/performance.svg"
	tablesStart = "<!-- The tables from here on are written by: go run -C bench . -docs report -->\n"
	tablesEnd   = "<!-- End of the written tables. -->\n"
)

// report formats the stored results. It measures nothing.
func report(b *bench) error {
	r, err := b.readResults()
	if err != nil {
		return err
	}
	if len(r) == 0 {
		return fmt.Errorf("%s holds no results yet", b.work)
	}
	r.writeGoals(os.Stdout)
	r.writeTables(os.Stdout)
	if !b.docs {
		return writeFile(b.path("performance.svg"), r.writeChart)
	}
	var tables strings.Builder
	r.writeRatios(&tables)
	r.writeTables(&tables)
	return errors.Join(writeFile(chartPath, r.writeChart), replaceTables(pagePath, tables.String()))
}

// replaceTables leaves the rest of the page as it is. A page that has no tables gains them at its end.
func replaceTables(path, tables string) error {
	page, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	before, rest, found := strings.Cut(string(page), tablesStart)
	_, after, closed := strings.Cut(rest, tablesEnd)
	if found && !closed {
		return fmt.Errorf("%s lacks the line %q", path, tablesEnd)
	}
	const chart = "\n![Weir's throughput as a multiple of Flink's](performance.svg)\n"
	return os.WriteFile(path, []byte(before+tablesStart+chart+tables+"\n"+tablesEnd+after), 0o644)
}

// writeRatios gives the page the figures behind the goals, without their bounds.
func (r results) writeRatios(w io.Writer) {
	writeHead(w, "Ratios. One marked † is of runs made at different times.", "what", "ratio")
	for _, g := range r.goals() {
		if g.measured != (figure{}) {
			writeRow(w, g.what, g.measured.format("%.2f"))
		}
	}
}

// writeGoals is for whoever runs the benchmarks. The manual states only what was measured.
func (r results) writeGoals(w io.Writer) {
	writeHead(w, "Goals. A ratio marked † is of runs made at different times.", "what", "goal", "measured", "met")
	for _, g := range r.goals() {
		if g.measured == (figure{}) {
			continue
		}
		side, met := "at least", "no"
		if g.atMost {
			side = "at most"
		}
		if g.met() {
			met = "yes"
		}
		writeRow(w, g.what, fmt.Sprint(side, " ", g.bound), g.measured.format("%.2f"), met)
	}
}

func (r results) writeTables(w io.Writer) {
	r.writeRace(w, "Flights", flightQueries())
	r.writeRace(w, "Nexmark", nexmarkNames())
	r.writeEach(w, "Filter and map beside Benthos", func(s sample) bool { return s.Workload == "short-filter" })
	r.writeEach(w, "The hourly aggregate, replayed", func(s sample) bool { return s.Engine == "replay" })
	r.writeEach(w, "The hourly aggregate on Apache Kafka", func(s sample) bool { return s.Suite == "cluster" })
	r.writeEach(w, "Growth", func(s sample) bool { return s.Suite == "growth" })
	flink := r.where(func(s sample) bool { return s.Engine == "flink" })
	if len(flink) > 0 {
		fmt.Fprintf(w, "\nFlink's times leave out %s to start its cluster and %s to plan and deploy a job (medians). Weir's include its start.\n",
			flink.median(func(s sample) float64 { return s.Launch }).format("%.1f s"),
			flink.median(func(s sample) float64 { return s.Deploy }).format("%.1f s"))
	}
}

func (r results) writeRace(w io.Writer, title string, workloads []string) {
	workloads = slices.DeleteFunc(workloads, func(name string) bool { return len(r.of(name, "weir")) == 0 })
	if len(workloads) == 0 {
		return
	}
	writeHead(w, title+", in thousands of events a second", "workload", "events", "Weir", "Flink", "DuckDB", "to Flink", "to DuckDB", "Weir's memory", "Flink's")
	for _, name := range workloads {
		weir, flink := r.of(name, "weir"), r.of(name, "flink")
		writeRow(w, name, weir.events(), weir.thousands(), flink.thousands(), r.of(name, "duckdb").thousands(),
			r.speed(name, "weir", "flink").format("%.1f"), r.speed(name, "weir", "duckdb").format("%.2f"), weir.megabytes(), flink.megabytes())
	}
}

// writeEach gives a row to each workload and engine among the chosen samples.
func (r results) writeEach(w io.Writer, title string, chosen func(sample) bool) {
	left := r.where(chosen)
	if len(left) > 0 {
		writeHead(w, title, "workload", "engine", "events", "thousands a second", "memory")
	}
	for len(left) > 0 {
		first := left[0]
		rounds := r.of(first.Workload, first.Engine)
		writeRow(w, first.Workload, first.Engine, rounds.events(), rounds.thousands(), rounds.megabytes())
		left = left.where(func(s sample) bool { return !slices.Contains(rounds, s) })
	}
}

func (r results) events() string { return fmt.Sprintf("%.2fM", float64(r[0].Events)/1e6) }

func (r results) megabytes() string { return r.median(sample.memory).format("%.0f MB") }

func (r results) thousands() string {
	return r.median(func(s sample) float64 { return s.rate() / 1000 }).format("%.0f")
}

func (f figure) format(verb string) string {
	switch {
	case f.value == 0:
		return ""
	case f.unpaired:
		verb += " †"
	}
	return fmt.Sprintf(verb, f.value)
}

func writeHead(w io.Writer, title string, columns ...string) {
	fmt.Fprintf(w, "\n%s\n\n", title)
	writeRow(w, columns...)
	fmt.Fprintf(w, "|%s\n", strings.Repeat("---|", len(columns)))
}

func writeRow(w io.Writer, cells ...string) { fmt.Fprintf(w, "| %s |\n", strings.Join(cells, " | ")) }
