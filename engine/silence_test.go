package engine_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/internal/log/logtest"
	"github.com/weir/weir/internal/rig"
	"github.com/weir/weir/operators"
)

// quiet is a rig whose wall clock moves when the test says so.
type quiet struct {
	*rig.Rig
	t    *testing.T
	wall atomic.Int64
}

func newQuiet(t *testing.T, file string, seed uint64) *quiet {
	q := &quiet{Rig: rig.New(t, operators.All(), file, seed), t: t}
	q.UseVirtualClock(func() time.Time { return time.Unix(0, q.wall.Load()) })
	must(t, q.Start(nil))
	return q
}

func (q *quiet) wait(d time.Duration) {
	must(q.t, q.Tick(q.t.Context()))
	q.wall.Add(int64(d))
	must(q.t, q.Tick(q.t.Context()))
}

func (q *quiet) downFor(d time.Duration) {
	must(q.t, q.Stop())
	q.wall.Add(int64(d))
	must(q.t, q.Start(nil))
}

func (q *quiet) send(topic string, readings ...reading) {
	for _, r := range readings {
		q.Publish(rig.Input{Topic: topic, Body: r.String()})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAJumpOfTheWallClockIsNoSilence(t *testing.T) {
	wall := logtest.NewWallClock()
	r := rig.New(t, operators.All(), `
topics:
  a: {partitions: 1, lateness: 0s, idle: 5s}
pipelines:
  counts: {from: a, steps: [{window: {tumbling: 1h}}, {aggregate: {n: count()}}], to: counts}
`, 1)
	wall.Pass(time.Until(time.Now().Truncate(time.Hour).Add(61 * time.Minute)))
	r.UseVirtualClock(wall.Now)
	must(t, r.Start(nil))
	r.Publish(rig.Input{Topic: "a", Body: "{}"})
	for _, step := range []struct {
		jump, pass time.Duration
		rows       int
	}{{0, time.Minute, 0}, {9000 * time.Hour, time.Minute, 0}, {-18000 * time.Hour, time.Minute, 0}, {0, time.Hour, 1}} {
		must(t, r.Tick(t.Context()))
		wall.Jump(step.jump)
		wall.Pass(step.pass)
		must(t, r.Tick(t.Context()))
		if r.Settle(false); len(r.Events("counts")) != step.rows {
			t.Fatalf("after %+v there are %d rows", step, len(r.Events("counts")))
		}
	}
}

func TestALiveRunWithSilencesEqualsItsReplay(t *testing.T) {
	late := 0
	forSeeds(t, 40, func(t *testing.T, seed uint64, dice *rand.Rand) {
		q := newQuiet(t, `
topics:
  a: {time: t, partitions: 3, key: k, lateness: 2s, idle: 5s}
  b: {time: t, partitions: 2, lateness: 0s, idle: 9s}
pipelines:
  sums: {from: [a, b], steps: `+sumSteps+`, to: sums}
  again: {from: sums, steps: [{window: {hopping: 40s, every: 20s}}, {aggregate: {n: count()}}], to: again}
  early: {from: a, steps: [{window: {tumbling: 20s, early: 5s, fill: 2}}, {aggregate: {n: count()}}], to: early}
  visits: {from: b, steps: [{group: k}, {window: {session: 4s}}, {aggregate: {seen: collect(v)}}], to: visits}
  ordered: {from: a, steps: [{group: k}, {scan: {total: "($state.total ?? 0) + v"}}], to: ordered}
  pairs: {from: a, steps: [{join: {topic: b, as: o, match: k == o.k, within: 3s, optional: true}}], to: pairs}
`, seed)
		readings, _ := disorderly(dice, 120)
		for _, r := range readings {
			q.send([]string{"a", "a", "b"}[dice.IntN(3)], r)
			switch dice.IntN(30) {
			case 0, 1, 2, 3:
				q.wait(time.Duration(dice.IntN(12_000)) * time.Millisecond)
			case 4:
				q.downFor(time.Minute)
			case 5:
				q.Settle(true)
			}
		}
		q.wait(time.Minute)
		q.Settle(false)
		must(t, q.Stop())
		q.CheckReplays()
		for _, e := range q.Events("sums.late") {
			if strings.Contains(fmt.Sprintf("%s", e.Headers), "silen") {
				late++
			}
		}
	})
	if late == 0 {
		t.Fatal("silence made no event late, so the test shows nothing")
	}
}

func sumFile(topics, from string) string {
	return fmt.Sprintf("topics: %s\npipelines: {job: {from: %s, steps: %s, to: out}}", topics, from, sumSteps)
}

func TestASilentPartitionFollowsItsTopicAfterASecond(t *testing.T) {
	q := newQuiet(t, sumFile("{in: {time: t, lateness: 0s, partitions: 8, key: k}}", "in"), 0)
	q.send("in", reading{1, 0, 5}, reading{12, 0, 1})
	q.wait(900 * time.Millisecond)
	same(t, "within the second", q.Rows("out"), nil)
	q.wait(200 * time.Millisecond)
	same(t, "after it", q.Rows("out"), totals([]reading{{1, 0, 5}}))
}

func TestIdleNeverWaitsForEveryPartition(t *testing.T) {
	q := newQuiet(t, sumFile("{in: {time: t, lateness: 0s, partitions: 8, key: k, idle: never}}", "in"), 0)
	q.send("in", reading{1, 0, 5}, reading{12, 0, 1})
	q.wait(time.Hour)
	same(t, "rows", q.Rows("out"), nil)
	parts, err := q.Status()
	must(t, err)
	if hold := parts[0].Hold; hold == nil || hold.Topic != "in" || !strings.Contains(hold.Advice, "idle: never") {
		t.Fatalf("held by %+v", hold)
	}
}

func TestAnIdleTopicFollowsTheOtherInputs(t *testing.T) {
	q := newQuiet(t, sumFile("{a: {time: t, lateness: 0s, idle: 1h}, b: {time: t, idle: 20s}}", "[a, b]"), 0)
	q.send("a", reading{1, 0, 5}, reading{12, 0, 1})
	q.wait(19 * time.Second)
	same(t, "before idle", q.Rows("out"), nil)
	q.wait(time.Second)
	same(t, "after idle", q.Rows("out"), totals([]reading{{1, 0, 5}}))
	q.send("a", reading{20, 0, 1})
	q.Settle(false)
	same(t, "with the other input", q.Rows("out"), totals([]reading{{1, 0, 5}, {12, 0, 1}}))
}

func TestTimeGoesOnInSilenceButNotWhileDown(t *testing.T) {
	q := newQuiet(t, sumFile("{in: {time: t, lateness: 0s, idle: 2s}}", "in"), 0)
	q.send("in", reading{1, 0, 5})
	q.wait(4 * time.Second)
	q.downFor(time.Hour)
	q.wait(4 * time.Second)
	same(t, "after eight seconds of running", q.Rows("out"), nil)
	q.wait(time.Second)
	same(t, "after nine", q.Rows("out"), totals([]reading{{1, 0, 5}}))
}

func TestAFlushLeavesTheClockAndAWindowOpensAgain(t *testing.T) {
	inputs := append(rig.Events("in", reading{1, 0, 5}.String()), rig.Input{}, rig.Input{Topic: "in", Body: reading{2, 0, 7}.String()})
	r := rig.Run(t, operators.All(), sumFile("{in: {time: t, lateness: 0s}}", "in"), inputs, 0)
	same(t, "rows", r.Rows("out"), append(totals([]reading{{1, 0, 5}}), totals([]reading{{2, 0, 7}})...))
}
