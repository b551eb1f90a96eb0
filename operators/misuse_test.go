package operators_test

import (
	"strings"
	"testing"

	"github.com/weir/weir/operators"
	"github.com/weir/weir/pipelines"
)

func TestEachMisuseOfAStepIsNamedOnceWithItsFix(t *testing.T) {
	const join, detect = "join: {topic: other, as: o, ", "detect: {within: 1m, pattern: "
	for steps, want := range map[string]string{
		"map: {}":                 "needs at least one field",
		"set: {}":                 "needs at least one field",
		"set: {a.b: 1}":           `merge(a, {"b": …})`,
		"drop: []":                `use "filter"`,
		"drop: speed > 3":         `use "filter"`,
		"explode: split(a, b)":    `with "set" first`,
		"explode: a +":            `with "set" first`,
		"dedupe: {by: id}":        `"within"`,
		"scan: {d: v - $state.v}": "write $prev.v",

		"group: a + 1\nscan: {n: 1}":              "group: {name: a + 1}",
		"group: [a.id, b.id]\nscan: {n: 1}":       `would be named "id"`,
		"group: k\nscan: {n: 1}\nscan: {m: 1}":    "group: []",
		"lookup: {topic: table, key: k, as: a.b}": "name of a new field",

		join + "match: k == o.k}":                                    "needs a bound in time",
		join + "match: k > o.k, within: 1m}":                         "needs an equality",
		join + "match: k == o.k || v == o.v, within: 1m}":            "needs an equality",
		join + "match: k ==, within: 1m}":                            "",
		join + "match: k == o.k, within: forever, optional: true}":   `cannot say "forever"`,
		join + "match: k == o.k, within: 1m, before: 1s, after: 1s}": "has no effect",

		"detect: {pattern: [{name: a}, {name: b}]}":                       "could wait for ever",
		"detect: {pattern: [{name: a, times: 2}, {name: b, within: 1s}]}": "any time apart",
		detect + "[{when: v > 1}]}":                                       `needs a "name"`,
		detect + "[{name: a}, {name: a}]}":                                `two stages are named "a"`,
		detect + "[{absent: true}]}":                                      "first stage cannot",
		detect + "[{name: a}, {absent: true}, {name: b}]}":                "only the last stage",
		detect + "[{name: a}, {absent: true, times: 2}]}":                 `remove "times"`,
		detect + "[{name: a, within: 1s}, {name: b}]}":                    "has no effect",
		detect + "[{name: a, times: 1001}]}":                              "1 to 1000",
		detect + "[{name: a, when: b.v > v}, {name: b}]}":                 "only earlier stages",
		detect + "[" + strings.Repeat("{name: a}, ", 100) + "{name: b}]}": "the limit is 100",
		"group: k\n" + detect + "[{name: k}]}":                            "rename the stage",
	} {
		_, findings := pipelines.Load("weir.yaml", []byte(trial{steps: steps}.file()), pipelines.Options{Parts: operators.All()})
		if len(findings) != 1 || !strings.Contains(findings[0].Message, want) {
			t.Errorf("%.80s\n got %v\nwant one finding with %q", steps, findings, want)
		}
	}
}

func TestStateFitsUnlessItsMeaningChanges(t *testing.T) {
	const join = "join: {topic: other, as: o, "
	for _, c := range []struct {
		before, after string
		fits          bool
	}{
		{"dedupe: {by: k, within: 60s}", "dedupe: {by: [k], within: 1m}", true},
		{"dedupe: {by: k, within: 1m}", "dedupe: {by: k, within: 2m}", false},
		{"scan: {n: ($state.n ?? 0) + 1}", "scan: {w: v * 2, n: ($state.n??0)+1}", true},
		{"scan: {n: ($state.n ?? 0) + 1}", "scan: {n: ($state.n ?? 0) + v}", false},
		{"scan: {d: v - $prev.v}", "scan: {e: t - $prev.t}", true},
		{"scan: {d: v - $prev.v}", "group: k\nscan: {d: v - $prev.v}", false},
		{"lookup: {topic: table, key: k, as: a}", "lookup: {topic: table, key: v, as: b}", true},
		{join + "match: k == o.k, within: 1m}", join + "match: o.k == k && v > o.v, before: 1m, after: 1m}", true},
		{join + "match: k == o.k, within: 1m}", join + "match: v == o.k, within: 1m}", false},
		{"detect: {within: 1m, pattern: [{name: a}]}", "detect: {within: 1m, pattern: [{name: b}]}", true},
		{"detect: {within: 1m, pattern: [{name: a}]}", "detect: {within: 1m, pattern: [{name: a, times: 2}]}", false},
	} {
		r := trial{steps: c.before}.start(t, toIn(`{"t":1,"k":1,"v":1}`))
		if err := r.Load(r.Compile(trial{steps: c.after}.file()), nil); (err == nil) != c.fits {
			t.Errorf("from %s to %s: fits should be %v, got %v", c.before, c.after, c.fits, err)
		}
	}
}
