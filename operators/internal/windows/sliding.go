package windows

import (
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/operators/internal/expiry"
)

// Sliding windows end at each distinct time of a group's rows, and reach back Size from there.
//
// Each such time is a slice. A flush runs the queue ahead of the clock, so rows
// may follow that belong in its middle. Nothing is therefore discarded during a
// flush, and such a row rewinds the queue to its own time.
type Sliding struct{ Size time.Duration }

// Stage implements [Window].
func (w Sliding) Stage(job Job) flow.Stage {
	return flow.Stage{
		State:       "sliding " + FormatDuration(w.Size),
		InTimeOrder: true,
		Open: func(env flow.Env) flow.Operator {
			s := &slidingOperator{window: w, runner: newRunner(env, job)}
			s.slicer.open(&s.runner)
			s.ends = env.Timers("ends", expiry.OnEnd, s.close)
			s.expiries = env.Timers("expiries", flow.OnClock, s.expire)
			s.emitted = expiry.TrackEmitted(env, 0)
			return s
		},
	}
}

type slidingOperator struct {
	window Sliding
	runner
	slicer   slicer
	ends     flow.Timers // just after each open slice
	expiries flow.Timers // one for each queue
}

// Late implements [flow.Judge].
func (s *slidingOperator) Late(row *event.Row, _ bool) bool {
	return s.mayBeEmitted(row) && row.Time < s.emitted.Until(s.group)
}

func (s *slidingOperator) Process(row *event.Row) error {
	if !fits(row.Time, s.window.Size) {
		return errOutOfTime
	}
	if err := s.read(row); err != nil {
		return err
	}
	made, err := s.slicer.addAt(row.Time)
	if made {
		s.ends.Set(row.Time+1, s.group)
	}
	return err
}

func (s *slidingOperator) span(group []byte, at event.Time) Span {
	return Span{Group: group, Start: at.Add(-s.window.Size), End: at, At: at}
}

func (s *slidingOperator) close(after event.Time, group []byte) {
	at := after - 1
	taken, _ := s.slicer.take(s.slicer.sliceKey(group, openSlice, at))
	q, made := s.slicer.editQueue(group)
	if made {
		s.expiries.Set(at.Add(s.window.Size), group)
	}
	if at <= q.reached {
		s.rewind(q, group, taken)
	}
	q.reached = at
	s.slicer.push(q, group, taken)
	s.slicer.slide(q, group, after.Add(-s.window.Size))
	if !s.env.Flushing() {
		s.slicer.discard(q, group)
	}
	if !taken.emitted {
		s.slicer.emitQueue(q, s.span(group, at))
	}
	s.emitted.NoteIfSilent(group, after)
}

// rewind makes room for a slice that is not the newest. Those after it become
// open again, and rejoin the queue at their own times, without a second result.
func (s *slidingOperator) rewind(q *queue, group []byte, to slice) {
	for q.end > q.base && s.slicer.queued(group, q.end-1).at >= to.at {
		q.end--
		later, _ := s.slicer.take(s.slicer.placeKey(group, q.end))
		into := to.own
		if later.at > to.at {
			cell, made := s.slicer.slices.Edit(s.slicer.sliceKey(group, openSlice, later.at))
			open := cell.(*slice)
			open.at, open.emitted = later.at, made
			into = open.own
			s.ends.Set(later.at+1, group)
		}
		into.Merge(later.own)
		s.release(later.own)
	}
	q.front = q.base
	s.slicer.restack(q, group)
}

func (s *slidingOperator) expire(now event.Time, group []byte) {
	q := s.slicer.queues.Get(group).(*queue)
	if due := q.reached.Add(s.window.Size); due > now {
		s.expiries.Set(due, group)
		return
	}
	s.slicer.dropQueue(q, group)
}

func (s *slidingOperator) Inspect(yield func(*event.Row) bool) {
	s.slicer.eachGroup(func(group []byte, slices []*slice) bool {
		span := s.span(group, slices[len(slices)-1].at)
		return s.show(span, yield, within(slices, span.Start+1, span.End+1)...)
	})
}
