package hub

import (
	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
)

// Span is the range of events that a reader of one partition can get.
type Span struct {
	First, Last int64      // offsets; if there are no events, Last is the one before First
	Arrived     event.Time // of the last, or 0
}

// Span gives the events that can be read. It skips the markers and aborted batches at the end,
// so that a reader can reach Last.
func (n *Namespace) Span(topic string, partition int32) (Span, error) {
	p, err := n.FindPartition(topic, partition)
	if err != nil {
		return Span{}, err
	}
	seen := p.Extent()
	for back, end := int64(1), seen.Stable(); end > seen.First; back *= 2 {
		from := max(end-back, seen.First)
		if last, err := p.lastBatchIn(from, end); err != nil {
			return Span{}, err
		} else if last != nil {
			return Span{seen.First, last.LastOffset, last.Arrived}, nil
		}
		end = from
	}
	return Span{First: seen.Stable(), Last: seen.Stable() - 1}, nil
}

// lastBatchIn gives the last that can be read of those that reach into some offsets, or nil.
func (p *Partition) lastBatchIn(from, end int64) (last *log.Batch, err error) {
	for from < end {
		f, err := p.ReadCommitted(from, 0)
		if err != nil || len(f.Batches) == 0 {
			return last, err
		}
		last = f.Batches[len(f.Batches)-1]
		from = last.LastOffset + 1
	}
	return last, nil
}
