package hub

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/hub/layout"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/store"
)

// retentionStep is how many batches retention weighs at a time, across a topic's partitions.
const retentionStep = 32 << 10

// agedBatch is a batch as retention sees it.
type agedBatch struct {
	partition  *Partition
	lastOffset int64
	steady     event.Time
	size       int64
}

// retentionLimits is what may go from a topic in one step of retention.
type retentionLimits struct {
	cutoff event.Time // batches are too old up to here
	excess int64      // bytes beyond the topic's size
	unread []int64    // for each partition, the first offset that a reader of the file needs
	// sourced says that a source feeds the topic. Size then spares unread events too, since a source can be
	// made to wait. Clients cannot.
	sourced bool
}

// allow reports whether a batch may go, by age or, if it is surplus, by size.
func (l retentionLimits) allow(b agedBatch, surplus bool) bool {
	isRead := b.lastOffset < l.unread[b.partition.Number]
	byAge := isRead && b.steady <= l.cutoff
	bySize := surplus && (isRead || !l.sourced)
	return byAge || bySize
}

func ageCutoff(config log.TopicConfig, now event.Time) event.Time {
	if config.Retention == 0 {
		return event.MinTime
	}
	return now.Add(-config.Retention)
}

// retain removes whole batches, oldest first across the partitions, while they are
// too old or while the rest alone fill the topic's size. It waits for the file's readers.
func (t *Topic) retain(ctx context.Context, now event.Time) (err error) {
	for more := true; more && ctx.Err() == nil; {
		config, size := t.configAndSize()
		readers := t.namespace.currentReaders() // after the settings, which are changed after the readers
		l := retentionLimits{cutoff: ageCutoff(config, now), sourced: readers.stored.Sourced(t.Name)}
		if readers.unknown {
			l.cutoff = event.MinTime
		}
		if config.RetentionSize > 0 {
			l.excess = size - config.RetentionSize
		}
		if l.cutoff == event.MinTime && l.excess <= 0 {
			break
		}
		if l.unread, err = t.firstUnread(readers); err != nil {
			return err
		}
		oldest, cutShort, err := t.oldestBatches(l)
		if err != nil {
			return err
		}
		due := l.due(oldest)
		if err := trim(due); err != nil {
			return err
		}
		more = cutShort && len(due) == len(oldest)
	}
	return t.purge()
}

// due picks what goes from a list that is sorted by age. A batch that stays keeps the rest of its partition.
func (l retentionLimits) due(oldest []agedBatch) (due []agedBatch) {
	stays := map[*Partition]bool{}
	sizeReached := false // a batch has been kept for its size, so no newer one goes for that reason
	for _, b := range oldest {
		if b.size > l.excess && b.steady > l.cutoff {
			sizeReached = true
		}
		surplus := !sizeReached && b.size <= l.excess
		if stays[b.partition] || !l.allow(b, surplus) {
			stays[b.partition] = true
			continue
		}
		due = append(due, b)
		l.excess -= b.size
	}
	return due
}

// hasAged reports whether any partition has a batch from its offset on that is not after cutoff.
func (t *Topic) hasAged(from []int64, cutoff event.Time) (aged bool, err error) {
	for i, p := range t.Partitions {
		seen := p.Extent()
		if cutoff == event.MinTime || seen.Lag(from[i]) == 0 {
			continue
		}
		err := p.scan(max(from[i], seen.First), func(_ store.Item, _ int64, steady event.Time) (bool, error) {
			aged = steady <= cutoff
			return false, nil
		})
		if aged || err != nil {
			return aged, err
		}
	}
	return false, nil
}

// oldestBatches lists, by age, the batches that may be due. It says so if it left some of those out.
func (t *Topic) oldestBatches(l retentionLimits) (oldest []agedBatch, cutShort bool, err error) {
	horizon := event.MaxTime // the list is complete up to here
	for _, p := range t.Partitions {
		seen, room, bytes := p.Extent(), retentionStep/len(t.Partitions), int64(0)
		if seen.First == seen.Next {
			continue
		}
		err := p.scan(seen.First, func(i store.Item, last int64, steady event.Time) (bool, error) {
			b := agedBatch{partition: p, lastOffset: last, steady: steady}
			if last >= seen.Next || steady > horizon || !l.allow(b, bytes < l.excess) {
				return false, nil
			}
			size, err := i.Size()
			b.size = int64(size)
			oldest = append(oldest, b)
			bytes += b.size
			room--
			if room == 0 {
				horizon, cutShort = steady, true
			}
			return room > 0, err
		})
		if err != nil {
			return nil, false, err
		}
	}
	oldest = slices.DeleteFunc(oldest, func(b agedBatch) bool { return b.steady > horizon })
	slices.SortStableFunc(oldest, func(a, b agedBatch) int { return cmp.Compare(a.steady, b.steady) })
	return oldest, cutShort, nil
}

// trim moves each partition's first offset past its batches. Readers never look
// below that, so it does no harm if the batches outlive a crash or come back.
func trim(batches []agedBatch) error {
	cuts := map[*Partition]agedBatch{}
	for _, b := range batches {
		b.size += cuts[b.partition].size
		cuts[b.partition] = b
	}
	var waits []func() error
	for p, cut := range cuts {
		p.hub().garbage.Add(cut.size)
		waits = append(waits, p.change(func(e *layout.Extent) {
			e.First, e.Size = cut.lastOffset+1, max(e.Size-cut.size, 0)
			if e.First == e.Next {
				e.Size = 0
			}
		}))
	}
	return waitForAll(waits)()
}

// DeleteBefore removes a partition's events below an offset, and gives its first offset afterwards.
func (n *Namespace) DeleteBefore(at log.Position) (first int64, err error) {
	p, err := n.FindPartition(at.Topic, at.Partition)
	if err != nil {
		return 0, err
	}
	n.cleaning.Lock()
	defer n.cleaning.Unlock()
	seen := p.Extent()
	if at.Offset < 0 || at.Offset > seen.Next {
		return 0, p.OutOfRange(at.Offset, seen)
	}
	if at.Offset <= seen.First {
		return seen.First, nil
	}
	cut := agedBatch{partition: p, lastOffset: at.Offset - 1}
	err = p.scan(seen.First, func(i store.Item, last int64, _ event.Time) (bool, error) {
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
	return at.Offset, trim([]agedBatch{cut})
}

// purge deletes the batches that lie below their partitions' first offsets.
func (t *Topic) purge() error {
	var errs []error
	for _, p := range t.Partitions {
		if first := p.Extent().First; first > p.purgedTo {
			err := errors.Join(
				p.hub().store.Purge(p.Keys().Key(layout.KindBatch), p.Keys().Key(layout.KindBatch).I64(first)),
				p.hub().store.Purge(p.Keys().Key(layout.KindStretch), p.Keys().Key(layout.KindStretch).I64(first)),
				p.purgeAborted(first),
			)
			if len(p.lost.Within(p.purgedTo, first)) > 0 {
				err = errors.Join(err, p.hub().store.Purge(p.Keys().Key(layout.KindLoss), p.Keys().Key(layout.KindLoss).I64(first)))
			}
			if err == nil {
				p.purgedTo = first
			}
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}
