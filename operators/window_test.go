package operators_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/rig"
	"github.com/weir/weir/operators"
	"github.com/weir/weir/pipelines"
)

const withoutBounds = "drop: [window_start, window_end]"

func TestWindowEdgeCases(t *testing.T) {
	for _, c := range []struct {
		name                 string
		steps                []string
		events, want, failed string // rows apart by spaces
	}{{
		name:   "an event that one aggregate refuses counts in none, and opens no window",
		steps:  []string{"window: {tumbling: 10s}", "aggregate: {n: count(), s: sum(v)}", withoutBounds},
		events: `{"t":1,"v":9223372036854775807} {"t":2,"v":1} {"t":3,"v":-7} {"t":11,"v":"x"}`,
		want:   `{"n":2,"s":9223372036854775800}`,
		failed: `{"t":2,"v":1} {"t":11,"v":"x"}`,
	}, {
		name:   "an event that makes a running result fail counts in nothing",
		steps:  []string{"aggregate: {s: sum(v) * 2, n: count(), d: countDistinct(v), a: approxDistinct(v), c: collect(t)}"},
		events: `{"t":0,"v":4611686018427387904} {"t":1,"v":1} {"t":2,"v":4611686018427387904} {"t":3} {"t":4,"v":1} {"t":5,"v":2}`,
		want: `{"s":2,"n":1,"d":1,"a":1,"c":[1]} {"s":2,"n":2,"d":1,"a":1,"c":[1,3]} ` +
			`{"s":4,"n":3,"d":1,"a":1,"c":[1,3,4]} {"s":8,"n":4,"d":2,"a":2,"c":[1,3,4,5]}`,
		failed: `{"t":0,"v":4611686018427387904} {"t":2,"v":4611686018427387904}`,
	}, {
		name:   "a failed event does not keep a session open",
		steps:  []string{"window: {session: 5s}", "aggregate: {s: sum(v)}", withoutBounds},
		events: `{"t":1,"v":1} {"t":4,"v":"x"} {"t":7,"v":2}`,
		want:   `{"s":1} {"s":2}`,
		failed: `{"t":4,"v":"x"}`,
	}, {
		name:   "a window whose slices overflow together fails alone",
		steps:  []string{"window: {hopping: 2s, every: 1s}", "aggregate: {s: sum(v)}", withoutBounds},
		events: `{"t":1,"v":9223372036854775807} {"t":2,"v":1}`,
		want:   `{"s":9223372036854775807} {"s":1}`,
		failed: `{"window_start":"1970-01-01T00:00:01Z","window_end":"1970-01-01T00:00:03Z"}`,
	}, {
		name:   "expressions read the group and the bounds as they were",
		steps:  []string{"group: k", "window: {tumbling: 10s}", "aggregate: {k: upper(k), was: k, span: window_end - window_start, mean: sum(v) / count()}", withoutBounds},
		events: `{"t":1,"k":"a","v":1} {"t":2,"k":"a","v":2}`,
		want:   `{"k":"A","was":"a","span":10,"mean":1.5}`,
	}, {
		name:   "min and max take times",
		steps:  []string{"window: {count: 2}", "aggregate: {from: min($time), until: max($time)}", withoutBounds},
		events: `{"t":1} {"t":2}`,
		want:   `{"from":"1970-01-01T00:00:01Z","until":"1970-01-01T00:00:02Z"}`,
	}, {
		name:   "early and fill stay bounded when the clock jumps by years",
		steps:  []string{"window: {tumbling: 3s, early: 1s, fill: 1}", "aggregate: {n: count()}", withoutBounds},
		events: `{"t":0} {"t":1500000000}`,
		want:   `{"final":false,"n":1} {"final":false,"n":1} {"final":true,"n":1} {"final":true,"n":0} {"final":true,"n":1}`,
	}, {
		name:   "months follow their zone, also when filled",
		steps:  []string{"window: {tumbling: 1mo, zone: Europe/Copenhagen, fill: 1}", "aggregate: {n: count()}", "drop: [window_start]"},
		events: `{"t":"2024-01-31T23:30:00Z"} {"t":"2024-06-01T00:00:00Z"}`,
		want:   `{"window_end":"2024-02-29T23:00:00Z","n":1} {"window_end":"2024-03-31T22:00:00Z","n":0} {"window_end":"2024-06-30T22:00:00Z","n":1}`,
	}, {
		name: "final rows can be windowed again",
		steps: []string{
			"window: {tumbling: 5s, early: 1s}", "aggregate: {n: count()}", "filter: final",
			"window: {tumbling: 10s}", "aggregate: {counts: collect(n)}", withoutBounds,
		},
		events: `{"t":0} {"t":4} {"t":9} {"t":10}`,
		want:   `{"counts":[2,1]} {"counts":[1]}`,
	}, {
		name: "a count window's remainder holds back the next window",
		steps: []string{
			"group: k", "window: {count: 2}", "aggregate: {n: count()}",
			"group: []", "window: {tumbling: 10s}", "aggregate: {counts: collect(n)}", withoutBounds,
		},
		events: `{"t":1,"k":"a"} {"t":2,"k":"b"} {"t":3,"k":"b"} {"t":30,"k":"b"} {"t":31,"k":"b"}`,
		want:   `{"counts":[1,2]} {"counts":[2]}`,
	}, {
		name:   "top ranks by a list, and refuses what it cannot compare",
		steps:  []string{"window: {tumbling: 10s}", "top: {n: 2, by: [a, b]}", "drop: [t, window_start, window_end]"},
		events: `{"t":1,"a":1,"b":"x"} {"t":1,"a":1,"b":"y"} {"t":1,"a":9} {"t":1,"a":"9","b":"z"} {"t":1,"a":0,"b":"z"}`,
		want:   `{"a":1,"b":"y","rank":1} {"a":1,"b":"x","rank":2}`,
		failed: `{"t":1,"a":"9","b":"z"}`,
	}, {
		name:   "top after an aggregate may have a group of its own",
		steps:  []string{"group: [g, k]", "window: {tumbling: 10s}", "aggregate: {n: count()}", "group: g", "top: {n: 1, by: n}", withoutBounds},
		events: `{"t":1,"g":1,"k":"a"} {"t":1,"g":1,"k":"b"} {"t":1,"g":1,"k":"b"} {"t":1,"g":2,"k":"c"}`,
		want:   `{"g":1,"k":"b","n":2,"rank":1} {"g":2,"k":"c","n":1,"rank":1}`,
	}, {
		name:   "top after sessions ranks those that end together",
		steps:  []string{"group: k", "window: {session: 10s}", "aggregate: {n: count()}", withoutBounds, "top: {n: 1, by: n}"},
		events: `{"t":1,"k":"b"} {"t":2,"k":"a"} {"t":2,"k":"b"} {"t":3,"k":"c"}`,
		want:   `{"k":"b","n":2,"rank":1} {"k":"c","n":1,"rank":1}`,
	}, {
		name:   "a window beyond the end of time fails its event",
		steps:  []string{"window: {tumbling: 1200mo}", "aggregate: {n: count()}"},
		events: `{"t":"2200-01-01"}`,
		failed: `{"t":"2200-01-01"}`,
	}} {
		t.Run(c.name, func(t *testing.T) {
			for seed := range uint64(3) {
				r := rig.Run(t, operators.All(), windowFile(0, 0, c.steps...), rig.Events("in", strings.Fields(c.events)...), seed)
				if got, failed := strings.Join(r.Rows("out"), " "), strings.Join(r.Rows("job.failed"), " "); got != c.want || failed != c.failed {
					t.Fatalf("seed %d:\ngot    %s\nwant   %s\nfailed %s\nwant   %s", seed, got, c.want, failed, c.failed)
				}
			}
		})
	}
}

func TestOpenWindowsCanBeInspected(t *testing.T) {
	for window, want := range map[string][]string{
		"tumbling: 10s":            {`"seen":[11,13]`},
		"hopping: 20s, every: 10s": {`"seen":[8,11,13]`, `"seen":[11,13]`},
		"session: 5s":              {`"seen":[8,11]`},
		"sliding: 5s":              {`"seen":[8,11]`},
		"count: 5":                 {`"seen":[8,11]`},
		"":                         {`"seen":[8,11,13]`},
	} {
		steps := []string{"window: {" + window + "}", "aggregate: {seen: collect(t)}"}
		if window == "" {
			steps = steps[1:]
		}
		r := rig.New(t, operators.All(), windowFile(0, 0, steps...), 0)
		r.Publish(rig.Events("in", `{"t":8}`, `{"t":11}`, `{"t":13}`)...)
		r.Restart()
		r.Settle(false)
		var got []string
		err := r.State(t.Context(), "job", nil, func(row []byte) error {
			got = append(got, string(row))
			return nil
		})
		if err != nil || !slices.EqualFunc(got, want, strings.Contains) {
			t.Errorf("%s: got %v (%v), want %v", window, got, err, want)
		}
	}
}

func TestCheckNamesAMisusedWindow(t *testing.T) {
	const counted, early = "; aggregate: {n: count()}", "window: {tumbling: 1h, early: 1m}; aggregate: {n: count()}; "
	for steps, want := range map[string]string{
		"window: {}" + counted:                                     `needs one of "tumbling"`,
		"window: {tumbling: 1h, session: 1m}" + counted:            `both "tumbling" and "session"`,
		"window: {session: 1m, fill: 2}" + counted:                 `"fill" works with "tumbling"`,
		"window: {tumbling: 1h, every: 1m}" + counted:              `"every" works with "hopping"`,
		"window: {tumbling: 60}" + counted:                         `"60" is not the length`,
		"window: {tumbling: 0s}" + counted:                         `"0s" is not the length`,
		"window: {tumbling: 1.5mo}" + counted:                      `whole number of months`,
		"window: {tumbling: 1d, zone: Mars/Olympus}" + counted:     `unknown time zone "Mars/Olympus"`,
		"window: {tumbling: 1d, zone: Local}" + counted:            `unknown time zone "Local"`,
		"window: {tumbling: 1m, early: 1h}" + counted:              `must be shorter`,
		"window: {tumbling: 1w, early: 1s}" + counted:              `604800 early rows`,
		"window: {hopping: 1h}" + counted:                          `needs "every"`,
		"window: {hopping: 1m, every: 1h}" + counted:               `swapped`,
		"window: {hopping: 30d, every: 1s}" + counted:              `2592000 windows`,
		"window: {count: 0}" + counted:                             `count`,
		"window: {tumbling: 1h}; filter: ok":                       `no effect`,
		"aggregate: {p: 'percentile(v, 95)'}":                      `from 0 to 1`,
		"window: {tumbling: 1h, fill: 1}; top: {n: 1, by: v}":      `take "fill" out`,
		"top: {n: 1, by: []}":                                      `"by"`,
		"window: {tumbling: 1h, early: 1m}; aggregate: {final: 1}": `sets "final" itself`,
		early + "window: {tumbling: 1d}" + counted:                 `filter: final`,
		early + "filter: n > 1; top: {n: 1, by: n}":                `filter: final`,
	} {
		file := windowFile(0, 0, strings.Split(steps, "; ")...)
		p, findings := pipelines.Load("weir.yaml", []byte(file), pipelines.Options{Parts: operators.All()})
		if p != nil || len(findings) != 1 || !strings.Contains(findings[0].Message, want) {
			t.Errorf("%s: got %v, want one error with %s", steps, findings, want)
		}
	}
}

func TestCheckFollowsEarlyRowsThroughTopics(t *testing.T) {
	const file = `
topics: {in: {}}
pipelines:
  hourly:
    from: in
    steps: [window: {tumbling: 1h, early: 1m}, aggregate: {n: count()}]
    to: [{topic: hours, when: %s}]
  relay:
    from: hours
    steps: [filter: %s]
    to: relayed
  daily:
    from: relayed
    steps: [filter: %s, window: {tumbling: 1d}, aggregate: {n: sum(n)}]
    to: days
`
	for filtered := range 4 {
		conditions := []any{"n > 0", "n > 0", "n > 0", "n > 0"}
		conditions[filtered] = "final"
		p, findings := pipelines.Load("weir.yaml", fmt.Appendf(nil, file, conditions[:3]...), pipelines.Options{Parts: operators.All()})
		if named := strings.Contains(fmt.Sprint(findings), `from the pipeline "hourly"`); named != (filtered == 3) || named != (p == nil) {
			t.Errorf("%v: got %v", conditions[:3], findings)
		}
	}
}
