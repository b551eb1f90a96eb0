package operators_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestDedupeAgreesWithAModel(t *testing.T) {
	overSeeds(t, 10, func(t *testing.T, dice *rand.Rand, seed uint64) {
		within, lateness := 1+dice.IntN(6), dice.IntN(4)
		samples := makeSamples(dice, 400, "in", "")
		timely, late := partLate(samples, lateness+within)
		var through []sample
		var want []string
		for _, s := range timely {
			near := func(o sample) bool { return o.k == s.k && max(o.t-s.t, s.t-o.t) < within }
			if s.topic != "" && (s.k == 0 || !slices.ContainsFunc(through, near)) {
				through, want = append(through, s), append(want, s.String())
			}
		}
		r := trial{steps: fmt.Sprintf("dedupe: {by: k, within: %ds}", within), lateness: lateness}.run(t, seed, sampleInputs(samples))
		topicHolds(t, r, "out", want...)
		topicHolds(t, r, "job.late", late...)
	})
}

func TestDedupeByAListWithANilPartDropsNothing(t *testing.T) {
	whole, part := `{"t":1,"a":1,"b":2}`, `{"t":1,"a":1}`
	r := trial{steps: "dedupe: {by: [a, b], within: 1m}"}.run(t, 0, toIn(whole, whole, part, part))
	topicHolds(t, r, "out", whole, part, part)
}

func TestDedupeLetsGoOfOldValues(t *testing.T) {
	r := trial{steps: "dedupe: {by: k, within: 10s}"}.start(t, toIn(`{"t":0,"k":"old"}`, `{"t":1,"k":"kept"}`, `{"t":20}`))
	stateHolds(t, r, `"key":"kept","let_through":"1970-01-01T00:00:01Z"`)
}
