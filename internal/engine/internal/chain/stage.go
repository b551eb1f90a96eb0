package chain

import (
	"fmt"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/engine/internal/state"
	"github.com/weir/weir/internal/engine/internal/work"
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
	timed    bool // it cares about the clock

	timers   []*timers
	held     *heldRows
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
	s.timed = s.State != "" || s.held != nil || s.holder != nil || len(s.timers) > 0
}

func (s *stage) accept(row *event.Row, side bool) {
	s.saved.In++
	row.Turn = uint64(s.saved.In)
	switch {
	case s.Late != nil && row.Clock != event.MinTime && s.Late(row.Time, row.Clock):
		s.setAside(row, side, nil)
	case s.held != nil:
		s.hold(row, side)
	default:
		if err := s.process(row, side); err != nil {
			s.setAside(row, side, err)
		}
	}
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
	aside := Aside{Row: row, Cause: cause, Step: s.label(), Entry: s.entry}
	if side {
		aside.Entry.Offset = sideOffset
	}
	s.chain.host.SetAside(aside)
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

func (s *stage) Table(name string, fresh func() flow.Cell) flow.Table {
	return s.store.Table(s.saved.Prefix()+"table/"+name, fresh)
}

func (s *stage) Timers(name string, on flow.Trigger, fire func(event.Time, []byte)) flow.Timers {
	t := &timers{s.store.Queue(s.saved.Prefix() + "timers/" + name), s, on, fire}
	s.timers = append(s.timers, t)
	return t
}
