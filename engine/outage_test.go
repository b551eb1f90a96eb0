package engine_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/rig"
	"github.com/weir/weir/operators"
)

// timedSteps has each kind of step for which an event can be late. All keep the groups k apart.
var timedSteps = map[string]string{
	"tumbling": sumSteps,
	"hopping":  `[{group: k}, {window: {hopping: 20s, every: 5s}}, {aggregate: {total: sum(v)}}]`,
	"session":  `[{group: k}, {window: {session: 6s}}, {aggregate: {seen: collect(v)}}]`,
	"sliding":  `[{group: k}, {window: {sliding: 8s}}, {aggregate: {total: sum(v)}}]`,
	"count":    `[{group: k}, {window: {count: 3}}, {aggregate: {seen: collect(v)}}]`,
	"scan":     `[{group: k}, {scan: {total: "($state.total ?? 0) + v"}}]`,
	"dedupe":   `[{dedupe: {by: [k, v], within: 20s}}]`,
	"detect":   `[{group: k}, {detect: {within: 15s, pattern: [{name: a, when: v > 5}, {when: v < 2, absent: true}]}}, {map: {k: k, t: a.t}}]`,
	"join":     `[{filter: v > 5}, {join: {topic: in, as: o, match: k == o.k && o.v < 2, after: 9s, optional: true}}]`,
	"windows of windows": `[{group: k}, {window: {tumbling: 5s}}, {aggregate: {v: sum(v)}},
      {group: k}, {window: {tumbling: 5s}}, {aggregate: {v: sum(v)}}]`,
}

// outageFile runs steps on the topic in or, chained, on a copy of it that follows its clock.
func outageFile(steps string, chained bool) string {
	file := "topics: {in: {time: t, partitions: 2, key: k, lateness: 3s, idle: 2s}}\npipelines:\n"
	if !chained {
		return file + "  job: {from: in, to: out, steps: " + steps + "}\n"
	}
	steps = strings.Replace(steps, "topic: in", "topic: copy", 1)
	return file + "  copy: {from: in, to: copy}\n  job: {from: copy, to: out, steps: " + steps + "}\n"
}

// inOrder makes a reading a second, of the groups below keys.
func inOrder(dice *rand.Rand, from, to, keys int) (readings []reading) {
	for t := from; t < to; t++ {
		readings = append(readings, reading{t, dice.IntN(keys), dice.IntN(10)})
	}
	return readings
}

func inputsOf(readings []reading) (inputs []rig.Input) {
	for _, r := range readings {
		inputs = append(inputs, rig.Input{Topic: "in", Body: r.String()})
	}
	return inputs
}

func sorted(rows []string) []string { return slices.Sorted(slices.Values(rows)) }

// The groups 0 and 1 have rows that silence closes. The groups 2 and 3 first appear in what was kept meanwhile.
func TestAfterAnOutageAnEventIsLateOnlyIfItWouldChangeARow(t *testing.T) {
	for name, steps := range timedSteps {
		t.Run(name, func(t *testing.T) {
			late := 0
			forSeeds(t, 8, func(t *testing.T, seed uint64, dice *rand.Rand) {
				file, cut := outageFile(steps, seed%2 == 1), 121+dice.IntN(9)
				before, kept := inOrder(dice, 100, cut, 2), inOrder(dice, cut, 220, 4)
				q := newQuiet(t, file, seed)
				q.send("in", before...)
				for range 6 { // a fault of the log starts the silence anew
					q.wait(time.Minute)
				}
				closed := q.Rows("out")
				if seed%4 > 1 {
					q.downFor(time.Minute)
				}
				q.send("in", kept...)
				q.Settle(true)
				must(t, q.Stop())
				q.CheckReplays()

				if name != "count" {
					same(t, "the rows that silence closed", sorted(closed), sorted(rig.Run(t, operators.All(), file, inputsOf(before), 0).Rows("out")))
				}
				setAside := q.Rows("job.late")
				late += len(setAside)
				counted := slices.DeleteFunc(kept, func(r reading) bool {
					isLate := slices.Contains(setAside, r.String())
					if isLate && (r.k > 1 || r.t > cut+20) {
						t.Errorf("%s is late, though it changes no row", r)
					}
					return isLate
				})
				// A late event of a join may have counted as its own row, and a late row has no event.
				if name != "join" && name != "windows of windows" {
					want := rig.Run(t, operators.All(), file, inputsOf(append(before, counted...)), 0)
					same(t, "rows", sorted(q.Rows("out")), sorted(want.Rows("out")))
				}
				newcomers := func(rows []string) []string {
					return slices.DeleteFunc(sorted(rows), func(row string) bool { return !strings.Contains(row, `"k":3`) })
				}
				want := rig.Run(t, operators.All(), file, inputsOf(counted), 0)
				same(t, "the rows of a new group", newcomers(q.Rows("out")), newcomers(want.Rows("out")))
			})
			if changesRows := name == "tumbling" || name == "hopping" || name == "session"; changesRows && late == 0 {
				t.Error("no event was late, so the test shows little")
			}
		})
	}
}

func TestSilenceFillsEachWindowOnce(t *testing.T) {
	q := newQuiet(t, outageFile(`[{window: {tumbling: 10s, fill: 2}}, {aggregate: {n: count()}}, {map: n}]`, false), 0)
	q.send("in", reading{101, 0, 1})
	q.wait(3 * time.Second)
	q.wait(time.Minute)
	q.send("in", reading{115, 0, 1}, reading{135, 0, 1}, reading{136, 0, 1}, reading{175, 0, 1})
	q.wait(1500 * time.Millisecond)
	same(t, "rows", q.Rows("out"), []string{"1", "0", "0", "2", "0", "0"})
	same(t, "late", q.Rows("job.late"), []string{reading{115, 0, 1}.String()})
}

func TestOnKafkaAnOutageMakesLateOnlyWhatWouldChangeARow(t *testing.T) {
	for name, groups := range map[string]string{"placed": "k", "regrouped": "[v, k]"} {
		t.Run(name, func(t *testing.T) {
			f, began := newFleet(t), time.Now()
			f.now = func() time.Time { return began.Add(5 * time.Since(began)) }
			steps := "[{group: " + groups + "}, {window: {tumbling: 10s}}, {aggregate: {n: count()}}, {map: {k: k, n: n}}]"
			p := f.start(outageFile(steps, name == "regrouped"))
			start := int(began.Unix())/10*10 - 600
			f.publish(p.plan, inputsOf([]reading{{start + 9, 0, 0}})...)
			f.awaitRows("out", 1)

			var kept []reading
			for _, k := range []int{0, 1, 1, 2, 2, 2} {
				kept = append(kept, reading{start + 9, k, 0})
			}
			f.publish(p.plan, inputsOf(kept)...)
			f.must(p.Drain(t.Context(), true))
			f.expect("out", `{"k":0,"n":1}`, `{"k":1,"n":2}`, `{"k":2,"n":3}`)
			f.expect("job.late", kept[0].String())
			if found := f.differences(p, "job"); found != nil {
				t.Errorf("the replay differs from the live run: %s", found[0].Replayed)
			}
		})
	}
}

func TestADeviceWhoseClockIsFastMakesNoOtherLate(t *testing.T) {
	now := int(rig.Arrival().Unix())
	file := fmt.Sprintf("topics: {in: {time: t}}\npipelines: {job: {from: in, to: out, steps: %s}}", timedSteps["scan"])
	r := rig.Run(t, operators.All(), file, inputsOf([]reading{{now + 30, 0, 1}, {now - 1, 1, 1}}), 0)
	same(t, "late", r.Rows("job.late"), nil)
}

func TestOnKafkaATimestampFromAFastDeviceIsNotItsArrival(t *testing.T) {
	f, then := newFleet(t), time.Now().Add(-30*time.Second)
	f.now = func() time.Time { return then } // so that each record's timestamp is 30 s fast
	p := f.start(fmt.Sprintf("topics: {in: {time: t}}\npipelines: {job: {from: in, to: out, steps: %s}}", timedSteps["scan"]))
	f.publish(p.plan, inputsOf([]reading{{int(then.Unix()) + 30, 0, 1}, {int(then.Unix()) - 1, 1, 1}})...)
	f.must(p.Drain(t.Context(), true))
	f.expect("job.late")
}
