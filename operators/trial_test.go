package operators_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/rig"
	"github.com/weir/weir/operators"
)

// trial is a pipeline "job" from the topic "in" to "out", beside the topics "other" and "table".
type trial struct {
	steps    string // the items of a YAML list, one a line
	lateness int    // in seconds, as are all times and spans in these tests
	forget   int
}

func (tr trial) file() string {
	forget := ""
	if tr.forget > 0 {
		forget = fmt.Sprintf("forget: %ds", tr.forget)
	}
	return fmt.Sprintf(`
topics:
  in: {time: t, lateness: %[1]ds}
  other: {time: t, lateness: %[1]ds}
  table: {key: k}
pipelines:
  job:
    from: in
    to: out
    %s
    steps:
      - %s
`, tr.lateness, forget, strings.ReplaceAll(tr.steps, "\n", "\n      - "))
}

func (tr trial) run(t *testing.T, seed uint64, inputs ...[]rig.Input) *rig.Rig {
	t.Helper()
	return rig.Run(t, operators.All(), tr.file(), slices.Concat(inputs...), seed)
}

// start publishes inputs and waits for them, with no flush at the end.
func (tr trial) start(t *testing.T, inputs ...[]rig.Input) *rig.Rig {
	t.Helper()
	r := rig.New(t, operators.All(), tr.file(), 0)
	if err := r.Start(nil); err != nil {
		t.Fatal(err)
	}
	r.Publish(slices.Concat(inputs...)...)
	r.Settle(false)
	return r
}

func toIn(bodies ...string) []rig.Input    { return rig.Events("in", bodies...) }
func toOther(bodies ...string) []rig.Input { return rig.Events("other", bodies...) }
func thenFlush() []rig.Input               { return []rig.Input{{}} }

func topicHolds(t *testing.T, r *rig.Rig, topic string, want ...string) {
	t.Helper()
	linesAre(t, topic, r.Rows(topic), want)
}

func stateHolds(t *testing.T, r *rig.Rig, want ...string) {
	t.Helper()
	var got []string
	err := r.State(t.Context(), "job", nil, func(row []byte) error {
		got = append(got, string(row))
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	if len(got) != len(want) {
		t.Fatalf("the state is %q, want %q", got, want)
	}
	for i := range got {
		if !strings.Contains(got[i], want[i]) {
			t.Errorf("the state has %s, want it to hold %s", got[i], want[i])
		}
	}
}

func linesAre(t *testing.T, what string, got, want []string) {
	t.Helper()
	if slices.Equal(got, want) {
		return
	}
	i := 0
	for i < min(len(got), len(want)) && got[i] == want[i] {
		i++
	}
	t.Fatalf("%s has %d rows, want %d; from row %d on:\n got %s\nwant %s", what, len(got), len(want), i, got[i:min(i+3, len(got))], want[i:min(i+3, len(want))])
}

// seedCount cuts a property's seeds to a quarter under -short.
func seedCount(seeds uint64) uint64 {
	if testing.Short() {
		return (seeds + 3) / 4
	}
	return seeds
}

// overSeeds runs a property, with dice and a seed for the rig that follow from the subtest's name.
func overSeeds(t *testing.T, seeds uint64, property func(t *testing.T, dice *rand.Rand, seed uint64)) {
	for seed := range seedCount(seeds) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) { property(t, rand.New(rand.NewPCG(seed, 2)), seed) })
	}
}

// sample is a made-up event or, with no topic, a flush. A k of 0 is null.
type sample struct {
	topic      string
	n, t, k, v int
}

func (s sample) key() string {
	if s.k == 0 {
		return "null"
	}
	return fmt.Sprint(s.k)
}

func (s sample) String() string { return s.with("") }

// with gives the body with more fields, as in `,"a":1`.
func (s sample) with(more string) string {
	return fmt.Sprintf(`{"n":%d,"t":%d,"k":%s,"v":%d%s}`, s.n, s.t, s.key(), s.v, more)
}

// makeSamples gives events with many ties, some disorder and the odd gap, from before 1970 to after.
// A topic of "" among topics adds a few flushes.
func makeSamples(dice *rand.Rand, count int, topics ...string) (samples []sample) {
	now, keys, disorder, pace := -40, 2+dice.IntN(4), 1+dice.IntN(10), 1+dice.IntN(6)
	for len(samples) < count {
		if dice.IntN(pace) == 0 {
			now++
		}
		if dice.IntN(60) == 0 {
			now += dice.IntN(40)
		}
		if topic := topics[dice.IntN(len(topics))]; topic != "" || dice.IntN(40) == 0 {
			samples = append(samples, sample{topic, len(samples), now - dice.IntN(disorder), dice.IntN(keys), dice.IntN(10)})
		}
	}
	return samples
}

func sampleInputs(samples []sample) (inputs []rig.Input) {
	for _, s := range samples {
		inputs = append(inputs, rig.Input{Topic: s.topic, Body: s.String()})
	}
	return inputs
}

// partLate takes out the events that lie more than margin before the newest of their topic so far.
func partLate(samples []sample, margin int) (timely []sample, late []string) {
	newest := map[string]int{}
	for _, s := range samples {
		if at, seen := newest[s.topic]; !seen || s.t > at {
			newest[s.topic] = s.t
		}
		if s.topic != "" && s.t < newest[s.topic]-margin {
			late = append(late, s.String())
		} else {
			timely = append(timely, s)
		}
	}
	return timely, late
}

// betweenFlushes cuts samples at each flush, and puts each piece in time order.
func betweenFlushes(samples []sample) [][]sample {
	pieces := [][]sample{nil}
	for _, s := range samples {
		if last := len(pieces) - 1; s.topic == "" {
			pieces = append(pieces, nil)
		} else {
			pieces[last] = append(pieces[last], s)
		}
	}
	for _, piece := range pieces {
		slices.SortStableFunc(piece, func(a, b sample) int { return cmp.Compare(a.t, b.t) })
	}
	return pieces
}
