package exchange

import (
	"bytes"
	"cmp"
	"container/heap"

	"github.com/klauspost/compress/s2"

	"github.com/weir/weir/engine/event"
)

const (
	// maxHeld bounds the packets that wait in memory. Others are read again in their turn.
	maxHeld = 16 << 20
	// maxUnpacked bounds what a packet may claim to hold. The largest row takes three times the largest event.
	maxUnpacked = 128 << 20
)

// Inbox gathers the packets for one lane, and gives out their rows round by round.
//
// The order in which writers' packets come is a matter of chance, and leaves no
// trace: a round is given out only when it is complete, merged by the items' Order.
type Inbox struct {
	// Reread gives the packet at an offset again. Without it all are held.
	Reread func(offset int64) ([]byte, error)

	writers int
	done    int64 // the last round that is over
	rounds  map[int64]*delivery
	held    int
}

// delivery is what has come of one round.
type delivery struct {
	first   int64 // the offset of its first packet
	parcels [][]parcel
	clocks  [][]event.Time // of the writers that have ended
	held    int
}

// parcel is a packet's items, or where to find them.
type parcel struct {
	offset int64
	items  []byte
}

// NewInbox makes one that passes over the rounds up to done.
func NewInbox(writers int32, done int64) *Inbox {
	return &Inbox{writers: int(writers), done: done, rounds: map[int64]*delivery{}}
}

// Add takes the next packet.
func (in *Inbox) Add(offset int64, data []byte) error {
	p, err := decodePacket(data)
	if err != nil || p.round <= in.done {
		return err
	}
	if p.writer >= in.writers {
		return errDamaged
	}
	d := in.rounds[p.round]
	if d == nil {
		d = &delivery{first: offset, parcels: make([][]parcel, in.writers)}
		in.rounds[p.round] = d
	}
	if p.clocks != nil {
		d.clocks = append(d.clocks, p.clocks)
	}
	if in.held > maxHeld && in.Reread != nil {
		p.items = nil
	}
	d.parcels[p.writer] = append(d.parcels[p.writer], parcel{offset, p.items})
	d.held, in.held = d.held+len(p.items), in.held+len(p.items)
	return nil
}

// Complete reports whether every writer has ended the round.
func (in *Inbox) Complete(round int64) bool {
	return in.rounds[round] != nil && len(in.rounds[round].clocks) == in.writers
}

// Clocks gives those with which each writer ended a complete round.
func (in *Inbox) Clocks(round int64) [][]event.Time { return in.rounds[round].clocks }

// Finish forgets a complete round.
func (in *Inbox) Finish(round int64) {
	in.done, in.held = round, in.held-in.rounds[round].held
	delete(in.rounds, round)
}

// Resume is the offset from which a new inbox must be fed, if this one has been fed up to next.
func (in *Inbox) Resume(next int64) int64 {
	for _, d := range in.rounds {
		next = min(next, d.first)
	}
	return next
}

// Each yields the items of a complete round. Their bytes are never written to again.
func (in *Inbox) Each(round int64, yield func(*Item) error) error {
	var waiting heads
	for writer, parcels := range in.rounds[round].parcels {
		h := &head{writer: writer, parcels: parcels}
		if more, err := in.advance(h); err != nil {
			return err
		} else if more {
			waiting = append(waiting, h)
		}
	}
	for heap.Init(&waiting); len(waiting) > 0; {
		if err := yield(&waiting[0].Item); err != nil {
			return err
		}
		if more, err := in.advance(waiting[0]); err != nil {
			return err
		} else if more {
			heap.Fix(&waiting, 0)
		} else {
			heap.Pop(&waiting)
		}
	}
	return nil
}

// head is one writer's next item, and those behind it.
type head struct {
	Item
	writer  int
	rest    []byte
	parcels []parcel
}

func (in *Inbox) advance(h *head) (more bool, err error) {
	for len(h.rest) == 0 {
		if len(h.parcels) == 0 {
			return false, nil
		}
		if h.rest, err = in.unpack(h.parcels[0]); err != nil {
			return false, err
		}
		h.parcels = h.parcels[1:]
	}
	h.rest, err = h.cut(h.rest)
	return err == nil, err
}

func (in *Inbox) unpack(p parcel) ([]byte, error) {
	if p.items == nil {
		data, err := in.Reread(p.offset)
		if err != nil {
			return nil, err
		}
		again, err := decodePacket(data)
		if p.items = again.items; err != nil {
			return nil, err
		}
	}
	if size, err := s2.DecodedLen(p.items); err != nil || size > maxUnpacked {
		return nil, errDamaged
	}
	items, err := s2.Decode(nil, p.items)
	if err != nil {
		return nil, errDamaged
	}
	return items, nil
}

type heads []*head

func (h heads) Len() int      { return len(h) }
func (h heads) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *heads) Push(x any)   { *h = append(*h, x.(*head)) }

func (h heads) Less(i, j int) bool {
	return cmp.Or(bytes.Compare(h[i].Order, h[j].Order), h[i].writer-h[j].writer) < 0
}

func (h *heads) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
