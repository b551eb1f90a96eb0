package main

import (
	"fmt"
	"os/exec"
	"strings"
)

// trial is a pipeline that stands for one step. wider has ten times its window overlap.
type trial struct{ name, steps, wider string }

func trials() []trial {
	windowed := func(window string) string {
		return `{group: k}, {window: {` + window + `}}, {aggregate: {n: count(), mean: avg(v), high: max(v)}}`
	}
	return []trial{
		{"filter", `{filter: v > 90}`, ""},
		{"map", `{map: {k: k, double: v * 2}}`, ""},
		{"set", `{set: {double: v * 2}}`, ""},
		{"drop", `{drop: [parts]}`, ""},
		{"explode", `{explode: parts}`, ""},
		{"tumbling", windowed("tumbling: 10s"), ""},
		{"early-and-fill", windowed("tumbling: 20s, early: 10s, fill: 2"), ""},
		{"calendar", windowed("tumbling: 1d, zone: Europe/Copenhagen"), ""},
		{"hopping", windowed("hopping: 8s, every: 2s"), windowed("hopping: 80s, every: 2s")},
		{"session", windowed("session: 5s, until: v < 10"), ""},
		{"sliding", windowed("sliding: 4s"), windowed("sliding: 40s")},
		{"count", windowed("count: 10"), ""},
		{"running-aggregate", `{group: k}, {aggregate: {n: count(), total: sum(v)}}`, ""},
		{"top", `{group: k}, {window: {tumbling: 20s}}, {top: {n: 3, by: v}}`, ""},
		{"running-top", `{group: k}, {top: {n: 3, by: v}}`, ""},
		{"scan", `{group: k}, {scan: {change: v - $prev.v}}`, ""},
		{"dedupe", `{dedupe: {by: k, within: 5s}}`, ""},
		{"lookup", `{lookup: {topic: table, key: k, as: row}}`, ""},
		{"join", `{filter: v > 50}, {join: {topic: readings, as: o, match: k == o.k && o.v > 90, within: 2s}}`, ""},
		{"detect", `{group: k}, {detect: {within: 10s, pattern: [{name: low, when: v < 10}, {name: high, when: v > 90}]}}`, ""},
	}
}

// steps replays each step over stored topics of three shapes, and compares the time for each event.
func steps(b *bench) error {
	const events, keys = 2_000_000, 1000
	base, err := b.stepCosts(events, keys, true)
	if err != nil {
		return err
	}
	tenth, err := b.stepCosts(events/10, keys, false)
	if err != nil {
		return err
	}
	moreKeys, err := b.stepCosts(events, 10*keys, false)
	if err != nil {
		return err
	}
	table("Time for each event, and its ratio at ten times the size", "step", "ns", "input", "keys", "overlap")
	for _, t := range trials() {
		overlap := ""
		if t.wider != "" {
			overlap = fmt.Sprintf("%.2f", base[t.name+"-wider"]/base[t.name])
		}
		fmt.Printf("| %s | %.0f | %.2f | %.2f | %s |\n",
			t.name, base[t.name], base[t.name]/tenth[t.name], moreKeys[t.name]/base[t.name], overlap)
	}
	return nil
}

// stepCosts gives each pipeline's nanoseconds for one event.
func (b *bench) stepCosts(events, keys int, wider bool) (map[string]float64, error) {
	input, err := b.readings(events, keys)
	if err != nil {
		return nil, err
	}
	rows, err := b.readings(keys, keys)
	if err != nil {
		return nil, err
	}
	var text strings.Builder
	fmt.Fprintf(&text, "sources:\n  a: {file: %q, to: readings}\n  b: {file: %q, to: table}\n", input, rows)
	text.WriteString("topics:\n  readings: {time: t, lateness: 1s}\n  table: {key: k}\npipelines:\n")
	costs := map[string]float64{}
	add := func(name, steps string) {
		fmt.Fprintf(&text, "  %s: {from: readings, steps: [%s], to: out}\n", name, steps)
		costs[name] = 0
	}
	for _, t := range trials() {
		add(t.name, t.steps)
		if wider && t.wider != "" {
			add(t.name+"-wider", t.wider)
		}
	}
	file, data, err := b.job(text.String())
	if err != nil {
		return nil, err
	}
	if _, err := measure(exec.Command(b.weir, "run", file, "--data", data, "--only", "a", "--only", "b")); err != nil {
		return nil, err
	}
	for name := range costs {
		var seconds []float64
		for range b.rounds {
			used, err := measure(exec.Command(b.weir, "replay", file, name, "--data", data))
			if err != nil {
				return nil, err
			}
			seconds = append(seconds, used.seconds)
		}
		costs[name] = median(seconds) * 1e9 / float64(events)
	}
	return costs, nil
}
