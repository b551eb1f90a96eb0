package operators

import (
	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/operators/internal/deque"
	"github.com/weir/weir/operators/internal/expiry"
	"github.com/weir/weir/operators/internal/pack"
)

// track is one group's stored candidates, with the detector and the key that are needed to reach them.
type track struct {
	cell *trackCell // nil if the group has no state
	d    *detector
	key  []byte
}

// describe makes row hold the group and the events that c has taken so far.
func (t track) describe(row *event.Row, c *candidate, at event.Time) {
	t.d.pattern.group.Start(row, at, t.key)
	for i, stage := range t.d.pattern.stages {
		if stage.from < len(c.events) {
			row.Set(stage.field, t.stageValue(c, i))
		}
	}
}

func (t track) stageValue(c *candidate, i int) event.Value {
	stage, d := &t.d.pattern.stages[i], t.d
	d.elements = d.elements[:0]
	for _, number := range c.events[stage.from:min(stage.to, len(c.events))] {
		d.elements = append(d.elements, *t.events().At(int(number - t.cell.trimmed)))
	}
	if stage.array {
		return event.Array(d.elements...)
	}
	return d.elements[0]
}

func (t track) discard() {
	for i := range t.cell.queues {
		t.queue(i).Clear()
	}
	t.events().Clear()
	t.d.table.Delete(t.key)
}

func (t track) queue(i int) deque.Deque[candidate] { return t.d.queues[i].Of(t.key, &t.cell.queues[i]) }

func (t track) events() deque.Deque[event.Value] { return t.d.logs.Of(t.key, &t.cell.log) }

// trackCell is what detect keeps for one group.
type trackCell struct {
	expiry.TTL
	queues         []deque.List[candidate] // by the stage that they wait for
	log            deque.List[event.Value] // the events that candidates have taken
	trimmed        uint64                  // the number of the log's first event
	absence, sweep expiry.Alarm
}

func (c *trackCell) AppendBinary(b []byte) ([]byte, error) {
	w := pack.Writer(b)
	c.PackTTL(&w)
	c.absence.Pack(&w)
	c.sweep.Pack(&w)
	w.Uint(c.trimmed)
	c.log.Pack(&w, loggedCodec)
	for i := range c.queues {
		c.queues[i].Pack(&w, candidateCodec)
	}
	return w, nil
}

func (c *trackCell) UnmarshalBinary(b []byte) error {
	r := pack.NewReader(b)
	c.UnpackTTL(r)
	c.absence.Unpack(r)
	c.sweep.Unpack(r)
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

// accepts reports whether an event at this time can advance or end c.
// After a flush, an event may come that is older than c's last one.
func (c *candidate) accepts(at event.Time) bool { return c.last <= at && at <= c.deadline }

// olderThan reports whether c comes first in time order, or other is no candidate.
func (c candidate) olderThan(other candidate) bool {
	switch {
	case other.events == nil:
		return true
	case c.first != other.first:
		return c.first < other.first
	}
	return c.events[0] < other.events[0]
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
