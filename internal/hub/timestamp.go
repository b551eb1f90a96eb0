package hub

import (
	"cmp"
	"math"
	"slices"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/hub/layout"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/store"
)

const stretchSize = 1 << 20

// closeStretch ends the longest stretch that is full. It ends only one, so that a commit's weight is known
// ahead. The others grow until a later commit.
func closeStretch(entries []store.Entry, written []*target) []store.Entry {
	var longest *Partition
	size := int64(stretchSize - 1)
	for _, w := range written {
		if p := w.partition; p.staged.Stretch.Size > size {
			longest, size = p, p.staged.Stretch.Size
		}
	}
	if longest == nil {
		return entries
	}
	e := &longest.staged
	key := longest.Keys().Key(layout.KindStretch).I64(e.Next - 1)
	entries = append(entries, store.Record(key, layout.Key(nil).I64(e.Stretch.Latest)))
	e.Stretch = layout.Stretch{}
	return entries
}

// span is the offsets of a stretch, from one up to another, and its latest time in milliseconds.
type span struct{ from, to, latest int64 }

// spans lists the stretches below an offset that reach a time.
func (p *Partition) spans(seen layout.Extent, to, millis int64) (found []span, err error) {
	from := seen.First
	add := func(end, latest int64) {
		end = min(end, to)
		if end > from && latest >= millis {
			found = append(found, span{from, end, latest})
		}
		from = max(from, end)
	}
	err = p.hub().store.Records(p.Keys().Key(layout.KindStretch), func(suffix, value []byte) error {
		k, f := layout.Fields(suffix), layout.Fields(value)
		add(k.I64()+1, f.I64())
		return nil
	})
	add(to, seen.Stretch.Latest)
	return found, AsCorrupt(err)
}

// Timed is an event's offset and its timestamp in milliseconds.
type Timed struct{ Offset, Millis int64 }

// NotFound is what a search by time gives when there is no such event.
func NotFound() Timed { return Timed{-1, -1} }

// FirstSince finds the first event whose own time is at or after millis.
func (n *Namespace) FirstSince(topic string, partition int32, millis int64, level Isolation) (Timed, error) {
	p, err := n.FindPartition(topic, partition)
	if err != nil {
		return NotFound(), err
	}
	seen, found := p.Extent(), NotFound()
	spans, err := p.spans(seen, offsetsOf(seen).End(level), millis)
	for i := 0; i < len(spans) && err == nil && found == NotFound(); i++ {
		err = p.eachTime(spans[i], func(t Timed) bool {
			if t.Millis >= millis {
				found = t
			}
			return t.Millis < millis
		})
	}
	return found, err
}

// Newest finds the first of the events that have the greatest time of their own.
func (n *Namespace) Newest(topic string, partition int32) (Timed, error) {
	p, err := n.FindPartition(topic, partition)
	if err != nil {
		return NotFound(), err
	}
	seen, found := p.Extent(), NotFound()
	spans, err := p.spans(seen, seen.Next, math.MinInt64)
	// A stretch may have lost its latest event, so the next best is tried until none can do better.
	slices.SortStableFunc(spans, func(a, b span) int { return cmp.Compare(b.latest, a.latest) })
	for i := 0; i < len(spans) && err == nil && spans[i].latest > found.Millis; i++ {
		err = p.eachTime(spans[i], func(t Timed) bool {
			if t.Millis > found.Millis {
				found = t
			}
			return true
		})
	}
	return found, err
}

func (p *Partition) eachTime(s span, visit func(Timed) (more bool)) error {
	var events []event.Event
	for from := s.from; from < s.to; {
		f, err := p.ReadRaw(from, stretchSize)
		if err != nil || len(f.Batches) == 0 {
			return err
		}
		for _, b := range f.Batches {
			from = b.LastOffset + 1
			if b.Role == log.Marker {
				continue
			}
			if events, err = b.Events(events[:0]); err != nil {
				return err
			}
			for i := range events {
				e := &events[i]
				if e.Offset >= s.to {
					return nil
				}
				if e.Offset >= s.from && !visit(Timed{e.Offset, log.Millis(e.Time)}) {
					return nil
				}
			}
		}
	}
	return nil
}
