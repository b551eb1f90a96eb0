package task

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/internal/aside"
	"github.com/weir/weir/engine/internal/chain"
)

// timeEntry is the entry of an event that had no time, and so reached no step.
const timeEntry = "time"

// TimeStep stands for the step in the note on such an event.
const TimeStep = "time"

const (
	// noteSize is about what the headers of a note take, with the ledger's count of it.
	noteSize = 512
	// keptOfHuge is how much is set aside of a row that no topic could take.
	keptOfHuge = 1 << 10
)

// SetAside sends a row to the late or the failed topic.
func (t *task) SetAside(a chain.Aside) {
	e := *a.Row.Event
	if i := t.indexOf(e.Topic); i >= 0 && t.inputs[i].echo && t.inputs[i].kind == tableEvents {
		return
	}
	note := aside.Note{Step: a.Step, Origin: aside.Origin(&e)}
	if e.Topic == "" {
		note.Origin = fmt.Sprintf("a row of %s, dated %s", t.pipeline.ID, a.Row.Time)
	}
	if !a.Entry.AsPublished() {
		e.Key, e.Body, e.Time = a.Row.Key, a.Row.Body(), a.Row.Time
		a = t.shorten(a, &e)
	}
	t.chain.Spend(e.Size() + noteSize)
	if a.Cause == nil {
		note.Reason = fmt.Sprintf("late: it is dated %s, and its partition's clock stood at %s, set by %s",
			a.Row.Time, a.Row.Clock, t.clockCause())
		if a.Silence {
			note.Reason = fmt.Sprintf("late: it is dated %s, and what it belongs to was closed while the inputs were silent", a.Row.Time)
		}
		note.Attach(&e)
		t.Counts.Late++
		t.target.setAside(t.pipeline.Late, &e)
		return
	}
	if note.Reason = a.Cause.Error(); a.Entry.Possible() {
		note.Entry = a.Entry.String()
	}
	t.fail(e, note)
}

// shorten fails, with only its start, a row that steps have made too large to be set aside. Its commit would be refused for ever.
func (t *task) shorten(a chain.Aside, e *event.Event) chain.Aside {
	size, limit := e.Size(), t.pipeline.Failed.MaxSize
	if size <= limit {
		return a
	}
	e.Key, e.Body = e.Key[:min(len(e.Key), keptOfHuge)], e.Body[:min(len(e.Body), keptOfHuge)]
	a.Entry, a.Cause = a.Entry.Nowhere(), fmt.Errorf("only the start of the row is kept, as its %d bytes are over the limit of %d: %w",
		size, limit, cmp.Or(a.Cause, errors.New("it is late")))
	return a
}

// clockCause says what set the clock by which the row at hand is judged.
func (t *task) clockCause() string {
	if t.judge.Topic == nil {
		return t.judge.cause
	}
	return t.judge.Cause(t.judge.partition)
}

func (t *task) failTime(in *input, e *event.Event) {
	if in.echo {
		return
	}
	t.row.Load(e)
	_, cause := TimeOf(in.Input, t.row)
	t.fail(*e, aside.Note{Reason: cause.Error(), Step: TimeStep, Origin: aside.Origin(e), Entry: timeEntry})
}

func (t *task) fail(e event.Event, note aside.Note) {
	if note.Entry != "" {
		t.failures.add(note.Origin)
	}
	note.Attach(&e)
	t.Counts.Failed++
	t.target.setAside(t.pipeline.Failed, &e)
}

// redrive takes a failed event back.
func (t *task) redrive(e event.Event) {
	note := aside.Detach(&e)
	note.Restore(&e)
	if !t.seat.takesBack(&e, note.Entry) || !t.failures.take(note.Origin) {
		return
	}
	t.Flushed = false
	if err := t.reenter(&e, note.Entry); err != nil {
		note.Reason = err.Error()
		t.fail(e, note)
	}
}

func (t *task) reenter(e *event.Event, at string) error {
	entry, err := chain.ParseEntry(at)
	if err != nil && at != timeEntry {
		return fmt.Errorf("its weir-entry header is unreadable: %w", err)
	}
	in := &input{}
	if i := t.indexOf(e.Topic); i >= 0 && uint(t.inputs[i].slot(e.Partition)) < uint(len(t.inputs[i].next)) {
		in = t.inputs[i]
	} else if entry.AsPublished() {
		return errors.New("the pipeline no longer reads the topic that it came from")
	}
	p := parsed{time: e.Time, timed: true}
	if entry.AsPublished() && in.kind == timedEvents {
		t.row.Load(e)
		if p.time, err = TimeOf(in.Input, t.row); err != nil {
			return err
		}
	}
	if at == timeEntry {
		t.deliver(in, e, p, nil, nil)
		return nil
	}
	step, err := t.seat.find(entry, t.pipeline)
	if err == nil {
		t.chain.Enter(step, entry.Side(), t.load(in, e, p, nil))
	}
	return err
}
