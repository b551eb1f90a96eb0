package main

import (
	"cmp"
	"math"
	"slices"
)

// goal is a bound that Weir means to keep.
type goal struct {
	what     string
	measured figure
	atMost   bool
	bound    float64
}

func atLeast(bound float64, what string, measured figure) goal {
	return goal{what, measured, false, bound}
}

func atMost(bound float64, what string, measured figure) goal {
	return goal{what, measured, true, bound}
}

func (g goal) met() bool {
	if g.atMost {
		return g.measured.value <= g.bound
	}
	return g.measured.value >= g.bound
}

func (r results) goals() []goal {
	flights, nexmark := r.leads(flightQueries()), r.leads(nexmarkCompared())
	versus := func(shape, other string, of func(sample) float64) figure {
		return ratio(r.of(shape, "weir"), r.of(other, "weir"), of)
	}
	cost := func(shape string) figure { return versus("base", shape, sample.rate) }
	return []goal{
		atLeast(8, "Flights: throughput to Flink's, on the worst workload", least(flights)),
		atMost(1.25, "Hourly aggregate: time to DuckDB's", r.speed("tumbling", "duckdb", "weir")),
		atMost(0.6, "The same, replayed from the topic", r.speed("tumbling", "duckdb", "replay")),
		atLeast(5, "Nexmark: throughput to Flink's, geometric mean", geometricMean(nexmark)),
		atLeast(1, "The same, on the worst query", least(nexmark)),
		atLeast(30, "Filter and map: throughput to Benthos's", r.speed("short-filter", "weir", "benthos")),
		atLeast(1.7, "Two cores to one, with one partition", versus("one-partition", "one-core-and-partition", sample.rate)),
		atLeast(1.7, "The same, with four", versus("base", "one-core", sample.rate)),
		atMost(1.3, "Time for each event, at ten times the events", cost("events")),
		atMost(1.3, "At ten times the keys", cost("keys")),
		atMost(1.3, "At ten times the partitions", cost("partitions")),
		atMost(1.3, "At ten pipelines that each have a tenth of the events", cost("pipelines")),
		atMost(1.3, "At ten pipelines that each read all events, for each reading", cost("readers")),
		atMost(1.3, "Memory at ten times the events", versus("events", "base", sample.memory)),
		atMost(0.25, "Flights: memory to Flink's, on the worst workload", r.worstMemory()),
	}
}

// leads is Weir's throughput to Flink's on each workload, or nothing unless all were measured.
func (r results) leads(workloads []string) (leads []figure) {
	for _, name := range workloads {
		leads = append(leads, r.speed(name, "weir", "flink"))
	}
	if slices.Contains(leads, figure{}) {
		return nil
	}
	return leads
}

func (r results) worstMemory() figure {
	var worst figure
	for _, name := range flightQueries() {
		share := ratio(r.of(name, "weir"), r.of(name, "flink"), sample.memory)
		if share == (figure{}) {
			return share
		}
		worst = figure{max(worst.value, share.value), worst.unpaired || share.unpaired}
	}
	return worst
}

func least(figures []figure) figure {
	if len(figures) == 0 {
		return figure{}
	}
	return slices.MinFunc(figures, func(a, b figure) int { return cmp.Compare(a.value, b.value) })
}

func geometricMean(figures []figure) (mean figure) {
	if len(figures) == 0 {
		return mean
	}
	mean.value = 1
	for _, f := range figures {
		mean.value *= math.Pow(f.value, 1/float64(len(figures)))
		mean.unpaired = mean.unpaired || f.unpaired
	}
	return mean
}
