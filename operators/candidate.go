package operators

import (
	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/operators/internal/deque"
	"github.com/weir/weir/operators/internal/pack"
)

// trackCell is what detect keeps for one group.
type trackCell struct {
	lease
	queues         []deque.List[candidate] // by the stage that they wait for
	log            deque.List[event.Value] // the events that candidates have taken
	trimmed        uint64                  // the number of the log's first event
	absence, sweep alarm
}

func (c *trackCell) AppendBinary(b []byte) ([]byte, error) {
	w := pack.Writer(b)
	c.lease.pack(&w)
	c.absence.pack(&w)
	c.sweep.pack(&w)
	w.Uint(c.trimmed)
	c.log.Pack(&w, loggedCodec)
	for i := range c.queues {
		c.queues[i].Pack(&w, candidateCodec)
	}
	return w, nil
}

func (c *trackCell) UnmarshalBinary(b []byte) error {
	r := pack.NewReader(b)
	c.lease.unpack(r)
	c.absence.unpack(r)
	c.sweep.unpack(r)
	c.trimmed = r.Uint()
	c.log.Unpack(r, loggedCodec)
	for i := range c.queues {
		c.queues[i].Unpack(r, candidateCodec)
	}
	return r.Done()
}

// candidate is a sequence that has fitted a pattern so far.
type candidate struct {
	events      []uint64 // by their numbers in the log, which rise
	first, last event.Time
	deadline    event.Time // the last instant of the stage that it waits for
}

// heeds reports whether an event at this time can move or end c. After a flush, one may come from before c's last.
func (c *candidate) heeds(at event.Time) bool { return c.last <= at && at <= c.deadline }

// olderThan reports whether c comes first in time order, or other is no candidate.
func (c candidate) olderThan(other candidate) bool {
	return other.events == nil || c.first < other.first || c.first == other.first && c.events[0] < other.events[0]
}

var candidateCodec = deque.Codec[candidate]{
	Pack: func(w *pack.Writer, c *candidate) {
		w.Time(c.first)
		w.Time(c.last)
		w.Time(c.deadline)
		w.Len(len(c.events))
		var previous uint64
		for _, number := range c.events {
			w.Uint(number - previous)
			previous = number
		}
	},
	Unpack: func(r *pack.Reader, c *candidate) {
		c.first, c.last, c.deadline = r.Time(), r.Time(), r.Time()
		c.events = make([]uint64, r.Len())
		var number uint64
		for i := range c.events {
			number += r.Uint()
			c.events[i] = number
		}
	},
}

var loggedCodec = deque.Codec[event.Value]{
	Pack:   func(w *pack.Writer, v *event.Value) { w.Value(*v) },
	Unpack: func(r *pack.Reader, v *event.Value) { *v = r.Value() },
}
