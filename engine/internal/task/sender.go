package task

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/internal/clock"
	"github.com/weir/weir/engine/internal/exchange"
	"github.com/weir/weir/internal/plan"
)

// The clocks with which a lane ends a round.
const (
	rowClock   = iota
	newestTime // of any event so far
	sideClocks // from here on, one for each later join
)

// sender is the end of a lane that another stage follows.
type sender struct {
	lane   *lane
	outbox *exchange.Outbox
	// inherited is the order of the row that has come from the stage before, if that is at hand.
	inherited []byte

	maxRow          int
	row, key, order []byte
}

// MaxRow is the most bytes that a row of p may take between two stages, with the event that it came from.
func MaxRow(p *plan.Pipeline) int {
	size := 1 << 20
	for _, in := range p.Inputs {
		size = max(size, in.Topic.MaxSize)
	}
	for _, out := range p.To {
		size = max(size, out.Topic.MaxSize)
	}
	return 3 * size
}

// steps gives one that stands in for the second input of each later join, and one that sends the rows.
func (s *sender) steps(at seat) (steps []plan.Step) {
	s.maxRow = MaxRow(at.whole)
	standIn := func(step plan.Step, open func(flow.Env) flow.Operator) plan.Step {
		return plan.Step{Number: step.Number, Stage: flow.Stage{Name: step.Name, Open: open}}
	}
	for _, i := range at.joinsFrom(at.end) {
		join, side := at.whole.Steps[i], slices.Index(at.joinsFrom(0), i)+1
		step := standIn(join, func(env flow.Env) flow.Operator {
			return bypass{env, func(row *event.Row) error { return s.send(row, side, s.byKey(spreadOf(join).SideKey)) }}
		})
		step.Side = join.Side
		steps = append(steps, step)
	}
	next := at.whole.Steps[at.end]
	laneOf := s.byKey(flow.Group{Exprs: spreadOf(next).By}.AppendKey)
	if at.Stage == 0 && at.placement != nil {
		laneOf = at.placement.laneOf
	}
	return append(steps, standIn(next, func(flow.Env) flow.Operator {
		return flow.OperatorFunc(func(row *event.Row) error { return s.send(row, 0, laneOf) })
	}))
}

// spreadOf gives no keys, so that all rows meet, unless a step has all that it needs.
func spreadOf(step plan.Step) flow.Spread {
	if step.Spread == nil || len(step.Spread.By) == 0 || isJoin(step) && step.Spread.SideKey == nil {
		return flow.Spread{}
	}
	return *step.Spread
}

// bypass lets rows through, and diverts those of its second input.
type bypass struct {
	env    flow.Env
	divert func(*event.Row) error
}

func (b bypass) Process(row *event.Row) error {
	b.env.Emit(row)
	return nil
}

func (b bypass) ProcessSide(row *event.Row) error { return b.divert(row) }

func (s *sender) send(row *event.Row, side int, laneOf func(*event.Row) int32) (err error) {
	row.Turn = 0 // the next step gives it one, and this compresses better
	if s.row, err = row.AppendBinary(s.row[:0]); err != nil {
		return err
	}
	if len(s.row) > s.maxRow {
		return fmt.Errorf("the row has %d bytes, and at most %d can pass from one process to another", len(s.row), s.maxRow)
	}
	item := exchange.Item{Order: s.orderOfRow(), Side: side, Clock: row.Clock, Row: s.row}
	if row.Time < row.Clock {
		item.Cause = s.lane.clockCause()
	}
	s.outbox.Add(laneOf(row), item)
	return nil
}

// byKey picks lanes by the hash of a key. With no keyOf, all rows go to one.
func (s *sender) byKey(keyOf func([]byte, *event.Row) ([]byte, error)) func(*event.Row) int32 {
	return func(row *event.Row) int32 {
		if s.key = s.key[:0]; keyOf != nil {
			var err error
			if s.key, err = keyOf(s.key, row); err != nil {
				s.key = s.key[:0] // the step will fail the row, wherever it goes
			}
		}
		return s.outbox.LaneOf(s.key)
	}
}

// orderOfRow places the row at hand as one task would have: events by their
// number, and after them what each stage releases, by time and then by group.
func (s *sender) orderOfRow() []byte {
	be := binary.BigEndian
	switch {
	case s.lane.Busy:
		due := s.lane.chain.Releasing()
		s.order = be.AppendUint64(append(s.order[:0], byte(s.lane.seat.Stage+1)), uint64(due.At)^1<<63)
		if due.Held != nil {
			s.order = be.AppendUint64(append(s.order, 1), due.Held.Seq)
		} else {
			s.order = append(append(s.order, 0), due.Timer...)
		}
	case s.inherited != nil:
		return s.inherited
	default:
		s.order = be.AppendUint64(append(s.order[:0], 0), s.lane.Cursor)
	}
	return s.order
}

func (s *sender) end() {
	l := s.lane
	readings := []clock.Reading{rowClock: l.reading(), newestTime: clock.At(l.Newest)}
	for _, join := range l.seat.joinsFrom(l.seat.end) {
		readings = append(readings, l.SideClock(l.seat.whole.Steps[join].Side.Topic))
	}
	s.outbox.End(packReadings(readings))
	s.inherited = nil
}

// packReadings gives the clocks and then, only if one of them is silent, how far time has passed for each.
func packReadings(readings []clock.Reading) (times []event.Time) {
	for _, r := range readings {
		times = append(times, r.Clock)
	}
	if slices.ContainsFunc(readings, clock.Reading.Silent) {
		for _, r := range readings {
			times = append(times, r.Passed)
		}
	}
	return times
}

// unpackReadings gives nil unless times holds this many readings.
func unpackReadings(times []event.Time, count int) (readings []clock.Reading) {
	if len(times) != count && len(times) != 2*count {
		return nil
	}
	for i, passed := range times[len(times)-count:] {
		readings = append(readings, clock.Reading{Clock: times[i], Passed: passed})
	}
	return readings
}
