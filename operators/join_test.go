package operators_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// joinModel compares every event with every earlier one.
type joinModel struct {
	before, after, forget int
	optional              bool
}

const modelForever = 1 << 30

func (m joinModel) step() string {
	span := func(n int) string {
		if n == modelForever {
			return "forever"
		}
		return fmt.Sprint(n, "s")
	}
	return fmt.Sprintf("join: {topic: other, as: o, match: k == o.k && v < o.v - 4, before: %s, after: %s, optional: %v}", span(m.before), span(m.after), m.optional)
}

func (m joinModel) rows(samples []sample) (rows []string) {
	kept, touched, answered := map[int][]sample{}, map[int]int{}, map[int]bool{}
	forgets := m.forget > 0 && max(m.before, m.after) == modelForever
	for _, piece := range betweenFlushes(samples) {
		for _, s := range piece {
			if at, known := touched[s.k]; !known || forgets && s.t >= at+m.forget {
				kept[s.k], touched[s.k] = nil, s.t
			}
			for _, earlier := range kept[s.k] {
				our, their := s, earlier
				if s.topic == "other" {
					our, their = earlier, s
				}
				if s.k != 0 && our.topic != their.topic && our.v < their.v-4 && our.t-m.before <= their.t && their.t <= our.t+m.after {
					rows, answered[our.n] = append(rows, our.with(`,"o":`+their.String())), true
				}
			}
			kept[s.k], touched[s.k] = append(kept[s.k], s), max(touched[s.k], s.t)
		}
		for _, s := range piece {
			if m.optional && s.topic == "in" && !answered[s.n] {
				rows = append(rows, s.with(`,"o":null`))
			}
		}
	}
	return rows
}

func TestJoinAgreesWithAModel(t *testing.T) {
	overSeeds(t, 16, func(t *testing.T, dice *rand.Rand, seed uint64) {
		spans := []int{0, 1, 3, 40, modelForever}
		m := joinModel{before: spans[dice.IntN(5)], after: spans[dice.IntN(5)], forget: dice.IntN(3) * 4}
		m.optional = max(m.before, m.after) < modelForever && dice.IntN(3) > 0
		tr := trial{steps: m.step(), lateness: dice.IntN(8), forget: m.forget}
		samples := makeSamples(dice, 300, "in", "other", "")
		timely, late := partLate(samples, tr.lateness)
		r, calm := tr.run(t, seed, sampleInputs(samples)), tr.run(t, 0, sampleInputs(samples))
		linesAre(t, "out, sorted", slices.Sorted(slices.Values(r.Rows("out"))), slices.Sorted(slices.Values(m.rows(timely))))
		topicHolds(t, r, "out", calm.Rows("out")...)
		topicHolds(t, r, "job.late", late...)
	})
}

func TestAStepAfterAJoinGetsItsRowsInTimeOrder(t *testing.T) {
	overSeeds(t, 6, func(t *testing.T, dice *rand.Rand, seed uint64) {
		m := joinModel{before: 2, after: []int{0, 7, modelForever}[seed%3], forget: 6, optional: seed%3 < 2}
		samples := makeSamples(dice, 300, "in", "other")
		timely, _ := partLate(samples, 3)
		r := trial{steps: m.step() + "\nscan: {back: t < $prev.t}\nmap: back", lateness: 3, forget: m.forget}.run(t, seed, sampleInputs(samples))
		topicHolds(t, r, "out", slices.Repeat([]string{"false"}, len(m.rows(timely)))...)
	})
}

func TestOptionalJoinWaitsThroughTheLastInstant(t *testing.T) {
	r := trial{steps: "join: {topic: other, as: o, match: k == o.k, after: 10s, optional: true}"}.
		start(t, toIn(`{"t":0,"k":1}`, `{"t":0,"k":2}`, `{"t":99,"k":3}`), toOther(`{"t":10}`))
	topicHolds(t, r, "out")
	stateHolds(t, r, `"key":1,"events":1,"other_events":0`, `"key":2`)
	r.Publish(toOther(`{"t":10,"k":1}`, `{"t":11}`)...)
	r.Settle(false)
	topicHolds(t, r, "out", `{"t":0,"k":1,"o":{"t":10,"k":1}}`, `{"t":0,"k":2,"o":null}`)
	stateHolds(t, r)
}

func TestJoinEmitsAndKeepsNothingOfAnEventThatFails(t *testing.T) {
	r := trial{steps: "join: {topic: other, as: o, match: k == o.k && (o.t == 1 || v > 0), within: 1m}\nmap: '[t, o.t]'"}.run(t, 0,
		toOther(`{"t":1,"k":1}`, `{"t":2,"k":1}`, `{"t":5,"k":1}`), toIn(`{"t":3,"k":1,"v":"text"}`, `{"t":4,"k":1,"v":1}`))
	topicHolds(t, r, "out", "[4,1]", "[4,2]", "[4,5]")
	topicHolds(t, r, "job.failed", `{"t":3,"k":1,"v":"text"}`)
}

func TestForgettingLetsAWindowAfterAForeverJoinClose(t *testing.T) {
	r := trial{steps: "join: {topic: other, as: o, match: k == o.k, within: forever}\nwindow: {tumbling: 10s}\naggregate: {n: count()}\nmap: n", forget: 50}.
		start(t, toIn(`{"t":1,"k":1}`, `{"t":30,"k":2}`, `{"t":200}`), toOther(`{"t":2,"k":1}`, `{"t":40,"k":1}`, `{"t":89}`))
	topicHolds(t, r, "out")
	r.Publish(toOther(`{"t":90}`)...)
	r.Settle(false)
	topicHolds(t, r, "out", "2")
	stateHolds(t, r)
}

func TestATermOnTheOtherEventFailsOnlyAPairThatNeedsIt(t *testing.T) {
	r := trial{steps: "join: {topic: other, as: o, match: k == o.k && strict && o.v > 0, within: 1m}\nmap: '[t, o.t]'"}.run(t, 0,
		toOther(`{"t":1,"k":1,"v":"text"}`, `{"t":1,"k":2,"v":0}`, `{"t":2,"k":2,"v":1}`),
		toIn(`{"t":3,"k":1,"strict":false}`, `{"t":4,"k":1,"strict":true}`, `{"t":5,"k":2,"strict":true}`))
	topicHolds(t, r, "out", "[5,2]")
	topicHolds(t, r, "job.failed", `{"t":4,"k":1,"strict":true}`)
}
