package engine_test

import (
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/kafkalog"
	"github.com/weir/weir/internal/kafkalog/kafkatest"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/rig"
	"github.com/weir/weir/operators"
	"github.com/weir/weir/pipelines"
)

// fleet is a broker, and the processes that share it.
type fleet struct {
	t      *testing.T
	broker *kafkatest.Broker
	log    *kafkalog.Log // the test's own
	parts  []flow.Part
	memory int64
	now    func() time.Time
}

type process struct {
	*engine.Shared
	log  *kafkalog.Log
	plan *plan.Plan
}

func newFleet(t *testing.T) *fleet {
	t.Parallel()
	f := &fleet{t: t, broker: kafkatest.Start(t), parts: operators.All(), memory: 64 << 20}
	f.log = f.broker.Open()
	return f
}

func (f *fleet) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fleet) compile(file string) *plan.Plan {
	f.t.Helper()
	p, findings := pipelines.Load("weir.yaml", []byte(file), pipelines.Options{Parts: f.parts})
	if p == nil {
		f.t.Fatal(findings)
	}
	return p
}

// open gives a process that has loaded nothing.
func (f *fleet) open(file string) *process {
	p := &process{log: f.broker.Open(), plan: f.compile(file)}
	p.Shared = engine.NewShared(engine.SharedOptions{
		Options: engine.Options{Memory: f.memory, Now: f.now, Logger: slog.New(slog.NewTextHandler(f.t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))},
		Cluster: p.log,
		Restore: func(definition []byte) (*plan.Plan, error) {
			return pipelines.Restore(definition, pipelines.Options{Parts: f.parts})
		},
	})
	f.t.Cleanup(func() { f.must(p.Stop()) })
	return p
}

func (f *fleet) start(file string) *process {
	f.t.Helper()
	p := f.open(file)
	f.must(p.Load(p.plan, nil))
	f.must(p.Start(nil))
	return p
}

// publish stores the inputs in one transaction, each by its topic's key or else in partition 0.
func (f *fleet) publish(p *plan.Plan, inputs ...rig.Input) {
	f.t.Helper()
	draft := log.NewDraft("")
	for _, in := range inputs {
		topic, e := p.Topics[in.Topic], &event.Event{Body: []byte(in.Body)}
		draft.Topic(in.Topic).Add(max(rig.PlaceByKey(topic, e), 0), e)
	}
	_, err := f.log.Commit(log.Commit{Events: draft.Seal()}).Wait()
	f.must(err)
}

func (f *fleet) events(topic string) (events []event.Event) {
	f.t.Helper()
	from, err := log.Oldest(f.log, topic)
	f.must(err)
	for head, reader := f.log.Head(), f.log.Follow(from, log.ReadOptions{Until: f.log.Head()}); reader.Horizon() < head; {
		chunk, err := reader.Next()
		if f.must(err); chunk != nil {
			events, err = chunk.Events(events)
			f.must(err)
		}
	}
	return events
}

// rows gives a topic's bodies, sorted.
func (f *fleet) rows(topic string) (rows []string) {
	f.t.Helper()
	for _, e := range f.events(topic) {
		rows = append(rows, string(e.Body))
	}
	slices.Sort(rows)
	return rows
}

func (f *fleet) expect(topic string, want ...string) {
	f.t.Helper()
	want = slices.Sorted(slices.Values(want))
	got := f.rows(topic)
	for i := range max(len(got), len(want)) {
		if i >= min(len(got), len(want)) || got[i] != want[i] {
			f.t.Fatalf("%s has %d rows, not %d, or others. From the first that differs:\ngot  %.600s\nwant %.600s", topic, len(got), len(want), got[i:min(len(got), i+4)], want[i:min(len(want), i+4)])
		}
	}
}

func (f *fleet) awaitRows(topic string, count int) {
	f.t.Helper()
	changed, stop := f.log.Watch(topic)
	defer stop()
	for deadline := time.After(time.Minute); len(f.events(topic)) < count; {
		select {
		case <-changed:
		case <-deadline:
			f.t.Fatalf("%s has not got %d rows: %v", topic, count, f.rows(topic))
		}
	}
}

func (f *fleet) differences(p *process, pipeline string) (found []engine.Difference) {
	f.t.Helper()
	_, err := p.Diff(f.t.Context(), p.plan, engine.Replay{Pipeline: pipeline}, func(d engine.Difference) error {
		found = append(found, d)
		return nil
	})
	f.must(err)
	return found
}

func (f *fleet) apply(file string) *process {
	f.t.Helper()
	command := f.open(file)
	_, err := command.Replay(f.t.Context(), command.plan, engine.Replay{Pipeline: "job", Apply: true})
	f.must(err)
	return command
}

// awaitTrouble returns once p's first part is in trouble, and says words about it.
func (f *fleet) awaitTrouble(p *process, words string) {
	f.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		parts, err := p.Status()
		if err == nil && strings.Contains(parts[0].Trouble, words) {
			return
		} else if time.Now().After(deadline) {
			f.t.Fatalf("the status does not say %q: %+v, %v", words, parts, err)
		}
	}
}
