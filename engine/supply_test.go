package engine_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/rig"
	"github.com/weir/weir/internal/status"
	"github.com/weir/weir/operators"
)

// script is a source that gives its inputs one after another, a few events to a commit.
type script struct {
	inputs  [][]reading
	endless bool
	piped   bool
	// gate, if set, is read before the event with the number gateAt, and before a finite source ends.
	gate   chan struct{}
	gateAt int
}

func (s *script) Finite() bool { return !s.endless }
func (s *script) Merges() bool { return true }
func (s *script) Piped() bool  { return s.piped }

func (s *script) Run(ctx context.Context, feed flow.Feed) error {
	inputs := flow.InputsOf(feed)
	for i := range s.inputs {
		inputs.Behind(strconv.Itoa(i), true)
	}
	done, _ := strconv.Atoi(string(feed.Cursor()))
	n := 0
	for i, readings := range s.inputs {
		inputs.From(strconv.Itoa(i))
		for _, r := range readings {
			if n++; n > done {
				feed.Add(event.Event{Body: []byte(r.String())})
			}
			if n > done && (n%7 == 0 || n == s.gateAt) {
				if err := feed.Commit([]byte(strconv.Itoa(n))); err != nil {
					return err
				}
			}
			if n == s.gateAt {
				select {
				case <-s.gate:
				case <-ctx.Done():
				}
			}
			if ctx.Err() != nil {
				return ctx.Err()
			}
		}
		inputs.Behind(strconv.Itoa(i), false)
	}
	if err := feed.Commit([]byte(strconv.Itoa(n))); err != nil || !s.endless {
		return err
	}
	<-ctx.Done()
	return ctx.Err()
}

func (s *script) parts() []flow.Part {
	return append(operators.All(), flow.NewSource(flow.Spec{Name: "script"}, func(struct{}, flow.Checker) flow.Source { return s }))
}

// scriptedFiles reach the steps directly, by a topic that follows its writer, and by one with a time of its own.
func scriptedFiles(steps string) map[string]string {
	const source = "sources: {input: {script: {}, to: first}}\n"
	job := "  job: {from: in, to: out, steps: " + steps + "}\n"
	return map[string]string{
		"direct":   strings.Replace(source, "first", "in", 1) + "topics: {in: {time: t, partitions: 3, key: k}}\npipelines:\n" + job,
		"followed": source + "topics: {first: {time: t, partitions: 2}}\npipelines:\n  copy: {from: first, to: in}\n" + job,
		"parsed":   source + "topics: {in: {time: t, partitions: 2}}\npipelines:\n  copy: {from: first, to: in}\n" + job,
	}
}

// asADatabase gives the rows of the readings in time order.
func asADatabase(t *testing.T, steps string, inputs ...[]reading) []string {
	readings := slices.SortedFunc(slices.Values(slices.Concat(inputs...)), func(a, b reading) int { return a.t - b.t })
	return sorted(rig.Run(t, operators.All(), outageFile(steps, false), inputsOf(readings), 0).Rows("out"))
}

func shuffled(dice *rand.Rand, count int) []reading {
	readings := inOrder(dice, 100, 100+count, 4)
	for range count / 4 {
		i, j := dice.IntN(count), dice.IntN(count)
		readings[i], readings[j] = readings[j], readings[i]
	}
	return readings
}

func TestNoEventOfAFiniteSourceIsLate(t *testing.T) {
	for name, steps := range timedSteps {
		if name == "dedupe" {
			continue // it goes by arrival
		}
		t.Run(name, func(t *testing.T) {
			forSeeds(t, 6, func(t *testing.T, seed uint64, dice *rand.Rand) {
				source := &script{inputs: [][]reading{shuffled(dice, 200)}, piped: seed > 2}
				r := rig.New(t, source.parts(), scriptedFiles(steps)[[]string{"direct", "followed", "parsed"}[seed%3]], seed)
				must(t, r.Start(nil))
				for range dice.IntN(3) {
					r.Restart()
				}
				r.Settle(true)
				must(t, r.Stop())
				same(t, "late", r.Rows("job.late"), nil)
				same(t, "rows", sorted(r.Rows("out")), asADatabase(t, steps, source.inputs...))
				r.CheckReplays()
			})
		})
	}
}

func TestASourceThatIsStoppedHalfwayClosesNoWindow(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 1))
	source := &script{inputs: [][]reading{inOrder(dice, 200, 300, 4), inOrder(dice, 100, 200, 4)}, piped: true, gateAt: 100}
	r := rig.New(t, source.parts(), scriptedFiles(sumSteps)["direct"], 0)
	must(t, r.Start(nil))
	eventually(t, func() bool { return readBy(t, r, "job") == 100 })
	must(t, r.Stop())
	source.gateAt = 0
	r.Restart()
	r.Settle(true)
	same(t, "rows", sorted(r.Rows("out")), asADatabase(t, sumSteps, source.inputs...))
}

func TestAPipelineThatLetsItsSourceFinishFirstIsWaiting(t *testing.T) {
	source := &script{inputs: [][]reading{inOrder(rand.New(rand.NewPCG(1, 1)), 100, 200, 4)}, gateAt: 50}
	r := rig.New(t, source.parts(), scriptedFiles(sumSteps)["direct"], 0)
	must(t, r.Start(nil))
	eventually(t, func() bool {
		parts, err := r.Status()
		return err == nil && parts[1].Lag == 50 && parts[1].Activity == status.Waiting
	})
}

func TestTheWindowsOfAFiniteSourceCloseAtItsEndWithNoFlush(t *testing.T) {
	source := &script{inputs: [][]reading{shuffled(rand.New(rand.NewPCG(1, 1)), 106)}}
	for name, file := range scriptedFiles(sumSteps) {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t, source.parts(), strings.NewReplacer("partitions: 3", "partitions: 1", "partitions: 2", "partitions: 1").Replace(file), 0)
			must(t, r.Start(nil))
			closed := totals(slices.DeleteFunc(slices.Clone(source.inputs[0]), func(r reading) bool { return r.t >= 200 }))
			eventually(t, func() bool { return slices.Equal(r.Rows("out"), closed) })
		})
	}
}

func TestAStatedLatenessKeepsItsMeaningAndAReplayWithoutItMakesNothingLate(t *testing.T) {
	source := &script{inputs: [][]reading{shuffled(rand.New(rand.NewPCG(1, 1)), 200)}}
	file := scriptedFiles(sumSteps)["direct"]
	r := rig.New(t, source.parts(), strings.Replace(file, "time: t,", "time: t, lateness: 5s,", 1), 0)
	must(t, r.Start(nil))
	r.Settle(true)
	if len(r.Rows("job.late")) == 0 {
		t.Error("nothing was late")
	}
	same(t, "the replay", sorted(r.Replayed(r.Compile(file), engine.Replay{Pipeline: "job"})), asADatabase(t, sumSteps, source.inputs...))
}

func TestAReplayWithAnotherTimeLooksAheadByThatTime(t *testing.T) {
	source := &script{inputs: [][]reading{inOrder(rand.New(rand.NewPCG(1, 1)), 100, 300, 4)}}
	file := scriptedFiles(sumSteps)["direct"]
	r := rig.New(t, source.parts(), file, 0)
	must(t, r.Start(nil))
	r.Settle(true)
	backwards := slices.Clone(source.inputs[0])
	for i := range backwards {
		backwards[i].t = 1000 - backwards[i].t
	}
	replayed := r.Replayed(r.Compile(strings.Replace(file, "time: t,", "time: 1000 - t,", 1)), engine.Replay{Pipeline: "job"})
	same(t, "the replay", replayed, totals(backwards))
}

// partitions deals readings in time order among three inputs.
func partitions(dice *rand.Rand) [][]reading {
	inputs := make([][]reading, 3)
	for i, r := range inOrder(dice, 100, 400, 4) {
		inputs[i%3] = append(inputs[i%3], r)
	}
	return inputs
}

func TestTheClockWaitsForTheSlowestInputWithABacklog(t *testing.T) {
	for name, file := range scriptedFiles(sumSteps) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source := &script{inputs: partitions(rand.New(rand.NewPCG(1, 1))), endless: true, gate: make(chan struct{}), gateAt: 250}
			r := rig.New(t, source.parts(), strings.Replace(file, ", key: k", "", 1), 0) // so that no partition is silent
			must(t, r.Start(nil))
			all := totals(slices.Concat(source.inputs...))
			closedBy := func(end int) func() bool {
				return func() bool { return strings.Contains(strings.Join(r.Rows("out"), ""), `"window_end":"`+stamp(end)) }
			}
			eventually(t, func() bool { return readBy(t, r, "job") == 250 })
			if name != "parsed" { // whose times the source cannot read
				eventually(t, closedBy(240))
			}
			close(source.gate)
			eventually(t, closedBy(370))
			r.Settle(true)
			must(t, r.Stop())
			same(t, "rows", r.Rows("out"), all)
			r.CheckReplays()
		})
	}
}

func TestOnKafkaClocksWaitForSources(t *testing.T) {
	for _, kind := range []string{"finite", "merged"} {
		for name, file := range scriptedFiles(sumSteps) {
			t.Run(kind+" "+name, func(t *testing.T) {
				source := &script{inputs: partitions(rand.New(rand.NewPCG(1, 1))), endless: kind == "merged"}
				f := newFleet(t)
				f.parts = source.parts()
				p := f.start(file)
				f.awaitRows("out", 80) // with no flush
				f.must(p.Drain(t.Context(), true))
				f.expect("out", totals(slices.Concat(source.inputs...))...)
				if found := f.differences(p, "job"); found != nil {
					t.Errorf("the replay differs from the live run: %s", found[0].Replayed)
				}
			})
		}
	}
}

func readBy(t *testing.T, r *rig.Rig, pipeline string) int64 {
	parts, err := r.Status()
	must(t, err)
	for _, part := range parts {
		if part.Name == pipeline {
			return part.Total.Read
		}
	}
	return 0
}

func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it never happened")
		}
	}
}
