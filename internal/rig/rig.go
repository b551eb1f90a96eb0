// Package rig runs a Weir file in tests, on the real engine, under conditions
// that a seed picks and that must make no difference to the rows.
package rig

import (
	"log/slog"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/log/memlog"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/pipelines"
)

// Arrival is when every event arrives. The wall clock stands still, so nothing falls silent.
func Arrival() time.Time { return time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC) }

// Input is an event to publish or, with no Topic, a flush.
type Input struct {
	Topic, Body string
}

// Events makes inputs of bodies.
func Events(topic string, bodies ...string) (inputs []Input) {
	for _, body := range bodies {
		inputs = append(inputs, Input{topic, body})
	}
	return inputs
}

// Rig is a store with an engine on it.
type Rig struct {
	*engine.Engine
	Log  *memlog.Log
	Plan *plan.Plan

	t       testing.TB
	parts   []flow.Part
	random  *rand.Rand
	memory  int64
	unkeyed map[string]int32 // counts each topic's events that were placed round robin
}

// Run publishes inputs, flushes, and stops. The seed picks batch sizes, restarts,
// the memory budget and the log's faults; with 0 there are none of these. Events
// of looked-up topics that lead the inputs are stored before the pipelines start.
// It fails the test unless a replay of each pipeline gives its live rows.
func Run(t testing.TB, parts []flow.Part, file string, inputs []Input, seed uint64) *Rig {
	t.Helper()
	r := New(t, parts, file, seed)
	isNotLookedUp := func(in Input) bool { return in.Topic == "" || r.Plan.Topics[in.Topic].LookedUpBy == nil }
	tables := slices.IndexFunc(inputs, isNotLookedUp)
	if tables < 0 {
		tables = len(inputs)
	}
	r.Publish(inputs[:tables]...)
	r.must(r.Start(nil))
	r.Settle(false)
	for inputs = inputs[tables:]; len(inputs) > 0; {
		size := len(inputs)
		if seed != 0 {
			size = min(size, 1+r.random.IntN(1<<r.random.IntN(8)))
		}
		r.Publish(inputs[:size]...)
		inputs = inputs[size:]
		if seed != 0 && r.random.IntN(3) == 0 {
			r.Settle(false)
		}
		if seed != 0 && r.random.IntN(5) == 0 {
			r.Restart()
		}
	}
	r.Settle(true)
	r.must(r.Stop())
	r.CheckReplays()
	return r
}

// New loads a file on an empty store. Nothing runs until Start.
func New(t testing.TB, parts []flow.Part, file string, seed uint64) *Rig {
	t.Helper()
	r := &Rig{
		Log: memlog.New(Arrival), t: t, parts: parts,
		random: rand.New(rand.NewPCG(seed, 1)), memory: 64 << 20, unkeyed: map[string]int32{},
	}
	if seed != 0 {
		r.memory = []int64{1, 4 << 10, 64 << 10, 64 << 20}[r.random.IntN(4)]
		r.Log.SetFaults(memlog.Faults{
			Seed: seed, Gaps: r.random.IntN(2) == 0,
			FenceOneIn: 10 * r.random.IntN(3), LoseAckOneIn: 10 * r.random.IntN(3),
		})
	}
	r.Plan = r.Compile(file)
	r.boot()
	t.Cleanup(func() { r.must(r.Stop()) })
	return r
}

// Compile checks a file.
func (r *Rig) Compile(file string) *plan.Plan {
	r.t.Helper()
	p, findings := pipelines.Load("weir.yaml", []byte(file), pipelines.Options{Parts: r.parts})
	if p == nil {
		r.t.Fatalf("the file is wrong: %v\n%s", findings, file)
	}
	return p
}

func (r *Rig) boot() {
	r.Engine = engine.New(engine.Options{
		Log: r.Log, Memory: r.memory, Logger: slog.New(slog.DiscardHandler), Now: Arrival,
	})
	r.must(r.Load(r.Plan, nil))
}

// Restart stops the engine wherever it is, and starts a new one on Plan.
func (r *Rig) Restart() {
	r.t.Helper()
	r.must(r.Stop())
	r.boot()
	r.must(r.Start(nil))
}

// Settle waits until all that was published has gone through.
func (r *Rig) Settle(flush bool) {
	r.t.Helper()
	r.must(r.Drain(r.t.Context(), flush))
}

// Publish stores the events between flushes in one commit each, by their topic's key or round robin from partition 0.
func (r *Rig) Publish(inputs ...Input) {
	r.t.Helper()
	draft := log.NewDraft("")
	for i, in := range inputs {
		if in.Topic != "" {
			e := &event.Event{Body: []byte(in.Body)}
			draft.Topic(in.Topic).Add(r.place(r.Plan.Topics[in.Topic], e), e)
		}
		if in.Topic == "" || i == len(inputs)-1 {
			_, err := r.Log.Commit(log.Commit{Events: draft.Seal()}).Wait()
			r.must(err)
			draft = log.NewDraft("")
		}
		if in.Topic == "" {
			r.Settle(true)
		}
	}
}

func (r *Rig) place(topic *plan.Topic, e *event.Event) int32 {
	if partition := PlaceByKey(topic, e); partition >= 0 {
		return partition
	}
	r.unkeyed[topic.Name]++
	return (r.unkeyed[topic.Name] - 1) % topic.Partitions
}

// PlaceByKey gives e the topic's key and returns its partition, or -1 if there is no key.
func PlaceByKey(topic *plan.Topic, e *event.Event) int32 {
	if topic.Key != nil {
		row := topic.KeyLayout.NewRow()
		row.Load(e)
		if key, err := topic.Key.Eval(row); err == nil && !key.IsNil() {
			e.Key = key.Bytes()
			return topic.Hash.Partition(e.Key, topic.Partitions)
		}
	}
	return -1
}

// Events gives all of a topic, in arrival order.
func (r *Rig) Events(topic string) []event.Event { return r.read(topic, "") }

// Rows gives the bodies of Events.
func (r *Rig) Rows(topic string) []string { return bodies(r.Events(topic)) }

func (r *Rig) read(topic, writer string) (events []event.Event) {
	r.t.Helper()
	from, err := log.Oldest(r.Log, topic)
	r.must(err)
	reader := r.Log.Follow(from, log.ReadOptions{Writer: writer})
	for {
		chunk, err := reader.Next()
		r.must(err)
		if chunk == nil {
			return events
		}
		more, err := chunk.Events(nil)
		r.must(err)
		events = append(events, more...)
	}
}

// Replayed gives the bodies of a replay's rows.
func (r *Rig) Replayed(p *plan.Plan, replay engine.Replay) (rows []string) {
	r.t.Helper()
	replay.Rows = func(events []event.Event) error {
		rows = append(rows, bodies(events)...)
		return nil
	}
	_, err := r.Replay(r.t.Context(), p, replay)
	r.must(err)
	return rows
}

// CheckReplays fails the test unless each pipeline with one output replays as it ran, byte for byte and in order.
func (r *Rig) CheckReplays() {
	r.t.Helper()
	for _, p := range r.Plan.Pipelines {
		if len(p.To) != 1 {
			continue
		}
		live := bodies(r.read(p.To[0].Topic.Name, "pipeline/"+p.Name))
		if replayed := r.Replayed(r.Plan, engine.Replay{Pipeline: p.Name}); !slices.Equal(live, replayed) {
			r.t.Fatalf("the replay of %s is not its live run:\nlive:     %v\nreplayed: %v", p.Name, live, replayed)
		}
	}
}

func bodies(events []event.Event) (rows []string) {
	for _, e := range events {
		rows = append(rows, string(e.Body))
	}
	return rows
}

func (r *Rig) must(err error) {
	if err != nil {
		r.t.Helper()
		r.t.Fatal(err)
	}
}
