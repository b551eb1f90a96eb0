package engine_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/rig"
	"github.com/weir/weir/operators"
)

var sums = sumFile("{in: {time: t, lateness: 0s}}", "in")

func edit(file, old, new string) string { return strings.Replace(file, old, new, 1) }

// started is a running rig that has taken the readings, and flushed nothing.
func started(t *testing.T, file string, readings ...reading) *rig.Rig {
	r := rig.New(t, operators.All(), file, 0)
	must(t, r.Start(nil))
	publish(r, readings...)
	r.Settle(false)
	return r
}

func publish(r *rig.Rig, readings ...reading) {
	for _, reading := range readings {
		r.Publish(rig.Input{Topic: "in", Body: reading.String()})
	}
}

func header(e event.Event, name string) string {
	for _, h := range e.Headers {
		if h.Name == name {
			return string(h.Value)
		}
	}
	return ""
}

func TestAnEditedFileKeepsStateThatFits(t *testing.T) {
	r := started(t, sums, reading{1, 0, 5})
	must(t, r.Load(r.Compile(edit(edit(sums, "[{group", "[{filter: v < 9}, {group"), "lateness: 0s", "lateness: 1s")), nil))
	publish(r, reading{2, 0, 9}, reading{3, 0, 1})
	r.Settle(true)
	same(t, "rows", r.Rows("out"), totals([]reading{{1, 0, 6}}))
}

func TestAnEditThatDoesNotFitIsRefusedAndTheOldFileRunsOn(t *testing.T) {
	for change, named := range map[[2]string]string{
		{"10s", "20s"}:                        "20s",
		{"sum(v)", "max(v)"}:                  "max(v)",
		{"group: k", "group: v"}:              "step 3 (aggregate)",
		{"time: t", "time: v"}:                "the time of topic in",
		{"time: t", "time: t, partitions: 2"}: "has 1 partitions and cannot change to 2",
		{sumSteps, "[{filter: v > 0}]"}:       "is gone",
		{"0s}}\npipelines: {job: {from: in", "0s}, b: {}}\npipelines: {job: {from: [in, b]"}: "now reads topic b",
	} {
		r := started(t, sums, reading{1, 0, 5})
		err := r.Load(r.Compile(edit(sums, change[0], change[1])), nil)
		if !errors.As(err, new(*engine.Misfit)) || !strings.Contains(err.Error(), named) {
			t.Fatalf("%q gave %v, want a misfit that names %q", change, err, named)
		}
		r.Settle(true)
		same(t, "rows", r.Rows("out"), totals([]reading{{1, 0, 5}}))
	}
}

func TestResetStartsAgainFromTheOldestEvent(t *testing.T) {
	r := started(t, sums, reading{1, 0, 5}, reading{2, 0, 3})
	r.Settle(true)
	r.Plan = r.Compile(edit(sums, "sum(v)", "max(v)"))
	must(t, r.Load(r.Plan, []string{"job"}))
	r.Settle(true)
	same(t, "rows", r.Rows("out"), append(totals([]reading{{1, 0, 8}}), totals([]reading{{1, 0, 5}})...))
	same(t, "differences", differences(t, r, edit(sums, "sum(v)", "max(v)")), nil)
}

func TestApplyTakesOverWhileEventsKeepComing(t *testing.T) {
	forSeeds(t, 30, func(t *testing.T, seed uint64, dice *rand.Rand) {
		doubled := edit(sums, "sum(v)", "sum(2 * v)")
		r := rig.New(t, operators.All(), sums, seed)
		must(t, r.Start(nil))
		var readings, twice []reading
		for i := range 200 {
			v := 1 + dice.IntN(9)
			readings, twice = append(readings, reading{i, i % 3, v}), append(twice, reading{i, i % 3, 2 * v})
		}
		publish(r, readings[:50]...)
		r.Settle(false)
		applied := make(chan error)
		next := r.Compile(doubled)
		go func() {
			_, err := r.Replay(t.Context(), next, engine.Replay{Pipeline: "job", Apply: true})
			applied <- err
		}()
		publish(r, readings[50:150]...)
		must(t, <-applied)
		publish(r, readings[150:]...)
		r.Plan = next
		r.Restart()
		r.Settle(true)

		// Each window has one row: by the old definition up to some point, and by the new from there on.
		got, before, after := r.Rows("out"), totals(readings), totals(twice)
		turn := 0
		for turn < len(got) && got[turn] == before[turn] {
			turn++
		}
		if turn < 12 || turn > 45 {
			t.Fatalf("the new definition took over at row %d", turn)
		}
		same(t, "rows", got, append(before[:turn], after[turn:]...))
	})
}

func TestAnInterruptedApplyLeavesTheOldPipeline(t *testing.T) {
	r := started(t, sums, reading{1, 0, 5})
	ctx, interrupt := context.WithCancel(t.Context())
	replay := engine.Replay{Pipeline: "job", Apply: true, Progress: func(int64, int64) { interrupt() }}
	if _, err := r.Replay(ctx, r.Compile(edit(sums, "sum(v)", "sum(2 * v)")), replay); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	r.Restart()
	r.Settle(true)
	same(t, "rows", r.Rows("out"), totals([]reading{{1, 0, 5}}))
}

func TestMissingHistoryIsNamedAndApplyNeedsForce(t *testing.T) {
	r := started(t, sums, reading{1, 0, 5}, reading{2, 0, 3})
	must(t, r.Log.Trim(log.Position{Topic: "in", Offset: 1}))
	var missing []string
	replay := engine.Replay{Pipeline: "job", Apply: true, Missing: func(what string) { missing = append(missing, what) }}
	if _, err := r.Replay(t.Context(), r.Plan, replay); err == nil || !strings.Contains(err.Error(), "--force") {
		t.Fatalf("got %v", err)
	}
	same(t, "missing", missing, []string{"1 events of in, partition 0, have expired; what is left starts at offset 1"})
	replay.Force = true
	r.Replayed(r.Plan, replay)
	r.Settle(true)
	same(t, "rows", r.Rows("out"), totals([]reading{{2, 0, 3}}))
}

func TestEventsThatExpireUnreadAreCounted(t *testing.T) {
	r := started(t, sums, reading{1, 0, 5})
	must(t, r.Stop())
	publish(r, reading{2, 0, 1}, reading{3, 0, 1}, reading{4, 0, 2})
	must(t, r.Log.Trim(log.Position{Topic: "in", Offset: 3}))
	r.Restart()
	r.Settle(true)
	parts, err := r.Status()
	must(t, err)
	if got := parts[0]; got.Total.Read != 2 || got.Total.Expired != 2 || got.Session.Read != 1 || got.Lag != 0 {
		t.Fatalf("got %+v", got)
	}
}

func TestReplayPicksRowsByTimeAndStoresThem(t *testing.T) {
	readings := []reading{{1, 0, 1}, {11, 0, 2}, {12, 0, 3}, {21, 0, 4}, {31, 0, 5}}
	r := started(t, sums, readings...)
	replay := engine.Replay{Pipeline: "job", From: new(event.Time(12e9)), Until: new(event.Time(30e9))}
	same(t, "rows", r.Replayed(r.Plan, replay), totals(readings[1:4]))
	replay.To = "copy"
	r.Replayed(r.Plan, replay)
	same(t, "stored", r.Rows("copy"), totals(readings[1:4]))
}

func TestANewPipelineWithStartLatestReplaysFromWhereItStarted(t *testing.T) {
	r := rig.New(t, operators.All(), edit(sums, "from: in", "start: latest, from: in"), 0)
	publish(r, reading{1, 0, 5})
	must(t, r.Start(nil))
	publish(r, reading{2, 0, 3})
	r.Settle(true)
	same(t, "rows", r.Rows("out"), totals([]reading{{2, 0, 3}}))
	r.CheckReplays()
}

func differences(t *testing.T, r *rig.Rig, file string) (lines []string) {
	total := func(body []byte) string {
		row, _ := event.Parse(body)
		return row.Member("total").String()
	}
	_, err := r.Diff(t.Context(), r.Compile(file), engine.Replay{Pipeline: "job"}, func(d engine.Difference) error {
		lines = append(lines, fmt.Sprintf("%d k=%s %s>%s", d.Time.UTC().Unix(), d.Key, total(d.Live), total(d.Replayed)))
		return nil
	})
	must(t, err)
	return lines
}

func TestDiffPairsRowsByGroupAndWindow(t *testing.T) {
	forSeeds(t, 8, func(t *testing.T, seed uint64, _ *rand.Rand) {
		file := edit(sums, "[{group", "[{filter: v != 7}, {group")
		inputs := rig.Events("in", reading{1, 0, 1}.String(), reading{2, 0, 9}.String(), reading{3, 1, 2}.String(),
			reading{11, 0, 9}.String(), reading{12, 1, 7}.String())
		r := rig.Run(t, operators.All(), file, inputs, seed)
		same(t, "the same file", differences(t, r, file), nil)
		same(t, "another", differences(t, r, edit(file, "7", "9")), []string{"9 k=0 10>1", "19 k=0 9>null", "19 k=1 null>7"})
	})
}

func TestRedriveFeedsFailedEventsBackOnceAndToNoOtherReader(t *testing.T) {
	file := `
topics: {in: {time: t}}
pipelines:
  job: {from: in, steps: [{set: {a: 1}}, {set: {b: v + 1}}], to: out}
  other: {from: in, to: copy}
`
	r := rig.Run(t, operators.All(), file, rig.Events("in", `{"t":1,"v":"2"}`, `{"t":2,"v":5}`), 0)
	failed := r.Events("job.failed")[0]
	same(t, "failed", []string{string(failed.Body), header(failed, "weir-step"), header(failed, "weir-origin")}, []string{`{"t":1,"v":"2"}`, "2 (set)", "in/0/0"})

	r.Plan = r.Compile(edit(file, "v + 1", "int(v) + 1"))
	r.Restart()
	for _, want := range []int64{1, 0} {
		if count, err := r.Redrive(t.Context(), "job"); err != nil || count != want {
			t.Fatalf("redrove %d, %v; want %d", count, err, want)
		}
	}
	r.Settle(true)
	first, second := `{"t":1,"v":"2","a":1,"b":3}`, `{"t":2,"v":5,"a":1,"b":6}`
	same(t, "rows", r.Rows("out"), []string{second, first})
	same(t, "the other reader", r.Rows("copy"), []string{`{"t":1,"v":"2"}`, `{"t":2,"v":5}`})
	same(t, "a replay of the mended file", r.Replayed(r.Plan, engine.Replay{Pipeline: "job"}), []string{first, second})
}

func TestARowThatFailsAfterStateGoesBackInAtItsStep(t *testing.T) {
	file := edit(sums, "sum(v)}}]", `sum(v)}}, {filter: total > "x"}]`)
	r := rig.Run(t, operators.All(), file, rig.Events("in", reading{1, 0, 5}.String()), 0)
	same(t, "failed", r.Rows("job.failed"), totals([]reading{{1, 0, 5}}))
	r.Plan = r.Compile(edit(file, `"x"`, "0"))
	r.Restart()
	_, err := r.Redrive(t.Context(), "job")
	must(t, err)
	r.Settle(true)
	same(t, "rows", r.Rows("out"), totals([]reading{{1, 0, 5}}))
}

func TestAStepThatPanicsFailsOnlyThatEvent(t *testing.T) {
	fragile := flow.NewStep(flow.Spec{Name: "fragile"}, func(word string, _ flow.Builder) flow.Stage {
		return flow.Stage{Open: func(env flow.Env) flow.Operator {
			return flow.OperatorFunc(func(row *event.Row) error {
				if string(row.Body()) == word {
					panic("ouch")
				}
				env.Emit(row)
				return nil
			})
		}}
	})
	r := rig.Run(t, []flow.Part{fragile}, "topics: {in: {}}\npipelines: {job: {from: in, steps: [fragile: b], to: out}}", rig.Events("in", "a", "b", "c"), 0)
	same(t, "rows", r.Rows("out"), []string{"a", "c"})
	same(t, "reason", []string{header(r.Events("job.failed")[0], "weir-reason")}, []string{"panic: ouch"})
}

func TestALateEventsReasonNamesTheEventThatSetTheClock(t *testing.T) {
	r := started(t, sums, reading{1, 0, 1}, reading{15, 0, 1}, reading{3, 0, 1})
	if reason := header(r.Events("job.late")[0], "weir-reason"); !strings.Contains(reason, "event in/0/1, dated "+stamp(15)) {
		t.Fatal(reason)
	}
}

func TestARowOverMaxSizeFailsItsEvent(t *testing.T) {
	file := "topics: {in: {}, out: {max_size: 1KB}}\npipelines:\n  job:\n    from: in\n    steps:\n      - set:\n          s: repeat('x', n)\n    to: [all, out]"
	r := rig.Run(t, operators.All(), file, rig.Events("in", `{"n":2000}`, `{"n":1}`), 0)
	same(t, "rows", r.Rows("all"), []string{`{"n":1,"s":"x"}`})
	same(t, "failed", r.Rows("job.failed"), []string{`{"n":2000}`})
}
