package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/internal/expect"
	"github.com/weir/weir/engine/internal/route"
	"github.com/weir/weir/engine/internal/stream"
	"github.com/weir/weir/engine/internal/task"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/log/memlog"
	"github.com/weir/weir/internal/plan"
)

const (
	trialMemory = 256 << 20
	// A wait passes in at most this many steps, of at least a second.
	maxWaitSteps = 200
)

// testRun is one of a file's tests, on the real engine with a log in memory and a virtual clock.
type testRun struct {
	*Engine
	plan    *plan.Plan
	waited  atomic.Int64 // all that silence sees of time
	arrival atomic.Int64 // it also keeps up with the events' own times
	dated   bool         // arrival has been set by an event
	turn    int64
	seen    map[string]uint64 // by topic, the Seq below which rows have been compared
}

// Test runs one of p's tests, and describes each expectation that is not met.
func Test(ctx context.Context, p *plan.Plan, test plan.Test) (failures []string, err error) {
	t := &testRun{plan: p, seen: map[string]uint64{}}
	t.arrival.Store(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano())
	t.Engine = New(Options{
		Log:    memlog.New(func() time.Time { return time.Unix(0, t.arrival.Load()) }),
		Memory: trialMemory, Logger: slog.New(slog.DiscardHandler), Stdout: io.Discard,
		Now: func() time.Time { return time.Unix(0, t.waited.Load()) },
	})
	t.env.Virtual = true
	pipelinesAlone := *p
	pipelinesAlone.Sources, pipelinesAlone.Sinks = nil, nil
	if err := t.Load(&pipelinesAlone, nil); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, t.Stop()) }()
	for i, step := range test.Steps {
		if err := t.play(ctx, step, i == 0, i == len(test.Steps)-1); err != nil {
			return nil, err
		}
		for _, want := range step.Expect {
			failure, err := t.compare(ctx, want)
			if err != nil {
				return nil, err
			}
			if failure != "" {
				failures = append(failures, fmt.Sprintf("%s: topic %s %s", step.Place, want.Topic, failure))
			}
		}
	}
	if failures == nil {
		return nil, nil
	}
	hints, err := t.setAside(ctx)
	return append(failures, hints...), err
}

func (t *testRun) play(ctx context.Context, step plan.TestStep, first, last bool) error {
	// As in a run, tables are there before anything else starts.
	isTable := func(given plan.TestEvents) bool { return first && len(t.plan.Topics[given.Topic].LookedUpBy) > 0 }
	for _, given := range step.Given {
		if isTable(given) {
			if err := t.publish(given); err != nil {
				return err
			}
		}
	}
	if first {
		if err := errors.Join(t.Start(nil), t.Drain(ctx, false)); err != nil {
			return err
		}
	}
	for _, given := range step.Given {
		if !isTable(given) {
			if err := errors.Join(t.publish(given), t.Drain(ctx, false)); err != nil {
				return err
			}
		}
	}
	if err := t.wait(ctx, step.Wait); err != nil {
		return err
	}
	return t.Drain(ctx, last)
}

func (t *testRun) publish(given plan.TestEvents) error {
	router := route.New(t.plan.Topics[given.Topic])
	for _, written := range given.Events {
		e, draft := &written, log.NewDraft("")
		if at, ok := t.timeOf(given.Topic, e); ok && (!t.dated || int64(at) > t.arrival.Load()) {
			t.arrival.Store(int64(at))
			t.dated = true
		}
		if e.Key == nil {
			router.Rekey(e)
		}
		draft.Topic(given.Topic).Add(router.Partition(e, t.turn), e)
		t.turn++
		if _, err := t.env.Log.Commit(log.Commit{Events: draft.Seal()}).Wait(); err != nil {
			return err
		}
	}
	return nil
}

// timeOf is the time that a pipeline reads from the event, so that it can arrive when it is dated.
func (t *testRun) timeOf(topic string, e *event.Event) (event.Time, bool) {
	for _, p := range t.plan.Pipelines {
		i := slices.IndexFunc(p.Inputs, func(in *plan.Input) bool { return in.Topic.Name == topic && in.Time != nil })
		if i >= 0 {
			return nearestTime(p.Inputs[i], p.Layout.NewRow(), *e, event.Time(t.arrival.Load()))
		}
	}
	return 0, false
}

// nearestTime reads e's time. One with no date or no year depends on the arrival, which
// in a test follows from the time. It is put as near to now as it can be, before or after.
func nearestTime(in *plan.Input, row *event.Row, e event.Event, now event.Time) (nearest event.Time, ok bool) {
	const day = 24 * time.Hour
	distance := func(at event.Time) time.Duration { return at.UTC().Sub(now.UTC()).Abs() }
	for _, delay := range []time.Duration{0, day / 2, 15 * day, 182 * day} {
		row.Load(&event.Event{Key: e.Key, Body: e.Body, Headers: e.Headers, Arrived: now.Add(delay)})
		at, err := task.TimeOf(in, row)
		if err == nil && (!ok || distance(at) < distance(nearest)) {
			nearest, ok = at, true
		}
	}
	return nearest, ok
}

func (t *testRun) wait(ctx context.Context, left time.Duration) error {
	stride := max(time.Second, left/maxWaitSteps)
	for {
		for _, p := range t.plan.Pipelines {
			if err := t.supervisor.pipeline(p.Name).Tick(ctx); err != nil {
				return err
			}
		}
		if left == 0 {
			return nil
		}
		step := min(stride, left)
		t.waited.Add(int64(step))
		t.arrival.Add(int64(step))
		left -= step
	}
}

// unseen gives a topic's events that no expectation has covered yet.
func (t *testRun) unseen(ctx context.Context, topic string) (events []event.Event, err error) {
	from, err := log.Oldest(t.env.Log, topic)
	if err != nil {
		return nil, err
	}
	err = stream.Each(ctx, t.env.Log, from, log.ReadOptions{}, func(b *stream.Batch[struct{}]) error {
		events = append(events, b.Events...)
		return nil
	})
	events = slices.DeleteFunc(events, func(e event.Event) bool { return e.Seq < t.seen[topic] })
	t.seen[topic] = t.env.Log.Head()
	return events, err
}

func (t *testRun) compare(ctx context.Context, want plan.TestEvents) (string, error) {
	events, err := t.unseen(ctx, want.Topic)
	return expect.Compare(events, want), err
}

// setAside describes late and failed events that the test did not expect, which are often why it fails.
func (t *testRun) setAside(ctx context.Context) (hints []string, err error) {
	for _, p := range t.plan.Pipelines {
		for _, topic := range []string{p.Late.Name, p.Failed.Name} {
			events, err := t.unseen(ctx, topic)
			if err != nil {
				return nil, err
			}
			if len(events) > 0 {
				hints = append(hints, expect.SetAside(topic, events))
			}
		}
	}
	return hints, nil
}
