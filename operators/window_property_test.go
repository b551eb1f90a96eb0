package operators_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/rig"
	"github.com/weir/weir/operators"
)

const windowSeeds = 6

func (e reading) fields() string {
	if e.v == nil {
		return fmt.Sprintf(`"id":%d,"t":%d,"k":%q`, e.id, e.t, e.k)
	}
	return fmt.Sprintf(`"id":%d,"t":%d,"k":%q,"v":%d`, e.id, e.t, e.k, *e.v)
}

// randomReadings cross 1970, come out of order, leave gaps, and have a flush among them now and then.
func randomReadings(dice *rand.Rand, flushes bool) (readings []reading) {
	t := -40
	for id := 1; id <= 250; id++ {
		if t += dice.IntN(3); dice.IntN(50) == 0 {
			t += dice.IntN(40)
		}
		e := reading{id: id, t: t - dice.IntN(1+8*dice.IntN(2)), k: modelGroups()[dice.IntN(1+dice.IntN(3))]}
		if dice.IntN(8) > 0 {
			e.v = new(dice.IntN(9) - 2)
		}
		if readings = append(readings, e); flushes && dice.IntN(40) == 0 {
			readings = append(readings, reading{})
		}
	}
	return readings
}

// windowFile has one pipeline, job, from the topic in to the topic out.
func windowFile(lateness, forget int, steps ...string) string {
	file := fmt.Sprintf("topics:\n  in: {time: t, lateness: %ds}\npipelines:\n  job:\n    from: in\n    to: out\n", lateness)
	if forget > 0 {
		file += fmt.Sprintf("    forget: %ds\n", forget)
	}
	return file + "    steps:\n      - " + strings.Join(steps, "\n      - ") + "\n"
}

func runReadings(t *testing.T, file string, readings []reading, seed uint64, want []string, late int) {
	t.Helper()
	inputs := make([]rig.Input, len(readings))
	for i, e := range readings {
		if e.id != 0 {
			inputs[i] = rig.Input{Topic: "in", Body: "{" + e.fields() + "}"}
		}
	}
	r := rig.Run(t, operators.All(), file, inputs, seed)
	got := append(r.Rows("out"), "the end")
	for i, row := range append(want, "the end") {
		if got[i] != row {
			t.Fatalf("seed %d, row %d:\ngot  %s\nwant %s\n%s", seed, i, got[i], row, file)
		}
	}
	if gotLate, failed := len(r.Rows("job.late")), r.Rows("job.failed"); gotLate != late || len(failed) > 0 {
		t.Fatalf("seed %d: %d late, want %d; failed: %v\n%s", seed, gotLate, late, failed, file)
	}
}

// windowCase is a window in both its forms.
type windowCase struct {
	yaml   string
	model  windowModel
	forget int
}

// windowCases draws one of each kind. The wide ones hold more slices than a block does.
func windowCases(dice *rand.Rand, fill bool) map[string]windowCase {
	size, wide, gap := 4+dice.IntN(12), 100+dice.IntN(150), 1+dice.IntN(6)
	every, early, longest := 1+dice.IntN(size), 1+dice.IntN(size-1), 1+dice.IntN(20)
	count := func(forget int) windowCase {
		return windowCase{fmt.Sprintf("count: %d", gap), &countModel{waitingRoom{}, gap, forget, map[string][]reading{}, map[string]int{}}, forget}
	}
	cases := map[string]windowCase{
		"tumbling":     {yaml: fmt.Sprintf("tumbling: %ds", size), model: newGridModel(size, size, 0, 0)},
		"early":        {yaml: fmt.Sprintf("tumbling: %ds, early: %ds", size, early), model: newGridModel(size, size, early, 0)},
		"hopping":      {yaml: fmt.Sprintf("hopping: %ds, every: %ds", size, every), model: newGridModel(size, every, 0, 0)},
		"wide hopping": {yaml: fmt.Sprintf("hopping: %ds, every: 2s", wide), model: newGridModel(wide, 2, 0, 0)},
		"sliding":      {yaml: fmt.Sprintf("sliding: %ds", size), model: &slidingModel{waitingRoom: waitingRoom{}, size: size}},
		"wide sliding": {yaml: fmt.Sprintf("sliding: %ds", wide), model: &slidingModel{waitingRoom: waitingRoom{}, size: wide}},
		"session":      {yaml: fmt.Sprintf("session: %ds", gap), model: newSessionModel(gap, modelHorizon, false)},
		"bounded session": {
			yaml:  fmt.Sprintf("session: %ds, max: %ds, until: v == 0", gap, longest),
			model: newSessionModel(gap, longest, true),
		},
		"count":           count(0),
		"forgotten count": count(size),
	}
	if fill {
		cases["fill"] = windowCase{yaml: fmt.Sprintf("tumbling: 3s, early: 2s, fill: %d", gap), model: newGridModel(3, 3, 2, gap)}
	}
	return cases
}

// eachWindow runs steps after every kind of window, and holds the rows to what render makes of the model's windows.
func eachWindow(t *testing.T, fill bool, fold func(*rand.Rand) (step string, render func(o outcome, final string) []string)) {
	for name := range windowCases(rand.New(rand.NewPCG(0, 0)), fill) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			seeds := seedCount(windowSeeds)
			if strings.HasPrefix(name, "wide") {
				seeds = max(seeds/3, 1)
			}
			for seed := range seeds {
				dice := rand.New(rand.NewPCG(seed, 7))
				c, lateness := windowCases(dice, fill)[name], dice.IntN(9)
				step, render := fold(dice)
				readings := randomReadings(dice, seed%2 == 1)
				outcomes, late := runModel(c.model, readings, lateness)
				var want []string
				for _, o := range outcomes {
					final := ""
					if strings.Contains(c.yaml, "early") {
						final = fmt.Sprintf(`,"final":%t`, !o.early)
					}
					want = append(want, render(o, final)...)
				}
				runReadings(t, windowFile(lateness, c.forget, "group: k", "window: {"+c.yaml+"}", step), readings, seed, want, late)
			}
		})
	}
}

func (o outcome) bounds() string {
	text := func(t int) string { return time.Unix(int64(t), 0).UTC().Format(time.RFC3339) }
	return fmt.Sprintf(`"window_start":%q,"window_end":%q`, text(o.start), text(o.end))
}

func withValues(events []reading) []reading {
	return slices.DeleteFunc(slices.Clone(events), func(e reading) bool { return e.v == nil })
}

const modelTotals = `aggregate: {n: count(), total: sum(v), low: min(v), best: "maxBy(id, v)", latest: last(v), kinds: countDistinct(v), ids: collect(id)}`

func totalsOf(events []reading) string {
	var ids []string
	for _, e := range events {
		ids = append(ids, strconv.Itoa(e.id))
	}
	numbers, kinds, total := `"total":null,"low":null,"best":null,"latest":null`, map[int]bool{}, 0
	if valued := withValues(events); len(valued) > 0 {
		for _, e := range valued {
			total, kinds[*e.v] = total+*e.v, true
		}
		byValue := func(a, b reading) int { return cmp.Compare(*a.v, *b.v) }
		numbers = fmt.Sprintf(`"total":%d,"low":%d,"best":%d,"latest":%d`,
			total, *slices.MinFunc(valued, byValue).v, slices.MaxFunc(valued, byValue).id, *valued[len(valued)-1].v)
	}
	return fmt.Sprintf(`"n":%d,%s,"kinds":%d,"ids":[%s]`, len(events), numbers, len(kinds), strings.Join(ids, ","))
}

func TestWindowedAggregatesAgreeWithTheModel(t *testing.T) {
	eachWindow(t, true, func(*rand.Rand) (string, func(outcome, string) []string) {
		return modelTotals, func(o outcome, final string) []string {
			return []string{fmt.Sprintf(`{"k":%q,%s%s,%s}`, o.k, o.bounds(), final, totalsOf(o.events))}
		}
	})
}

type topModel struct {
	n         int
	asc, ties bool
}

func randomTop(dice *rand.Rand) topModel {
	return topModel{1 + dice.IntN(3), dice.IntN(2) == 0, dice.IntN(2) == 0}
}

func (m topModel) step() string {
	return fmt.Sprintf("top: {n: %d, by: v, order: %s, ties: %t}", m.n, map[bool]string{true: "asc", false: "desc"}[m.asc], m.ties)
}

// rank counts the events that beat events[i].
func (m topModel) rank(events []reading, i int) int {
	rank := 1
	for j, other := range events {
		if *other.v == *events[i].v && !m.ties && j < i || *other.v != *events[i].v && *other.v < *events[i].v == m.asc {
			rank++
		}
	}
	return rank
}

func (m topModel) each(events []reading, visit func(e reading, rank int)) {
	events = withValues(events)
	for rank := 1; rank <= m.n; rank++ {
		for i, e := range events {
			if m.rank(events, i) == rank {
				visit(e, rank)
			}
		}
	}
}

func TestWindowedTopsAgreeWithTheModel(t *testing.T) {
	eachWindow(t, false, func(dice *rand.Rand) (string, func(outcome, string) []string) {
		m := randomTop(dice)
		return m.step(), func(o outcome, final string) (rows []string) {
			m.each(o.events, func(e reading, rank int) {
				rows = append(rows, fmt.Sprintf(`{%s,"rank":%d,%s%s}`, e.fields(), rank, o.bounds(), final))
			})
			return rows
		}
	})
}

func TestTopRanksEachWindowOfAnAggregate(t *testing.T) {
	for seed := range seedCount(2 * windowSeeds) {
		dice := rand.New(rand.NewPCG(seed, 8))
		c, m := windowCases(dice, false)[[]string{"tumbling", "hopping", "sliding"}[seed%3]], randomTop(dice)
		readings := randomReadings(dice, false)
		outcomes, late := runModel(c.model, readings, 3)
		var want []string
		var counts []reading
		for i, o := range outcomes {
			if counts = append(counts, reading{k: o.k, v: new(len(o.events))}); i+1 < len(outcomes) && outcomes[i+1].end == o.end {
				continue
			}
			m.each(counts, func(e reading, rank int) {
				want = append(want, fmt.Sprintf(`{"k":%q,"v":%d,"rank":%d,%s}`, e.k, *e.v, rank, o.bounds()))
			})
			counts = nil
		}
		file := windowFile(3, 0, "group: k", "window: {"+c.yaml+"}", "aggregate: {v: count()}", "drop: [window_start, window_end]", m.step())
		runReadings(t, file, readings, seed, want, late)
	}
}

// eachArrival shows every event with those of its group that are not yet forgotten.
func eachArrival(readings []reading, lateness, forget int, visit func(e reading, soFar []reading)) {
	clock, soFar, touched := -modelHorizon, map[string][]reading{}, map[string]int{}
	for _, e := range readings {
		if e.id == 0 {
			continue
		}
		if soFar[e.k] == nil || max(e.t, clock) > touched[e.k] {
			touched[e.k] = max(e.t, clock)
		}
		soFar[e.k] = append(soFar[e.k], e)
		visit(e, soFar[e.k])
		clock = max(clock, e.t-lateness)
		for k, at := range touched {
			if forget > 0 && at+forget <= clock {
				delete(soFar, k)
			}
		}
	}
}

func TestRunningAggregatesAndTopsAgreeWithTheModel(t *testing.T) {
	for seed := range seedCount(2 * windowSeeds) {
		dice := rand.New(rand.NewPCG(seed, 9))
		readings, m, forget := randomReadings(dice, true), randomTop(dice), 5*dice.IntN(3)
		var totals, entered []string
		eachArrival(readings, 2, forget, func(e reading, soFar []reading) {
			totals = append(totals, fmt.Sprintf(`{"k":%q,%s}`, e.k, totalsOf(inTimeOrder(soFar))))
			if valued := withValues(soFar); e.v != nil && m.rank(valued, len(valued)-1) <= m.n {
				entered = append(entered, fmt.Sprintf(`{%s,"rank":%d}`, e.fields(), m.rank(valued, len(valued)-1)))
			}
		})
		runReadings(t, windowFile(2, forget, "group: k", modelTotals), readings, seed, totals, 0)
		runReadings(t, windowFile(2, forget, "group: k", m.step()), readings, seed, entered, 0)
	}
}
