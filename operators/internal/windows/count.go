package windows

import (
	"fmt"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/operators/internal/expiry"
	"github.com/weir/weir/operators/internal/pack"
)

// Count windows hold a fixed number of a group's rows, in time order.
type Count struct{ Rows int }

// Stage implements [Window].
func (w Count) Stage(job Job) flow.Stage {
	return flow.Stage{State: fmt.Sprintf("count %d", w.Rows), InTimeOrder: true, Open: func(env flow.Env) flow.Operator {
		c := &countOperator{window: w, runner: newRunner(env, job)}
		c.open = env.Table("batches", func() flow.Cell { return &countWindow{pane: c.newPane()} })
		c.holds = env.Timers("holds", 0, nil)
		c.flushes = env.Timers("flushes", flow.OnFlush, c.flush)
		// Silence forgets too, or a remainder would hold back the steps that follow.
		c.expirer = expiry.Watch(env, flow.OnClock|flow.OnSilence, job.Forget, c.open, c.forget)
		c.emitted = expiry.TrackEmitted(env, 0)
		return c
	}}
}

// countOperator runs count windows. A window that is not yet full is a remainder. The output
// clock is held back to the oldest one, because a flush would emit it with the time of its last row.
//
// holds is a priority queue that never fires. It has one entry for each group
// with a remainder, at that remainder's time or before. Only the first entry
// matters, so only that one is kept exact.
type countOperator struct {
	window Count
	runner
	expirer *expiry.Expirer
	open    flow.Table // by group
	holds   flow.Timers
	flushes flow.Timers // one timer, after all rows
}

// countWindow is a window that is not yet full.
type countWindow struct {
	expiry.TTL
	rows        int
	first, last event.Time
	held        bool // the group has an entry in holds
	pane        Pane
}

func (b *countWindow) span(group []byte) Span {
	return Span{Group: group, Start: b.first, End: b.last, At: b.last}
}

// Late implements [flow.Judge].
func (c *countOperator) Late(row *event.Row, _ bool) bool {
	return c.mayBeEmitted(row) && row.Time < c.emitted.Until(c.group)
}

func (c *countOperator) Process(row *event.Row) error {
	if err := c.read(row); err != nil {
		return err
	}
	cell, made := c.open.Edit(c.group)
	current := cell.(*countWindow)
	if err := add(current.pane, c.open, c.group, made); err != nil {
		return err
	}
	current.rows++
	if current.rows == 1 {
		current.first, current.last = row.Time, row.Time
	}
	current.first, current.last = min(current.first, row.Time), max(current.last, row.Time)
	c.expirer.Renew(&current.TTL, made, row.Time, c.group)
	c.emitted.NoteIfSilent(c.group, row.Time)
	if !current.held {
		if _, _, holding := c.holds.Peek(); !holding {
			c.flushes.Set(event.MaxTime-1, nil)
		}
		current.held = true
		c.holds.Set(current.last, c.group)
	}
	if current.rows == c.window.Rows {
		c.close(current, c.group)
	}
	c.settle()
	return nil
}

func (c *countOperator) close(current *countWindow, group []byte) {
	c.emit(current.pane, current.span(group))
	current.clear()
}

func (b *countWindow) clear() {
	b.rows = 0
	b.pane.Reset()
}

func (c *countOperator) edit(group []byte) *countWindow {
	cell, _ := c.open.Edit(group)
	return cell.(*countWindow)
}

// settle makes the first entry of holds exact, and returns its group if there is one.
func (c *countOperator) settle() (group []byte, ok bool) {
	for {
		at, group, ok := c.holds.Peek()
		if !ok {
			return nil, false
		}
		if oldest := c.open.Get(group).(*countWindow); oldest.rows > 0 && oldest.last == at {
			return group, true
		}
		c.holds.Pop()
		if current := c.edit(group); current.rows > 0 {
			c.holds.Set(current.last, group)
		} else {
			current.held = false
			c.tidy(current, group)
		}
	}
}

// tidy deletes a cell once no timer refers to it.
func (c *countOperator) tidy(current *countWindow, group []byte) {
	if !current.held && !current.Watched() {
		pane := current.pane
		c.open.Delete(group)
		c.release(pane)
	}
}

// flush emits one remainder a call, so that the engine can save in between.
func (c *countOperator) flush(at event.Time, _ []byte) {
	if group, ok := c.settle(); ok {
		c.close(c.edit(group), group)
		c.flushes.Set(at, nil)
	}
}

func (c *countOperator) forget(group []byte) {
	current := c.edit(group)
	if current.rows > 0 {
		c.emitted.NoteIfSilent(group, c.env.Clock())
	}
	current.clear()
	c.tidy(current, group)
	c.settle()
}

func (c *countOperator) OutputClock(input event.Time) event.Time {
	if at, _, ok := c.holds.Peek(); ok {
		return min(at, input)
	}
	return input
}

func (c *countOperator) Inspect(yield func(*event.Row) bool) {
	c.open.Each(func(group []byte, cell flow.Cell) bool {
		current := cell.(*countWindow)
		return current.rows == 0 || c.show(current.span(group), yield, current.pane)
	})
}

func (b *countWindow) AppendBinary(dst []byte) ([]byte, error) {
	w := pack.Writer(dst)
	b.PackTTL(&w)
	w.Int(int64(b.rows))
	w.Time(b.first)
	w.Time(b.last)
	w.Bool(b.held)
	err := w.Nested(b.pane)
	return w, err
}

func (b *countWindow) UnmarshalBinary(data []byte) error {
	r := pack.NewReader(data)
	b.UnpackTTL(r)
	b.rows, b.first, b.last, b.held = int(r.Int()), r.Time(), r.Time(), r.Bool()
	r.Nested(b.pane)
	return r.Done()
}
