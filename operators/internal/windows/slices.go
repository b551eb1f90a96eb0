package windows

import (
	"bytes"
	"errors"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/operators/internal/pack"
)

// slicer serves windows that overlap. A row is folded once, into a slice of
// time that no window's edge cuts. A slice is open until the first window that
// holds it is due. It then joins its group's queue, which gives the total of
// all its slices in three merges, however many there are.
//
// The queue is two stacks over the places base ≤ front ≤ back ≤ end:
//
//	[base, front)  have left the window, but are still stored
//	[front, back)  each have an onward pane: itself and those after it
//	[back, end)    are summed up in the queue's tail pane
//
// When front passes back, restack moves back to the end and computes the onward
// panes anew, which costs each slice two merges in its life.
//
// An onward pane stops at the end of its block, except that of a block's first
// slice, which runs to back. Otherwise panes that grow with their rows, as
// collect's do, would take the square of the window's size.
type slicer struct {
	run    *runner
	slices flow.Table // open ones by group and time, queued ones by group and place
	queues flow.Table // by group
	total  Pane
}

const blockSize = 64

// The byte between the group and the number in a slice's key.
const (
	queuedSlice byte = iota
	openSlice
)

type slice struct {
	owner       *slicer
	at          event.Time
	own, onward Pane // onward may be nil
	emitted     bool // a flush has already given the result that this slice ends
}

type queue struct {
	base, front, back, end uint64
	tail                   Pane
	reached                event.Time // the end of the last window that was due
}

func (s *slicer) open(run *runner) {
	env := run.env
	s.run = run
	s.total = s.run.newPane()
	s.slices = env.Table("slices", func() flow.Cell { return &slice{owner: s, own: s.run.newPane()} })
	s.queues = env.Table("queues", func() flow.Cell { return &queue{tail: s.run.newPane(), reached: event.MinTime} })
}

func (s *slicer) sliceKey(group []byte, kind byte, n event.Time) []byte {
	s.run.scratch = append(append(s.run.scratch[:0], group...), kind)
	return s.run.keyAt(s.run.scratch, n)
}

func (s *slicer) placeKey(group []byte, place uint64) []byte {
	return s.sliceKey(group, queuedSlice, event.Time(place))
}

func (s *slicer) queued(group []byte, place uint64) *slice {
	return s.slices.Get(s.placeKey(group, place)).(*slice)
}

func (s *slicer) editQueued(group []byte, place uint64) *slice {
	cell, _ := s.slices.Edit(s.placeKey(group, place))
	return cell.(*slice)
}

func (s *slicer) editQueue(group []byte) (q *queue, made bool) {
	cell, made := s.queues.Edit(group)
	return cell.(*queue), made
}

// addAt folds the current row into its group's open slice that starts at that time.
func (s *slicer) addAt(at event.Time) (made bool, err error) {
	key := s.sliceKey(s.run.group, openSlice, at)
	cell, made := s.slices.Edit(key)
	open := cell.(*slice)
	if err := add(open.own, s.slices, key, made); err != nil {
		return false, err
	}
	open.at, open.emitted = at, false
	return made, nil
}

// take removes the slice under key and returns its contents, if there is one.
func (s *slicer) take(key []byte) (taken slice, ok bool) {
	cell, ok := s.slices.Get(key).(*slice)
	if ok {
		taken = *cell
		s.slices.Delete(key)
		s.run.release(taken.onward)
	}
	return taken, ok
}

func (s *slicer) push(q *queue, group []byte, taken slice) {
	last := s.editQueued(group, q.end)
	s.run.release(last.own)
	last.at, last.own = taken.at, taken.own
	q.tail.Merge(taken.own)
	q.end++
}

// slide moves the queue's front past the slices that start before from.
func (s *slicer) slide(q *queue, group []byte, from event.Time) {
	for q.front < q.end && s.queued(group, q.front).at < from {
		q.front++
	}
	if q.front > q.back {
		s.restack(q, group)
	}
}

func (s *slicer) restack(q *queue, group []byte) {
	var next, nextBlock Pane
	for place := q.end; place > q.front; {
		place--
		current := s.editQueued(group, place)
		s.run.release(current.onward)
		current.onward = s.run.newPane()
		current.onward.Merge(current.own)
		if next != nil {
			current.onward.Merge(next)
		}
		next = current.onward
		if place%blockSize == 0 {
			if nextBlock != nil {
				current.onward.Merge(nextBlock)
			}
			next, nextBlock = nil, current.onward
		}
	}
	q.back = q.end
	q.tail.Reset()
}

// emitQueue emits the total of the slices in the window.
func (s *slicer) emitQueue(q *queue, span Span) {
	if q.front < q.back {
		s.total.Merge(s.queued(span.Group, q.front).onward)
		if rest := q.front % blockSize; rest != 0 && q.front-rest+blockSize < q.back {
			s.total.Merge(s.queued(span.Group, q.front-rest+blockSize).onward)
		}
	}
	s.total.Merge(q.tail)
	s.run.emit(s.total, span)
	s.total.Reset()
}

// discard deletes the slices that have left the window.
func (s *slicer) discard(q *queue, group []byte) {
	for ; q.base < q.front; q.base++ {
		gone, _ := s.take(s.placeKey(group, q.base))
		s.run.release(gone.own)
	}
}

func (s *slicer) dropQueue(q *queue, group []byte) {
	q.front = q.end
	s.discard(q, group)
	tail := q.tail
	s.queues.Delete(group)
	s.run.release(tail)
}

// eachGroup visits the slices of one group at a time, the queued before the open.
func (s *slicer) eachGroup(visit func(group []byte, slices []*slice) bool) {
	var current []byte
	var gathered []*slice
	more := true
	s.slices.Each(func(key []byte, cell flow.Cell) bool {
		group := key[:len(key)-1-timeSize]
		if len(gathered) > 0 && !bytes.Equal(group, current) {
			more = visit(current, gathered)
			gathered = nil
		}
		current = append(current[:0], group...)
		gathered = append(gathered, cell.(*slice))
		return more
	})
	if more && len(gathered) > 0 {
		visit(current, gathered)
	}
}

// within gives the panes of the slices that start in [from, until).
func within(slices []*slice, from, until event.Time) (panes []Pane) {
	for _, s := range slices {
		if from <= s.at && s.at < until {
			panes = append(panes, s.own)
		}
	}
	return panes
}

func (s *slice) AppendBinary(b []byte) ([]byte, error) {
	w := pack.Writer(b)
	w.Time(s.at)
	w.Bool(s.emitted)
	w.Bool(s.onward != nil)
	err := w.Nested(s.own)
	if s.onward != nil {
		err = errors.Join(err, w.Nested(s.onward))
	}
	return w, err
}

func (s *slice) UnmarshalBinary(b []byte) error {
	r := pack.NewReader(b)
	s.at, s.emitted = r.Time(), r.Bool()
	stacked := r.Bool()
	r.Nested(s.own)
	if stacked {
		s.onward = s.owner.run.newPane()
		r.Nested(s.onward)
	}
	return r.Done()
}

func (q *queue) AppendBinary(b []byte) ([]byte, error) {
	w := pack.Writer(b)
	for _, place := range [...]uint64{q.base, q.front, q.back, q.end} {
		w.Uint(place)
	}
	w.Time(q.reached)
	err := w.Nested(q.tail)
	return w, err
}

func (q *queue) UnmarshalBinary(b []byte) error {
	r := pack.NewReader(b)
	q.base, q.front, q.back, q.end = r.Uint(), r.Uint(), r.Uint(), r.Uint()
	q.reached = r.Time()
	r.Nested(q.tail)
	return r.Done()
}
