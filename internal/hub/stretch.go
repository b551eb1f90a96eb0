package hub

import (
	"cmp"
	"math"
	"slices"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/store"
)

const stretchSize = 1 << 20

// stretch is a run of a partition's batches. Events' own times come in any
// order, so a search by time cannot bisect. It passes over the stretches whose
// latest time is too early, each of which is stored under its last offset.
type stretch struct {
	size   int64
	latest int64 // in milliseconds
}

func (s *stretch) add(b *log.Batch) {
	s.size += int64(b.Size())
	s.latest = max(s.latest, b.LatestMillis())
}

// closeStretch ends at most one, so that a commit's weight is known ahead. Others grow until their turn.
func closeStretch(entries []store.Entry, written []*target) []store.Entry {
	var longest *partition
	for _, w := range written {
		if p := w.partition; p.staged.stretch.size >= stretchSize && (longest == nil || p.staged.stretch.size > longest.staged.stretch.size) {
			longest = p
		}
	}
	if longest == nil {
		return entries
	}
	e := &longest.staged
	entries = append(entries, store.Record(longest.key(kindStretch).i64(e.next-1), key(nil).i64(e.stretch.latest)))
	e.stretch = stretch{}
	return entries
}

// span is the offsets of a stretch from one up to another.
type span struct{ from, to, latest int64 }

// spans lists the stretches below an offset that reach a time.
func (p *partition) spans(seen extent, to, millis int64) (found []span, err error) {
	from := seen.first
	add := func(end, latest int64) {
		if end = min(end, to); end > from && latest >= millis {
			found = append(found, span{from, end, latest})
		}
		from = max(from, end)
	}
	err = p.hub().store.Records(p.key(kindStretch), func(suffix, value []byte) error {
		k, f := fields(suffix), fields(value)
		add(k.i64()+1, f.i64())
		return nil
	})
	add(to, seen.stretch.latest)
	return found, asCorrupt(err)
}

// Timed is an event's offset and its timestamp in milliseconds.
type Timed struct{ Offset, Millis int64 }

// NotFound is what a search by time gives when there is no such event.
func NotFound() Timed { return Timed{-1, -1} }

// FirstSince finds the first event whose own time is at or after millis.
func (n *Namespace) FirstSince(topic string, partition int32, millis int64, level Isolation) (Timed, error) {
	p, err := n.findPartition(topic, partition)
	if err != nil {
		return NotFound(), err
	}
	seen, found := p.visible(), NotFound()
	spans, err := p.spans(seen, seen.end(level), millis)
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
	p, err := n.findPartition(topic, partition)
	if err != nil {
		return NotFound(), err
	}
	seen, found := p.visible(), NotFound()
	spans, err := p.spans(seen, seen.next, math.MinInt64)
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

func (p *partition) eachTime(s span, visit func(Timed) (more bool)) error {
	var events []event.Event
	for from := s.from; from < s.to; {
		f, err := p.read(from, stretchSize)
		if err != nil || len(f.Batches) == 0 {
			return err
		}
		for _, b := range f.Batches {
			if from = b.LastOffset + 1; b.Role == log.Marker {
				continue
			}
			if events, err = b.Events(events[:0]); err != nil {
				return err
			}
			for i := range events {
				if e := &events[i]; e.Offset >= s.to || e.Offset >= s.from && !visit(Timed{e.Offset, log.Millis(e.Time)}) {
					return nil
				}
			}
		}
	}
	return nil
}
