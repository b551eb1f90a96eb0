package operators_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestScanAgreesWithAModel(t *testing.T) {
	overSeeds(t, 10, func(t *testing.T, dice *rand.Rand, seed uint64) {
		// An event with v == 9 fails at the last field.
		tr := trial{lateness: dice.IntN(8), forget: dice.IntN(3) * 3}
		tr.steps = "group: k\n" + `scan: {v: v + 100, before: $prev.v, sum: ($state.sum ?? 0) + v, ok: 'v < 109 || v > "x"'}`
		samples := makeSamples(dice, 300, "in", "")
		timely, late := partLate(samples, tr.lateness)
		type group struct{ prev, sum, touched int }
		groups := map[int]group{}
		var want, failed []string
		for _, s := range slices.Concat(betweenFlushes(timely)...) {
			if s.v == 9 {
				failed = append(failed, s.String())
				continue
			}
			g, known := groups[s.k]
			before := fmt.Sprint(g.prev)
			if !known || tr.forget > 0 && s.t >= g.touched+tr.forget {
				g, before = group{touched: s.t}, "null"
			}
			g = group{s.v, g.sum + s.v + 100, max(g.touched, s.t)}
			groups[s.k] = g
			s.v += 100
			want = append(want, s.with(fmt.Sprintf(`,"before":%s,"sum":%d,"ok":true`, before, g.sum)))
		}
		r := tr.run(t, seed, sampleInputs(samples))
		topicHolds(t, r, "out", want...)
		topicHolds(t, r, "job.late", late...)
		topicHolds(t, r, "job.failed", failed...)
	})
}

func TestScanCarriesTimesAndItsWholeState(t *testing.T) {
	r := trial{steps: "scan: {first: $state == nil, since: $state.since ?? $time, age: $time - since}\nmap: {first: first, age: age}"}.
		run(t, 0, toIn(`{"t":5}`, `{"t":8}`, `{"t":20}`))
	topicHolds(t, r, "out", `{"first":true,"age":0}`, `{"first":false,"age":3}`, `{"first":false,"age":15}`)
}

func TestScanForgetsUntouchedGroups(t *testing.T) {
	r := trial{steps: "group: k\nscan: {n: ($state.n ?? 0) + 1}", forget: 10}.
		start(t, toIn(`{"t":0,"k":"gone"}`, `{"t":0,"k":"kept"}`, `{"t":5,"k":"kept"}`, `{"t":10,"k":"held"}`))
	stateHolds(t, r, `"k":"kept","$state":{"n":2}`)
}
