package hub

import (
	"cmp"
	"context"
	"errors"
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

// limits is what may go from a topic in one step of retention.
type limits struct {
	cutoff event.Time // batches are too old up to here
	excess int64      // bytes beyond the topic's size
	unread []int64    // for each partition, the first offset that a reader of the file needs
	// sourced says that size spares what is unread too, as sources wait instead. Clients cannot be made to.
	sourced bool
}

// allow reports whether a batch may go, by age or, if it is surplus, by size.
func (l limits) allow(b aging, surplus bool) bool {
	read := b.lastOffset < l.unread[b.partition.number]
	return read && b.steady <= l.cutoff || surplus && (read || !l.sourced)
}

func ageCutoff(config log.TopicConfig, now event.Time) event.Time {
	if config.Retention == 0 {
		return event.MinTime
	}
	return now.Add(-config.Retention)
}

// retain removes whole batches, oldest first across the partitions, while they are
// too old or while the rest alone fill the topic's size. It waits for the file's readers.
func (t *topic) retain(ctx context.Context, now event.Time) (err error) {
	for more := true; more && ctx.Err() == nil; {
		config, size := t.settingsAndSize()
		readers := t.namespace.currentReaders() // after the settings, which are changed after the readers
		l := limits{cutoff: ageCutoff(config, now), sourced: readers.Sourced(t.name)}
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

// due picks what goes from a list by age. A batch that stays keeps the rest of its partition.
func (l limits) due(oldest []aging) (due []aging) {
	stays, fits := map[*partition]bool{}, false
	for _, b := range oldest {
		fits = fits || b.size > l.excess && b.steady > l.cutoff
		if stays[b.partition] || !l.allow(b, !fits && b.size <= l.excess) {
			stays[b.partition] = true
			continue
		}
		due = append(due, b)
		l.excess -= b.size
	}
	return due
}

// hasAged reports whether any partition has a batch from its offset on that is not after cutoff.
func (t *topic) hasAged(from []int64, cutoff event.Time) (aged bool, err error) {
	for i, p := range t.partitions {
		seen := p.visible()
		if cutoff == event.MinTime || seen.lag(from[i]) == 0 {
			continue
		}
		err := p.scan(max(from[i], seen.first), func(_ store.Item, _ int64, steady event.Time) (bool, error) {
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
func (t *topic) oldestBatches(l limits) (oldest []aging, cutShort bool, err error) {
	horizon := event.MaxTime // the list is complete up to here
	for _, p := range t.partitions {
		seen, room, bytes := p.visible(), retentionStep/len(t.partitions), int64(0)
		if seen.first == seen.next {
			continue
		}
		err := p.scan(seen.first, func(i store.Item, last int64, steady event.Time) (bool, error) {
			b := aging{partition: p, lastOffset: last, steady: steady}
			if last >= seen.next || steady > horizon || !l.allow(b, bytes < l.excess) {
				return false, nil
			}
			size, err := i.Size()
			b.size = int64(size)
			oldest = append(oldest, b)
			bytes += b.size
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
