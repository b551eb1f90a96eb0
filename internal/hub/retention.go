package hub

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/store"
)

// retentionStep is how many batches retention weighs at a time, across a topic's partitions.
const retentionStep = 32 << 10

// aging is a batch as retention sees it.
type aging struct {
	partition  *partition
	lastOffset int64
	steady     event.Time
	size       int64
}

// retain removes whole batches, oldest first across the partitions, while they
// are too old or while the rest alone fill the topic's size.
func (t *topic) retain(ctx context.Context, now event.Time) error {
	for more := true; more && ctx.Err() == nil; {
		h := t.namespace.hub
		h.mu.RLock()
		config, size := t.config, t.size()
		h.mu.RUnlock()
		cutoff, excess := event.MinTime, int64(math.MinInt64/2)
		if config.Retention > 0 {
			cutoff = now.Add(-config.Retention)
		}
		if config.RetentionSize > 0 {
			excess = size - config.RetentionSize
		}
		if cutoff == event.MinTime && excess <= 0 {
			break
		}
		oldest, cutShort, err := t.oldestBatches(cutoff, excess)
		if err != nil {
			return err
		}
		due := 0
		for ; due < len(oldest) && (oldest[due].steady <= cutoff || oldest[due].size <= excess); due++ {
			excess -= oldest[due].size
		}
		if err := trim(oldest[:due]); err != nil {
			return err
		}
		more = cutShort && due == len(oldest)
	}
	return t.purge()
}

// oldestBatches lists, by age, batches that are not after cutoff or may be
// among the topic's oldest excess bytes. It says so if it left some of those out.
func (t *topic) oldestBatches(cutoff event.Time, excess int64) (oldest []aging, cutShort bool, err error) {
	horizon := event.MaxTime // the list is complete up to here
	for _, p := range t.partitions {
		seen, room, bytes := p.visible(), retentionStep/len(t.partitions), int64(0)
		if seen.first == seen.next {
			continue
		}
		err := p.scan(seen.first, func(i store.Item, last int64, steady event.Time) (bool, error) {
			if last >= seen.next || steady > horizon || steady > cutoff && bytes >= excess {
				return false, nil
			}
			size, err := i.Size()
			oldest = append(oldest, aging{p, last, steady, int64(size)})
			bytes += int64(size)
			if room--; room == 0 {
				horizon, cutShort = steady, true
			}
			return room > 0, err
		})
		if err != nil {
			return nil, false, err
		}
	}
	oldest = slices.DeleteFunc(oldest, func(b aging) bool { return b.steady > horizon })
	slices.SortStableFunc(oldest, func(a, b aging) int { return cmp.Compare(a.steady, b.steady) })
	return oldest, cutShort, nil
}

// trim moves each partition's first offset past its batches. Readers never look
// below that, so it does no harm if the batches outlive a crash or come back.
func trim(batches []aging) error {
	cuts := map[*partition]aging{}
	for _, b := range batches {
		b.size += cuts[b.partition].size
		cuts[b.partition] = b
	}
	var waits []func() error
	for p, cut := range cuts {
		p.hub().litter.Add(cut.size)
		waits = append(waits, p.change(func(e *extent) {
			e.first, e.size = cut.lastOffset+1, max(e.size-cut.size, 0)
			if e.first == e.next {
				e.size = 0
			}
		}))
	}
	return waitForAll(waits)()
}

// DeleteBefore removes a partition's events below an offset, and gives its first offset afterwards.
func (n *Namespace) DeleteBefore(at log.Position) (first int64, err error) {
	p, err := n.findPartition(at.Topic, at.Partition)
	if err != nil {
		return 0, err
	}
	n.hub.janitor.Lock()
	defer n.hub.janitor.Unlock()
	seen := p.visible()
	if at.Offset < 0 || at.Offset > seen.next {
		return 0, p.outOfRange(at.Offset, seen)
	}
	if at.Offset <= seen.first {
		return seen.first, nil
	}
	cut := aging{partition: p, lastOffset: at.Offset - 1}
	err = p.scan(seen.first, func(i store.Item, last int64, _ event.Time) (bool, error) {
		if last > cut.lastOffset {
			return false, nil
		}
		size, err := i.Size()
		cut.size += int64(size)
		return true, err
	})
	if err != nil {
		return 0, err
	}
	return at.Offset, trim([]aging{cut})
}

// purge deletes the batches that lie below their partitions' first offsets.
func (t *topic) purge() error {
	var errs []error
	for _, p := range t.partitions {
		if first := p.visible().first; first > p.purgedTo {
			err := errors.Join(
				p.hub().store.Purge(p.key(kindBatch), p.key(kindBatch).i64(first)),
				p.hub().store.Purge(p.key(kindStretch), p.key(kindStretch).i64(first)),
				p.purgeAborted(first),
			)
			if len(p.lost.within(p.purgedTo, first)) > 0 {
				err = errors.Join(err, p.hub().store.Purge(p.key(kindLoss), p.key(kindLoss).i64(first)))
			}
			if err == nil {
				p.purgedTo = first
			}
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}
