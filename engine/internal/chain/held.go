package chain

import (
	"container/heap"
	"encoding/binary"
	"fmt"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/internal/state"
	"github.com/weir/weir/internal/log"
)

const (
	// A stored row's key is its turn, then a byte that is 1 for the second input.
	heldKeySize = 9
	// A fresh row keeps its whole batch in memory. So there are few, and they
	// are stored once stowEvery more bytes of events have gone by.
	maxFreshRows, stowEvery = 4096, 8 << 20
)

// heldRows are the rows that wait for their turn in time order.
//
// Most wait only a moment, so a row that is still as it was published stays
// fresh: in memory, with its fields scanned. Such a row is the same after being
// stored and read back, so it makes no difference when stow moves it to the store.
type heldRows struct {
	stored *state.Queue
	fresh  freshRows
	spare  []*freshRow
}

type freshRow struct {
	at    event.Time
	turn  uint64
	row   *event.Row
	side  bool
	event event.Event
}

// next is the time of the first row, or MaxTime.
func (h *heldRows) next() event.Time {
	if len(h.fresh) == 0 {
		return h.stored.Next()
	}
	return min(h.fresh[0].at, h.stored.Next())
}

func (h *heldRows) firstIsFresh() bool {
	if len(h.fresh) == 0 {
		return false
	}
	first := h.fresh[0]
	if at := h.stored.Next(); at != first.at {
		return first.at < at
	}
	_, key, _, ok := h.stored.Peek()
	return !ok || first.turn < binary.BigEndian.Uint64(key)
}

func (s *stage) hold(row *event.Row, side bool) {
	if side && s.Side.Skips != nil && s.Side.Skips(row) {
		return
	}
	s.expect(row.Time)
	h := s.held
	if len(h.fresh) >= maxFreshRows || !asPublished(row) {
		s.storeRow(row, side)
		return
	}
	var f *freshRow
	if last := len(h.spare) - 1; last >= 0 {
		f, h.spare = h.spare[last], h.spare[:last]
	} else {
		f = &freshRow{row: s.chain.layout.NewRow()}
	}
	f.row.CopyFrom(row)
	f.at, f.turn, f.side, f.event = row.Time, row.Turn, side, *row.Event
	f.row.Event, f.row.Clock = &f.event, event.MinTime
	heap.Push(&h.fresh, f)
}

func asPublished(row *event.Row) bool {
	body, published := row.Body(), row.Event.Body
	return len(body) > 0 && len(body) == len(published) && &body[0] == &published[0]
}

func (s *stage) storeRow(row *event.Row, side bool) {
	b := append(binary.BigEndian.AppendUint64(s.buffer[:0], row.Turn), 0)
	if side {
		b[heldKeySize-1] = 1
	}
	published := row.Event
	if !side && !s.entry.AsPublished() { // or each part of a split event would be stored with the whole
		s.remade = *published
		s.remade.Body, row.Event = row.Body(), &s.remade
	}
	b, err := row.AppendBinary(b)
	row.Event = published
	if err != nil {
		s.setAside(row, side, err)
		return
	}
	s.held.stored.Push(row.Time, b[:heldKeySize], b[heldKeySize:])
	s.chain.Spend(len(b))
	s.buffer = b
}

// stow moves all fresh rows to the store.
func (c *Chain) stow() {
	c.unstowed = 0
	for _, s := range c.stages {
		if s.held == nil {
			continue
		}
		for _, f := range s.held.fresh {
			s.storeRow(f.row, f.side)
		}
		s.held.fresh, s.held.spare = nil, nil
	}
}

func (s *stage) releaseRow() error {
	h := s.held
	if h.firstIsFresh() {
		f := heap.Pop(&h.fresh).(*freshRow)
		s.processHeld(f.row, f.side)
		h.spare = append(h.spare, f)
		return nil
	}
	_, key, encoded, ok := h.stored.Peek()
	if !ok {
		return s.store.Err()
	}
	h.stored.Pop()
	if err := s.scratch.UnmarshalBinary(encoded); err != nil {
		return fmt.Errorf("%w: a row held by step %s: %w", log.ErrCorrupt, s.label(), err)
	}
	s.processHeld(s.scratch, key[heldKeySize-1] == 1)
	return nil
}

func (s *stage) processHeld(row *event.Row, side bool) {
	s.now, s.flushing = row.Time, row.Time >= s.saved.Clock
	s.chain.releasing = Due{At: row.Time, Held: row.Event}
	if err := s.process(row, side); err != nil {
		s.setAside(row, side, err)
	}
}

// freshRows is a heap, by time and then by turn.
type freshRows []*freshRow

func (r freshRows) Len() int      { return len(r) }
func (r freshRows) Swap(i, j int) { r[i], r[j] = r[j], r[i] }
func (r *freshRows) Push(f any)   { *r = append(*r, f.(*freshRow)) }

func (r freshRows) Less(i, j int) bool {
	return r[i].at < r[j].at || r[i].at == r[j].at && r[i].turn < r[j].turn
}

func (r *freshRows) Pop() any {
	f := (*r)[len(*r)-1]
	*r = (*r)[:len(*r)-1]
	return f
}
