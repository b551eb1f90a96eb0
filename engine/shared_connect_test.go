package engine_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/plan"
)

// tape is a sink that, like a file, knows what it has by its place. It fails after every few writes.
type tape struct {
	mu      sync.Mutex
	bodies  []string
	at      int
	writes  int
	strayed error
}

func (t *tape) NeedsSameOrder() {}
func (t *tape) Close() error    { return nil }
func (t *tape) MaxWrite() int   { return 40 }

func (t *tape) Open(_ context.Context, outlet flow.Outlet) (flow.Writer, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.at, _ = strconv.Atoi(string(outlet.Cursor()))
	return t, nil
}

func (t *tape) Write(_ context.Context, events []event.Event) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	fresh := false
	for _, e := range events {
		if t.at == len(t.bodies) {
			t.bodies, fresh = append(t.bodies, string(e.Body)), true
		} else if t.bodies[t.at] != string(e.Body) {
			t.strayed = fmt.Errorf("%s came again in the place of %s", e.Body, t.bodies[t.at])
		}
		t.at++
	}
	if fresh {
		if t.writes++; t.writes%7 == 0 {
			return errors.New("the tape has jammed")
		}
	}
	return nil
}

func (t *tape) Commit(context.Context) ([]byte, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strconv.AppendInt(nil, int64(t.at), 10), nil
}

func TestProcessesRunASourceAndASinkOnceBetweenThem(t *testing.T) {
	const count = 900
	f, sink := newFleet(t), &tape{}
	var all []*process
	for range 3 {
		p := f.open("topics: {numbers: {partitions: 4}, rejects: {}}")
		topic := p.plan.Topics["numbers"]
		p.plan.Sources = []*plan.Source{{Name: "counter", ID: "counter", Kind: "counter", To: topic, Source: counter(count)}}
		p.plan.Sinks = []*plan.Sink{{Name: "tape", ID: "tape", Kind: "tape", From: topic, Failed: p.plan.Topics["rejects"], Sink: sink}}
		all = append(all, p)
	}
	var running sync.WaitGroup
	for _, p := range all {
		running.Go(func() {
			if err := errors.Join(p.Load(p.plan, nil), p.Start(nil), p.Drain(t.Context(), true), p.Stop()); err != nil {
				t.Error(err)
			}
		})
	}
	running.Wait()
	if distinct := slices.Compact(slices.Sorted(slices.Values(sink.bodies))); len(sink.bodies) != count || len(distinct) != count || sink.strayed != nil {
		t.Errorf("the sink has %d events, %d of them different: %v", len(sink.bodies), len(distinct), sink.strayed)
	}
}
