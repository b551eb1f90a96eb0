package hub

import (
	"cmp"
	"fmt"
	"sort"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/hub/layout"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/store"
)

// Follow implements [log.Log].
func (n *Namespace) Follow(from []log.Position, options log.ReadOptions) log.Follower {
	return log.NewReader(n, from, options)
}

// Read implements log.Log.
func (n *Namespace) Read(from log.Position, maxBytes int) (log.Fetch, error) {
	p, err := n.FindPartition(from.Topic, from.Partition)
	if err != nil {
		return log.Fetch{}, err
	}
	return p.ReadCommitted(from.Offset, maxBytes)
}

// ReadRaw gives batches as they are stored, also markers and those of open or aborted transactions.
func (p *Partition) ReadRaw(offset int64, maxBytes int) (log.Fetch, error) {
	for {
		seen, batches := p.readCached(offset, maxBytes)
		from := max(offset, seen.First)
		if len(batches) == 0 && from < seen.Next {
			var err error
			batches, err = p.readStored(from, seen, maxBytes)
			now := p.Extent()
			if err != nil {
				// What seems to be missing may have just been removed on purpose.
				if now.First != seen.First || now.HasGaps() != seen.HasGaps() {
					continue
				}
				_, deleted := p.Topic.namespace.FindTopic(p.Topic.Name)
				return log.Fetch{}, cmp.Or(deleted, err)
			}
			if now.First > from {
				continue // in a compacted partition, what has just expired would pass for a gap
			}
		}
		f := log.Fetch{Batches: batches, Expired: from - offset}
		if len(batches) == 0 {
			f.End = seen.Next
		}
		return f, nil
	}
}

func (p *Partition) readCached(offset int64, maxBytes int) (layout.Extent, []*log.Batch) {
	p.Topic.namespace.mu.RLock()
	defer p.Topic.namespace.mu.RUnlock()
	offset = max(offset, p.visible.First)
	if offset >= p.visible.Next || len(p.cached) == 0 || offset < p.cached[0].FirstOffset {
		return p.visible, nil
	}
	var batches []*log.Batch
	for _, b := range p.cached[sort.Search(len(p.cached), func(i int) bool { return p.cached[i].LastOffset >= offset }):] {
		batches = append(batches, b)
		maxBytes -= b.Size()
		if maxBytes <= 0 {
			break
		}
	}
	return p.visible, batches
}

// readStored gives the whole batches that come before any damage, and the
// damage as an error only if it comes first.
func (p *Partition) readStored(from int64, seen layout.Extent, maxBytes int) (batches []*log.Batch, err error) {
	from = p.lost.Skip(from)
	if from >= seen.Next {
		return nil, nil
	}
	err = p.scan(from, func(i store.Item, last int64, _ event.Time) (bool, error) {
		if last >= seen.Next || len(batches) > 0 && len(p.lost.Within(from, last)) > 0 {
			return false, nil
		}
		stored, err := i.Unchecked()
		if err != nil {
			return false, err
		}
		b, err := log.ParseBatch(p.Topic.Name, p.Number, stored)
		switch {
		case err != nil:
			return false, p.withOffsets(from, last, err)
		case b.LastOffset != last:
			return false, p.withOffsets(from, last, fmt.Errorf("%w: another batch stands in their place",
				log.ErrCorrupt))
		case b.FirstOffset > from && !seen.HasGaps():
			return false, p.withOffsets(from, b.FirstOffset-1, errMissing)
		}
		batches, from = append(batches, b), last+1
		maxBytes -= b.Size()
		return maxBytes > 0, nil
	})
	switch {
	case len(batches) > 0:
		return batches, nil
	case err == nil && !seen.HasGaps():
		return nil, p.withOffsets(from, seen.Next-1, errMissing)
	}
	return nil, err
}

var errMissing = fmt.Errorf("%w: the events are missing", log.ErrCorrupt)

func (p *Partition) withOffsets(first, last int64, err error) error {
	return fmt.Errorf("topic %q, partition %d, offsets %d to %d: %w", p.Topic.Name, p.Number, first, last, err)
}

// scan visits the stored batches from the one that holds or follows an offset.
func (p *Partition) scan(from int64, visit layout.BatchVisitor) error {
	return p.Keys().ScanBatches(p.hub().store, from, visit)
}

// steadyTimes gives the times in the keys of batches that have just been read, and cannot have been removed since.
func (p *Partition) steadyTimes(batches []*log.Batch) (times []event.Time, err error) {
	err = p.scan(batches[0].LastOffset, func(_ store.Item, last int64, steady event.Time) (bool, error) {
		if last == batches[len(times)].LastOffset {
			times = append(times, steady)
		}
		return len(times) < len(batches), nil
	})
	if err == nil && len(times) < len(batches) {
		err = p.withOffsets(batches[len(times)].FirstOffset, batches[len(times)].LastOffset, errMissing)
	}
	return times, err
}

// OffsetAt gives the offset from which a partition's events arrived at or
// after a time. That is the next offset if none has.
func (n *Namespace) OffsetAt(topic string, partition int32, arrived event.Time) (int64, error) {
	p, err := n.FindPartition(topic, partition)
	if err != nil {
		return 0, err
	}
	return p.offsetAt(arrived)
}

// offsetAt can bisect because steady time never goes back.
func (p *Partition) offsetAt(arrived event.Time) (int64, error) {
	seen, at := p.Extent(), p.Topic.namespace.clock.steadyAt(arrived)
	low, high := seen.First, seen.Next
	for low < high {
		middle := low + (high-low)/2
		err := p.scan(middle, func(_ store.Item, last int64, steady event.Time) (bool, error) {
			if steady < at && last < seen.Next {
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
