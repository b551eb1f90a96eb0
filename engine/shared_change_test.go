package engine_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/rig"
)

func withPrices(steps string) string {
	return strings.Replace(countsFile("never", steps), "topics:\n", "topics:\n  prices: {partitions: 1, key: k}\n", 1)
}

const priced = `{lookup: {topic: prices, key: k, as: of}}, {set: {v: v * (of.price ?? 0)}}, `

func TestATableThatApplyBroughtInIsThereForLaterReplays(t *testing.T) {
	f := newFleet(t)
	p := f.start(withPrices(sumByMinute))
	f.publish(p.plan, rig.Input{Topic: "prices", Body: `{"k":"a","price":10}`}, rig.Input{Topic: "in", Body: `{"k":"a","v":1,"t":1}`})
	f.must(p.Drain(t.Context(), false))
	f.apply(withPrices(priced + sumByMinute))
	f.publish(p.plan, rig.Events("in", `{"k":"a","v":2,"t":2}`)...)
	f.must(p.Drain(t.Context(), false))

	command := f.apply(withPrices(priced + strings.Replace(sumByMinute, "sum(v)", "sum(v), n: count()", 1)))
	f.publish(p.plan, rig.Events("in", `{"k":"a","v":4,"t":3}`)...)
	f.must(p.Drain(t.Context(), true))
	f.expect("out", `{"k":"a","sum":70,"n":3}`)
	if found := f.differences(command, "job"); found != nil {
		t.Errorf("the replay differs: %s", found[0].Replayed)
	}
}

func TestReorderingTheInputsLeavesTheReplayAsTheLiveRun(t *testing.T) {
	f := newFleet(t)
	file := func(from string) string {
		return "topics: {a: {partitions: 1}, b: {partitions: 1}}\npipelines:\n  job: {from: " + from + ", to: out, steps: [{aggregate: {all: collect(v)}}]}"
	}
	p := f.start(file("[a, b]"))
	f.must(p.Stop())
	p = f.open(file("[b, a]"))
	f.must(p.Load(p.plan, nil))
	f.publish(p.plan, rig.Input{Topic: "a", Body: `{"v":1}`}, rig.Input{Topic: "b", Body: `{"v":2}`})
	f.must(p.Start(nil))
	f.must(p.Drain(t.Context(), true))
	if found := f.differences(p, "job"); found != nil || f.rows("out") == nil {
		t.Errorf("the replay differs from %v: %+v", f.rows("out"), found)
	}
}

func TestATopicThatHasGainedPartitionsIsNotReadInPart(t *testing.T) {
	f := newFleet(t)
	file := withPrices(priced + sumByMinute)
	f.must(f.start(file).Stop())
	f.must(f.log.DeleteTopic("prices")) // a hub cannot add partitions, but gives the new topic the same id
	f.must(f.log.Declare(log.TopicConfig{Name: "prices", Partitions: 2}))

	p := f.open(strings.Replace(file, "partitions: 1", "partitions: 2", 1))
	if err := p.Load(p.plan, nil); err == nil || !strings.Contains(err.Error(), "topic prices has 2 partitions") {
		t.Errorf("loading gave %v", err)
	}
	if _, err := p.Replay(t.Context(), p.plan, engine.Replay{Pipeline: "job", Apply: true}); err == nil || !strings.Contains(err.Error(), "--reset job") {
		t.Errorf("applying gave %v", err)
	}
	f.must(p.Load(p.plan, []string{"job"}))
}

func TestATopicThatIsMadeAnewUnderARunningPipelineStopsIt(t *testing.T) {
	f := newFleet(t)
	p := f.start(countsFile("never", sumByMinute))
	f.publish(p.plan, rig.Events("in", `{"k":"a","v":1,"t":1}`, `{"k":"a","v":5,"t":2}`)...)
	f.must(p.Drain(t.Context(), false))
	f.must(f.log.DeleteTopic("in"))
	f.must(f.log.Declare(log.TopicConfig{Name: "in", Partitions: 3}))
	f.awaitTrouble(p, "--reset job")
}

func TestAnApplyThatWasKilledPausesAPipelineOnlyOnce(t *testing.T) {
	f, began := newFleet(t), time.Now()
	f.now = func() time.Time { return began.Add(200 * time.Since(began)) }
	_, err := f.log.Post(t.Context(), "pause/job", []byte("?"))
	f.must(err)
	p := f.start(countsFile("never", sumByMinute))
	f.must(p.Drain(t.Context(), false))
	if note, _ := p.log.Posted("pause/job"); note != nil {
		t.Error("the next conductor would wait again")
	}
}

func TestAFlushDoesNotWaitForASourceThatNoProcessRuns(t *testing.T) {
	f := newFleet(t)
	command := f.open(withPrices(priced + sumByMinute))
	command.plan.Sources = []*plan.Source{{Name: "counter", ID: "counter", Kind: "counter", To: command.plan.Topics["prices"], Source: counter(1)}}
	f.must(command.Load(command.plan, nil))
	_, err := f.log.Post(t.Context(), "ask/counter", []byte("?")) // as a run leaves it that is stopped before the source's end
	f.must(err)
	f.publish(command.plan, rig.Input{Topic: "prices", Body: `{"k":"a","price":10}`}, rig.Input{Topic: "in", Body: `{"k":"a","v":1,"t":1}`})

	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	f.must(command.Flush(ctx, nil))
	f.expect("out", `{"k":"a","sum":10}`)
}
