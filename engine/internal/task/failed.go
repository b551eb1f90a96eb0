package task

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/internal/aside"
	"github.com/weir/weir/engine/internal/chain"
)

// timeEntry is the entry of an event that had no time, and so reached no step.
const timeEntry = "time"

// SetAside sends a row to the late or the failed topic.
func (t *task) SetAside(a chain.Aside) {
	e := *a.Row.Event
	note := aside.Note{Step: a.Step, Origin: aside.Origin(&e)}
	if e.Topic == "" {
		note.Origin = fmt.Sprintf("a row of %s, dated %s", t.pipeline.Name, a.Row.Time)
	}
	if !a.Entry.AsPublished() {
		e.Key, e.Body, e.Time = a.Row.Key, a.Row.Body(), a.Row.Time
	}
	if a.Cause == nil {
		note.Reason = fmt.Sprintf("late: it is dated %s, and its partition's clock stood at %s, set by %s",
			a.Row.Time, a.Row.Clock, t.judge.Cause(t.judge.partition))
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

func (t *task) failTime(in *input, e *event.Event) {
	t.row.Load(e)
	_, cause := TimeOf(in.Input, t.row)
	t.fail(*e, aside.Note{Reason: cause.Error(), Step: "time", Origin: aside.Origin(e), Entry: timeEntry})
}

func (t *task) fail(e event.Event, note aside.Note) {
	if note.Entry != "" {
		cell, _ := t.failures.Edit([]byte(note.Origin))
		*cell.(*tally)++
	}
	note.Attach(&e)
	t.Counts.Failed++
	t.target.setAside(t.pipeline.Failed, &e)
}

// redrive takes a failed event back, but only if it failed in this run. A replay
// with a mended file has already counted the original, and must not count it twice.
func (t *task) redrive(e event.Event) {
	note := aside.Detach(&e)
	origin := []byte(note.Origin)
	if t.failures.Get(origin) == nil {
		return
	}
	cell, _ := t.failures.Edit(origin)
	if *cell.(*tally)--; *cell.(*tally) == 0 {
		t.failures.Delete(origin)
	}
	note.Restore(&e)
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
	if i := t.indexOf(e.Topic); i >= 0 && uint(e.Partition) < uint(len(t.inputs[i].next)) {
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
		t.deliver(in, e, p, nil)
		return nil
	}
	return t.chain.Enter(entry, t.load(in, e, p, nil))
}

// tally is a count in a table.
type tally uint64

func (n *tally) AppendBinary(b []byte) ([]byte, error) {
	return binary.AppendUvarint(b, uint64(*n)), nil
}

func (n *tally) UnmarshalBinary(b []byte) error {
	count, size := binary.Uvarint(b)
	if size <= 0 {
		return errors.New("not a count")
	}
	*n = tally(count)
	return nil
}
