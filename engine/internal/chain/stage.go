package chain

import (
	"fmt"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/internal/state"
	"github.com/weir/weir/engine/internal/work"
	"github.com/weir/weir/internal/plan"
)

// stage is one running step, and its flow.Env.
type stage struct {
	plan.Step
	saved *Saved
	chain *Chain
	next  *stage
	store *state.Store
	entry Entry

	opened   flow.Operator // as the step made it
	operator flow.Operator
	side     flow.SideOperator
	holder   flow.Holder
	judge    flow.Judge
	timed    bool // it cares about the clock

	timers   []*timers
	held     *heldRows
	reach    event.Time // up to which rows are released: the clock, or further while the inputs are silent
	now      event.Time // of the held row or timer at hand
	flushing bool
	scratch  *event.Row
	buffer   []byte
	remade   event.Event // stands in for the Event of a row that is being stored
}

func (s *stage) open() {
	if s.InTimeOrder {
		s.held = &heldRows{stored: s.store.Queue(s.saved.Prefix() + "held")}
		if s.Late == nil {
			s.Late = func(at, clock event.Time) bool { return at < clock }
		}
	}
	if s.Splits {
		counted := &splitter{stage: s}
		s.opened = s.Open(counted)
		counted.inner, s.operator, s.side = s.opened, counted, counted
	} else {
		s.opened = s.Open(s)
		s.operator = s.opened
		s.side, _ = s.opened.(flow.SideOperator)
	}
	s.holder, _ = s.opened.(flow.Holder)
	s.judge, _ = s.opened.(flow.Judge)
	s.reach = s.saved.Clock
	s.timed = s.State != "" || s.held != nil || s.holder != nil || len(s.timers) > 0
}

func (s *stage) accept(row *event.Row, side bool) {
	s.saved.In++
	row.Turn = uint64(s.saved.In)
	switch {
	case s.lateAt(row, row.Clock):
		s.setAside(row, side, nil)
	case row.Time < s.furthest() && s.tooFarBehind(row, side):
		aside := s.aside(row, side, nil)
		aside.Silence = row.Time >= row.Clock || s.judge == nil || s.saved.Passed > s.saved.Clock
		s.chain.host.SetAside(aside)
	case s.held != nil && (row.Time >= s.saved.Clock || s.judge == nil):
		s.hold(row, side)
	default:
		if err := s.process(row, side); err != nil {
			s.setAside(row, side, err)
		}
	}
}

// lateAt applies the step's rule of lateness. A row that a step has made has no clock, and is exempt.
func (s *stage) lateAt(row *event.Row, at event.Time) bool {
	return s.Late != nil && row.Clock != event.MinTime && s.Late(row.Time, at)
}

// tooFarBehind judges a row from before the stage's time that its own partition's clock has let through.
func (s *stage) tooFarBehind(row *event.Row, side bool) bool {
	if s.judge == nil {
		return s.lateAt(row, s.saved.Passed)
	}
	s.now, row.KeysAsWritten = s.saved.Clock, s.chain.KeysAsWritten
	return s.judge.Late(row, side)
}

func (s *stage) process(row *event.Row, side bool) (err error) {
	row.KeysAsWritten = s.chain.KeysAsWritten
	returned := false
	defer func() {
		if !returned { // recover is costly enough to matter here
			err = work.Panicked(recover())
		}
	}()
	if side {
		err = s.side.ProcessSide(row)
	} else {
		err = s.operator.Process(row)
	}
	returned = true
	return err
}

func (s *stage) setAside(row *event.Row, side bool, cause error) {
	s.chain.host.SetAside(s.aside(row, side, cause))
}

func (s *stage) aside(row *event.Row, side bool, cause error) Aside {
	aside := Aside{Row: row, Cause: cause, Step: s.label(), Entry: s.entry}
	if side {
		aside.Entry.Offset = sideOffset
	}
	return aside
}

func (s *stage) label() string {
	if s.next == nil {
		return s.Name
	}
	return Label(s.Step)
}

// OutputStep is the label of the end of a chain.
const OutputStep = "to"

// Label names a step in the note on an event that it sets aside.
func Label(step plan.Step) string { return fmt.Sprintf("%d (%s)", step.Number, step.Name) }

func (s *stage) Emit(row *event.Row) {
	if row.Event == nil {
		// Seq seeds random(), so it differs from row to row, and does not depend on timing.
		row.Event, s.chain.made.Seq = s.chain.made, uint64(s.saved.Out)<<16|uint64(s.saved.ID)
	}
	s.saved.Out++
	s.next.accept(row, false)
}

func (s *stage) Fail(row *event.Row, cause error) {
	if row.Event == nil {
		row.Event = s.chain.made
	}
	s.chain.host.SetAside(Aside{Row: row, Cause: cause, Step: s.label(), Entry: s.entry.Nowhere()})
}

func (s *stage) Clock() event.Time {
	if s.InTimeOrder {
		return s.now
	}
	return s.saved.Clock
}

func (s *stage) Flushing() bool { return s.flushing }

// Silent serves [flow.Silent].
func (s *stage) Silent() bool { return s.flushing && s.now <= s.saved.Passed }

func (s *stage) Table(name string, fresh func() flow.Cell) flow.Table {
	return s.store.Table(s.saved.Prefix()+"table/"+name, fresh)
}

func (s *stage) Timers(name string, on flow.Trigger, fire func(event.Time, []byte)) flow.Timers {
	t := &timers{s.store.Queue(s.saved.Prefix() + "timers/" + name), s, on, fire}
	s.timers = append(s.timers, t)
	return t
}
