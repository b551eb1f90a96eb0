package operators_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/engine/event"
)

// detectModel tries each event on a plain list of its group's candidates, oldest first.
type detectModel struct {
	within, forget int // 0 for none
	stages         []modelStage
}

type modelStage struct {
	low, high      int  // v must lie in [low, high]
	rises          bool // and above that of the candidate's first event
	times, within  int  // 0 for none
	strict, absent bool
}

type modelMatch struct {
	at, k int
	row   string
}

func randomPattern(dice *rand.Rand) detectModel {
	m := detectModel{within: []int{0, 6, 25, 90}[dice.IntN(4)], forget: []int{0, 0, 5}[dice.IntN(3)]}
	count := 1 + dice.IntN(3)
	for i := range count {
		s := modelStage{low: dice.IntN(9), rises: i > 0 && dice.IntN(3) == 0, times: dice.IntN(4), strict: dice.IntN(5) == 0}
		s.high = s.low + dice.IntN(7)
		if i == 0 {
			s.low /= 3
		}
		if m.within == 0 || dice.IntN(2) == 0 {
			s.within = 2 + dice.IntN(15)
		}
		if s.absent = i > 0 && i == count-1 && dice.IntN(2) == 0; s.absent {
			s.times = 0
		}
		m.stages = append(m.stages, s)
	}
	return m
}

func (m detectModel) step() string {
	optional := func(key string, n int, unit string) string {
		if n == 0 {
			return ""
		}
		return fmt.Sprintf(", %s: %d%s", key, n, unit)
	}
	var stages []string
	for i, s := range m.stages {
		when := fmt.Sprintf("v >= %d && v <= %d", s.low, s.high)
		if s.rises {
			when += []string{" && v > s0.v", " && v > s0[0].v"}[min(m.stages[0].times, 1)]
		}
		stages = append(stages, fmt.Sprintf("{name: s%d, when: '%s', strict: %v, absent: %v%s%s}",
			i, when, s.strict, s.absent, optional("times", s.times, ""), optional("within", s.within, "s")))
	}
	return fmt.Sprintf("group: k\ndetect: {pattern: [%s]%s}", strings.Join(stages, ", "), optional("within", m.within, "s"))
}

// awaits gives the stage that a candidate waits for, nil if it is complete, and until when.
func (m detectModel) awaits(c []sample) (stage *modelStage, deadline int) {
	taken, since := 0, c[0].t
	for _, s := range m.stages {
		if taken += max(s.times, 1); taken > len(c) {
			return &s, min(c[0].t+cmp.Or(m.within, modelForever), since+cmp.Or(s.within, modelForever))
		}
		since = c[taken-1].t
	}
	return nil, 0
}

func (s modelStage) fits(e, first sample) bool {
	return s.low <= e.v && e.v <= s.high && (!s.rises || e.v > first.v)
}

func (m detectModel) match(c []sample, at int) modelMatch {
	k, row := c[0].k, `{"k":`+c[0].key()
	for i, s := range m.stages {
		switch {
		case s.absent:
		case s.times == 0:
			row, c = row+fmt.Sprintf(`,"s%d":%s`, i, c[0]), c[1:]
		default:
			row, c = row+fmt.Sprintf(`,"s%d":%s`, i, strings.ReplaceAll(fmt.Sprint(c[:s.times]), " ", ",")), c[s.times:]
		}
	}
	return modelMatch{at, k, row + "}"}
}

func (m detectModel) matches(samples []sample) (matches []modelMatch) {
	groups, touched := map[int][][]sample{}, map[int]int{}
	passTime := func(now int) {
		var due []modelMatch
		for k, candidates := range groups {
			first := modelMatch{at: now}
			if m.forget > 0 {
				first.at = min(now, touched[k]+m.forget)
			}
			for _, c := range candidates {
				if stage, deadline := m.awaits(c); stage.absent && deadline < first.at {
					first = m.match(c, deadline)
				}
			}
			if first.row != "" {
				due = append(due, first)
			}
			if first.row != "" || m.forget > 0 && now >= touched[k]+m.forget {
				delete(groups, k)
			}
		}
		slices.SortFunc(due, func(a, b modelMatch) int { return cmp.Or(a.at-b.at, a.k-b.k) })
		matches = append(matches, due...)
	}
	for _, e := range samples {
		passTime(e.t)
		var next [][]sample
		for _, c := range groups[e.k] {
			switch stage, deadline := m.awaits(c); {
			case e.t > deadline:
			case !stage.fits(e, c[0]) && !stage.strict:
				next = append(next, c)
			case stage.fits(e, c[0]) && !stage.absent:
				next = append(next, append(c, e))
			}
		}
		if m.stages[0].fits(e, e) {
			next = append(next, []sample{e})
		}
		for _, c := range next {
			if stage, _ := m.awaits(c); stage == nil {
				matches, next = append(matches, m.match(c, e.t)), nil
				break
			}
		}
		groups[e.k], touched[e.k] = next, e.t
	}
	passTime(modelForever)
	return matches
}

func TestDetectAgreesWithAModel(t *testing.T) {
	overSeeds(t, 40, func(t *testing.T, dice *rand.Rand, seed uint64) {
		m := randomPattern(dice)
		tr := trial{steps: m.step(), lateness: dice.IntN(8), forget: m.forget}
		t.Log(tr)
		samples := makeSamples(dice, 400, "in")
		timely, late := partLate(samples, tr.lateness)
		var got, want []string
		for _, match := range m.matches(betweenFlushes(timely)[0]) {
			want = append(want, fmt.Sprint(event.Time(match.at*1e9), " ", match.row))
		}
		r := tr.run(t, seed, sampleInputs(samples))
		for _, e := range r.Events("out") {
			got = append(got, fmt.Sprint(e.Time, " ", string(e.Body)))
		}
		linesAre(t, "out", got, want)
		topicHolds(t, r, "job.late", late...)
	})
}

func TestAbsenceCompletesOnlyOnceTheClockIsPastItsDeadline(t *testing.T) {
	r := trial{steps: "group: k\ndetect: {pattern: [{name: a, when: ask}, {when: answer, absent: true, within: 10s}]}"}.
		start(t, toIn(`{"t":0,"k":1,"ask":true}`, `{"t":0,"k":2,"ask":true}`, `{"t":10}`))
	topicHolds(t, r, "out")
	stateHolds(t, r, `"k":1,"a":{"t":0,"k":1,"ask":true},"$candidates":1`, `"k":2`)
	r.Publish(toIn(`{"t":10,"k":1,"answer":true}`, `{"t":11}`)...)
	r.Settle(false)
	topicHolds(t, r, "out", `{"k":2,"a":{"t":0,"k":2,"ask":true}}`)
	stateHolds(t, r)
}

func TestCandidatesOutliveAFlushAndPassOverEarlierEvents(t *testing.T) {
	r := trial{steps: "detect: {within: 1m, pattern: [{name: a, when: v == 1}, {name: b, when: v == 2, strict: true}]}\nmap: '[a.t, b.t]'", lateness: 30}.
		run(t, 0, toIn(`{"t":20,"v":1}`), thenFlush(), toIn(`{"t":15,"v":2}`, `{"t":16,"v":3}`, `{"t":25,"v":2}`))
	topicHolds(t, r, "out", "[20,25]")
}

func TestAnEventThatFailsInOneStageMovesNoCandidate(t *testing.T) {
	r := trial{steps: "detect: {within: 1m, pattern: [{name: a, when: start}, {name: b, when: v > a.limit}]}\nmap: '[a.t, b.t]'"}.
		run(t, 0, toIn(`{"t":1,"start":true,"limit":5}`, `{"t":2,"start":true,"limit":0,"v":"text"}`, `{"t":3,"v":1}`, `{"t":4,"v":6}`))
	topicHolds(t, r, "out", "[1,4]")
	topicHolds(t, r, "job.failed", `{"t":2,"start":true,"limit":0,"v":"text"}`)
}

func TestDetectRefusesCandidatesBeyondItsLimitAndStillCompletes(t *testing.T) {
	r := trial{steps: "detect: {within: 1m, pattern: [{name: a}, {name: b, when: end}]}"}.start(t,
		toIn(`{"t":0}`), slices.Repeat(toIn(`{"t":1}`), 99_999), toIn(`{"t":2}`, `{"t":61}`, `{"t":61,"end":true}`), thenFlush())
	topicHolds(t, r, "job.failed", `{"t":2}`)
	topicHolds(t, r, "out", `{"a":{"t":1},"b":{"t":61,"end":true}}`)
}
