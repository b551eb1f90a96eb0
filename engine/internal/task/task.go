// Package task runs one pipeline: live, or again over its history.
package task

import (
	"slices"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/internal/chain"
	"github.com/weir/weir/engine/internal/clock"
	"github.com/weir/weir/engine/internal/state"
	"github.com/weir/weir/engine/internal/stream"
	"github.com/weir/weir/engine/internal/work"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
)

// task is what a live run and a replay share.
//
// It takes its inputs' events one at a time in arrival order, and lets the
// steps release what is due after each. So its rows are a function of two
// things alone: the events, and the moves made between them. Batches, cores,
// commits and restarts leave no trace. A live run writes each move to the
// journal, in the commit that holds the move's effects; a replay reads them back.
type task struct {
	*record
	env      work.Env
	pipeline *plan.Pipeline
	seat     seat
	target   target

	store  *state.Store
	chain  *chain.Chain
	clocks clock.Set
	inputs []*input
	from   []*clock.Topic

	outputs  []output
	failures ledger

	row     *event.Row
	made    event.Event
	written event.Event
	// carried is the clock that the event at hand has brought from its writer, and writing that of the row being written.
	carried, writing event.Time
	// arrivedBy bounds the arrival of the events at hand, where the log takes a publisher's word for it.
	arrivedBy event.Time
	body      []byte
	warmth    int // only so that warm is not optimized away
	// judge is the clock by which the event at hand is late or not.
	judge struct {
		*clock.Topic
		partition int32
		cause     string // in place of both, for a row from another lane
	}
}

// target is where a task's results go.
type target interface {
	// write takes a row for one output; again says that another output has had it.
	write(out *output, e *event.Event, again bool)
	setAside(topic *plan.Topic, e *event.Event)
	// full reports whether it is time to call commit.
	full() bool
	commit() error
}

// input is a feed with its running state.
type input struct {
	feed
	next  []int64
	clock *clock.Topic
	ahead *lookout // nil until the first look ahead
	main  bool     // it is in from
	sides []int    // the steps that read it as their second input
	echo  bool     // another lane reads the same events, and accounts for them
	// takes, if set, says which events are this lane's to push through its steps.
	takes func(*event.Row) bool
	lanes int32 // among which its partitions are dealt, or 0
}

// slot is the place of a partition among those that the task reads.
func (in *input) slot(partition int32) int32 {
	if in.lanes > 1 {
		return partition / in.lanes
	}
	return partition
}

func newTask(env work.Env, p *plan.Pipeline, at seat, r *record, to target) (*task, error) {
	store, err := state.Open(env.Log, r.Space, r.Manifest, env.Budget)
	if err != nil {
		return nil, err
	}
	t := &task{record: r, env: env, pipeline: p, seat: at, target: to, store: store, row: p.Layout.NewRow()}
	t.made.Arrived, t.carried, t.arrivedBy = r.Arrived, event.MinTime, event.MaxTime
	t.failures = openLedger(store)
	for _, f := range at.feeds(p) {
		t.addInput(f)
	}
	t.openOutputs()
	t.chain = chain.New(p, at.entry(), r.Steps, store, &t.made, t)
	t.keyBy(r.KeysByValue)
	return t, nil
}

func (t *task) addInput(f feed) {
	in := &input{feed: f, next: t.places.Of(f.topic).Next, main: slices.Contains(t.pipeline.From, f.topic)}
	switch f.kind {
	case timedEvents:
		in.clock = t.input(f.topic).Clock
		clockRules := Rules(f.Input, t.env.Virtual)
		clockRules.Lane, clockRules.Lanes, in.lanes = t.seat.Lane, t.seat.lanes, t.seat.lanes
		t.clocks.Add(in.clock, clockRules)
		if in.main {
			t.from = append(t.from, in.clock)
		}
	case writersMarks:
		in.clock = t.input(f.Topic.Name).Clock
	}
	for i, step := range t.pipeline.Steps {
		if step.Side != nil && step.Side.Topic == f.topic {
			in.sides = append(in.sides, i)
		}
	}
	t.inputs = append(t.inputs, in)
}

// Rules is what the file says of an input's time.
func Rules(in *plan.Input, trusting bool) clock.Rules {
	return clock.Rules{Lateness: in.Lateness, Idle: in.Idle, Writers: in.Writers, Trusting: trusting}
}

// indexOf is negative if the topic is not an input.
func (t *task) indexOf(topic string) int {
	return slices.IndexFunc(t.inputs, func(in *input) bool { return in.topic == topic })
}

// consume takes event i of a batch.
func (t *task) consume(b *batch, i int) error {
	width := t.pipeline.Layout.Width()
	if i%warmStride == 0 {
		t.warmth += warm(b, i, width)
	}
	e, p := &b.Events[i], b.Prepared.events[i]
	in := t.inputs[p.input]
	slot := in.slot(e.Partition)
	in.next[slot] = e.Offset + 1
	t.Cursor = max(t.Cursor, e.Seq+1)
	switch in.kind {
	case writersMarks:
		t.clocks.Mark(in.clock, string(e.Key), readMark(e.Body))
		if err := t.advance(); err != nil {
			return err
		}
	case redriven:
		t.redrive(*e)
	default:
		if !in.echo {
			t.Counts.Read++
		}
		t.made.Arrived, t.Flushed = e.Arrived, false
		var slots []event.Value
		if p.scanned {
			slots = b.Prepared.slots[i*width:][:width:width]
		}
		if in.clock != nil && in.clock.Silent && len(in.Writers) == 0 {
			if err := t.wake(in.clock); err != nil {
				return err
			}
		}
		t.deliver(in, e, p, slots, in.takes)
		if in.clock != nil {
			t.observe(in.clock, slot, e, p)
		}
	}
	if !t.chain.Settled(clock.Low(t.from)) {
		if err := t.advance(); err != nil {
			return err
		}
	}
	return t.Pause()
}

// wake ends the silence of some inputs. Time only falls back, so nothing is released.
func (t *task) wake(inputs ...*clock.Topic) error {
	for _, in := range inputs {
		in.Wake()
	}
	return t.advance()
}

// observe moves an input's clock past an event.
func (t *task) observe(in *clock.Topic, slot int32, e *event.Event, p parsed) {
	in.Consumed(e.Seq)
	if p.timed && in.MayMove(slot, p.time) {
		t.clocks.Observe(in, slot, e.Offset, p.time, min(e.Arrived, t.arrivedBy))
	}
}

// deliver hands an event to each step that reads its topic.
func (t *task) deliver(in *input, e *event.Event, p parsed, slots []event.Value, takes func(*event.Row) bool) {
	if !p.timed {
		t.failTime(in, e)
	} else if in.main {
		if row := t.load(in, e, p, slots); takes == nil || takes(row) {
			t.chain.Push(row)
		}
		slots = nil // a step may have written to them
	}
	for _, step := range in.sides {
		row := t.load(in, e, p, slots)
		if slots = nil; t.pipeline.Steps[step].Side.Table {
			row.Time = t.Newest
		} else if !p.timed {
			continue
		}
		t.chain.Enter(step, true, row)
	}
}

func (t *task) load(in *input, e *event.Event, p parsed, slots []event.Value) *event.Row {
	if slots != nil {
		t.row.LoadScanned(e, slots)
	} else {
		t.row.Load(e)
	}
	if in.clock != nil && p.timed {
		t.judge.Topic, t.judge.partition = in.clock, in.slot(e.Partition)
		t.row.Time, t.row.Clock, t.Newest = p.time, max(in.clock.Partition(t.judge.partition), t.carried), max(t.Newest, p.time)
	}
	return t.row
}

// move makes a move, and releases what it makes due.
func (t *task) move(m clock.Move) error {
	t.clocks.Apply(m)
	t.Flushing = m.Kind == clock.Flush
	return t.advance()
}

func (t *task) advance() error {
	t.Busy = true
	out, err := t.chain.Advance(clock.Read(t.from), t.Flushing)
	if err != nil {
		return err
	}
	t.Clock = max(t.Clock, out.Clock)
	t.Passed, t.Silent = out.Passed, out.Passed > t.Clock
	t.Busy, t.Flushing, t.Flushed = false, false, t.Flushed || t.Flushing
	return nil
}

// Pause commits if the state or the output has grown enough.
func (t *task) Pause() error {
	if t.store.Full() || t.target.full() {
		return t.target.commit()
	}
	return nil
}

// SideClock is the clock of a joined topic.
func (t *task) SideClock(topic string) clock.Reading { return t.inputs[t.indexOf(topic)].clock.Read() }

// save puts the state and the checkpoint into c.
func (t *task) save(c *log.Commit) (err error) {
	if err = t.store.Err(); err != nil {
		return err
	}
	t.chain.BeforeSave()
	t.Arrived = t.made.Arrived
	if t.Manifest, err = t.store.Save(c); err != nil {
		return err
	}
	c.Checkpoint, err = t.checkpoint()
	return err
}

func (t *task) open(options log.ReadOptions) *stream.Stream[prepared] {
	return stream.Open(t.env.Log, t.places.Positions(), options, t.prepare)
}
