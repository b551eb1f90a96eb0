package hub

import (
	"fmt"
	"sort"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/store"
)

// Follow implements [log.Log].
func (n *Namespace) Follow(from []log.Position, options log.ReadOptions) log.Follower {
	return log.NewReader(n, from, options)
}

// Read implements log.Log.
func (n *Namespace) Read(from log.Position, maxBytes int) (log.Fetch, error) {
	p, err := n.findPartition(from.Topic, from.Partition)
	if err != nil {
		return log.Fetch{}, err
	}
	return p.readCommitted(from.Offset, maxBytes)
}

// read gives batches as they are stored, whatever their role.
func (p *partition) read(offset int64, maxBytes int) (log.Fetch, error) {
	for {
		seen, batches := p.readFresh(offset, maxBytes)
		from := max(offset, seen.first)
		if len(batches) == 0 && from < seen.next {
			var err error
			if batches, err = p.readStored(from, seen, maxBytes); err != nil {
				// What seems to be missing may have just been removed on purpose.
				if now := p.visible(); now.first != seen.first || now.hasGaps() != seen.hasGaps() {
					continue
				}
				if _, gone := p.topic.namespace.findTopic(p.topic.name); gone != nil {
					err = gone
				}
				return log.Fetch{}, err
			}
			if p.visible().first > from {
				continue // in a compacted partition, expiry would have passed for a gap
			}
		}
		f := log.Fetch{Batches: batches, Expired: from - offset}
		if len(batches) == 0 {
			f.End = seen.next
		}
		return f, nil
	}
}

func (p *partition) readFresh(offset int64, maxBytes int) (extent, []*log.Batch) {
	p.hub().mu.RLock()
	defer p.hub().mu.RUnlock()
	offset = max(offset, p.first)
	if offset >= p.next || len(p.fresh) == 0 || offset < p.fresh[0].FirstOffset {
		return p.extent, nil
	}
	var batches []*log.Batch
	for _, b := range p.fresh[sort.Search(len(p.fresh), func(i int) bool { return p.fresh[i].LastOffset >= offset }):] {
		batches = append(batches, b)
		if maxBytes -= b.Size(); maxBytes <= 0 {
			break
		}
	}
	return p.extent, batches
}

// readStored gives the whole batches that come before any damage, and the
// damage as an error only if it comes first.
func (p *partition) readStored(from int64, seen extent, maxBytes int) (batches []*log.Batch, err error) {
	if from = p.lost.skip(from); from >= seen.next {
		return nil, nil
	}
	err = p.scan(from, func(i store.Item, last int64, _ event.Time) (bool, error) {
		if last >= seen.next || len(batches) > 0 && len(p.lost.within(from, last)) > 0 {
			return false, nil
		}
		stored, err := i.Unchecked()
		if err != nil {
			return false, err
		}
		b, err := log.ParseBatch(p.topic.name, p.number, stored)
		switch {
		case err != nil:
			return false, p.place(from, last, err)
		case b.LastOffset != last:
			return false, p.place(from, last, fmt.Errorf("%w: another batch stands in their place", log.ErrCorrupt))
		case b.FirstOffset > from && !seen.hasGaps():
			return false, p.place(from, b.FirstOffset-1, errMissing)
		}
		batches, from = append(batches, b), last+1
		maxBytes -= b.Size()
		return maxBytes > 0, nil
	})
	switch {
	case len(batches) > 0:
		return batches, nil
	case err == nil && !seen.hasGaps():
		return nil, p.place(from, seen.next-1, errMissing)
	}
	return nil, err
}

var errMissing = fmt.Errorf("%w: the events are missing", log.ErrCorrupt)

func (p *partition) place(first, last int64, err error) error {
	return fmt.Errorf("topic %q, partition %d, offsets %d to %d: %w", p.topic.name, p.number, first, last, err)
}

// scan visits the stored batches from the one that holds or follows an offset.
func (p *partition) scan(from int64, visit func(i store.Item, lastOffset int64, steady event.Time) (more bool, err error)) error {
	return p.hub().store.Scan(p.key(kindBatch), p.key(kindBatch).i64(from), func(i store.Item) (bool, error) {
		last, steady := parseBatchKey(i.Key())
		return visit(i, last, steady)
	})
}

// filedAt gives the steady times of batches that have just been read, and cannot have been removed since.
func (p *partition) filedAt(batches []*log.Batch) (times []event.Time, err error) {
	err = p.scan(batches[0].LastOffset, func(_ store.Item, last int64, steady event.Time) (bool, error) {
		if last == batches[len(times)].LastOffset {
			times = append(times, steady)
		}
		return len(times) < len(batches), nil
	})
	if err == nil && len(times) < len(batches) {
		err = p.place(batches[len(times)].FirstOffset, batches[len(times)].LastOffset, errMissing)
	}
	return times, err
}

// OffsetAt gives the offset from which a partition's events arrived at or
// after a time. That is the next offset if none has.
func (n *Namespace) OffsetAt(topic string, partition int32, arrived event.Time) (int64, error) {
	p, err := n.findPartition(topic, partition)
	if err != nil {
		return 0, err
	}
	return p.offsetAt(arrived)
}

// offsetAt can bisect because steady time never goes back.
func (p *partition) offsetAt(arrived event.Time) (int64, error) {
	seen, at := p.visible(), p.topic.namespace.clock.steadyAt(arrived)
	low, high := seen.first, seen.next
	for low < high {
		middle := low + (high-low)/2
		err := p.scan(middle, func(_ store.Item, last int64, steady event.Time) (bool, error) {
			if steady < at && last < seen.next {
				low = last + 1
			}
			return false, nil
		})
		if err != nil {
			return 0, err
		}
		if low <= middle {
			high = middle
		}
	}
	return low, nil
}

// Start is a place in every partition of a topic. The zero Start is the oldest event.
type Start struct {
	kind   startKind
	offset int64
	time   event.Time
}

type startKind uint8

const (
	startOldest startKind = iota
	startLatest
	startOffset
	startTime
)

// Latest is the place after the newest event that can be read.
func Latest() Start { return Start{kind: startLatest} }

// AtOffset is an offset, or the end of a partition that has not come so far.
// A reader that starts below the oldest event is told what has expired.
func AtOffset(offset int64) Start { return Start{kind: startOffset, offset: offset} }

// AtTime is the first event that arrived at or after t.
func AtTime(t event.Time) Start { return Start{kind: startTime, time: t} }

func (s Start) in(p *partition) (int64, error) {
	switch seen := p.visible(); s.kind {
	case startLatest:
		return seen.stable(), nil
	case startOffset:
		return min(max(s.offset, 0), seen.next), nil
	case startTime:
		return p.offsetAt(s.time)
	default:
		return seen.first, nil
	}
}

// Positions gives the position of a Start in each partition of a topic.
func (n *Namespace) Positions(topic string, start Start) ([]log.Position, error) {
	t, err := n.findTopic(topic)
	if err != nil {
		return nil, err
	}
	positions := make([]log.Position, len(t.partitions))
	for i, p := range t.partitions {
		offset, err := start.in(p)
		if err != nil {
			return nil, err
		}
		positions[i] = p.at(offset)
	}
	return positions, nil
}
