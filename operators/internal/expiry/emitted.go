package expiry

import (
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/operators/internal/pack"
)

// OnEnd fires the timers that complete a result.
const OnEnd = flow.OnClock | flow.OnSilence | flow.OnFlush

// Emitted remembers up to what time a step has emitted each key's rows, for as
// long as an event from before that time may still reach the step.
type Emitted struct {
	env    flow.Env
	linger time.Duration
	table  flow.Table
	timers flow.Timers
}

// TrackEmitted forgets each time once the clock has passed it by linger. Call it
// after opening the step's other timers, so that those of the same time still find it.
func TrackEmitted(env flow.Env, linger time.Duration) *Emitted {
	e := &Emitted{env: env, linger: linger}
	e.table = env.Table("emitted", func() flow.Cell { return &emittedCell{until: event.MinTime} })
	e.timers = env.Timers("emitted", flow.OnClock, e.forget)
	return e
}

// Note records that an event of this key from before until would change a row that has been emitted.
func (e *Emitted) Note(key []byte, until event.Time) {
	edited, made := e.table.Edit(key)
	cell := edited.(*emittedCell)
	cell.until = max(cell.until, until)
	if made {
		e.timers.Set(until.Add(e.linger), key)
	}
}

// NoteIfSilent calls Note only while silence moves time on. When the clock itself has passed
// a result, the events that would change it are late anyway, and nothing need be remembered.
func (e *Emitted) NoteIfSilent(key []byte, until event.Time) {
	if e.env.Flushing() && flow.Silent(e.env) {
		e.Note(key, until)
	}
}

// Empty reports whether nothing is remembered, so that no key need be worked out.
func (e *Emitted) Empty() bool {
	_, _, some := e.timers.Peek()
	return !some
}

// Until gives the time that was noted for key, or MinTime.
func (e *Emitted) Until(key []byte) event.Time {
	if cell, ok := e.table.Get(key).(*emittedCell); ok {
		return cell.until
	}
	return event.MinTime
}

func (e *Emitted) forget(now event.Time, key []byte) {
	due := e.Until(key).Add(e.linger)
	if due > now {
		e.timers.Set(due, key)
		return
	}
	e.table.Delete(key)
}

type emittedCell struct{ until event.Time }

func (c *emittedCell) AppendBinary(b []byte) ([]byte, error) {
	w := pack.Writer(b)
	w.Time(c.until)
	return w, nil
}

func (c *emittedCell) UnmarshalBinary(b []byte) error {
	r := pack.NewReader(b)
	c.until = r.Time()
	return r.Done()
}
