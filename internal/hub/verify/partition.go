package verify

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/hub/layout"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/status"
	"github.com/weir/weir/internal/store"
)

// partitionCheck walks a partition's batches, and works out its true extent.
type partitionCheck struct {
	walk      *walk
	namespace *namespaceCheck
	p         *partition

	actual layout.Extent // every offset below its Next is accounted for
	lost   layout.Losses
	causes []string                         // one for each loss
	open   map[int64]layout.OpenTransaction // by producer
}

func (n *namespaceCheck) checkPartition(p *partition) error {
	if !p.hasRecord && p.topic.config.Compact {
		p.extent.CompactedAt = 1 // it may have been compacted, so gaps are no sign of damage
	}
	c := &partitionCheck{walk: n.walk, namespace: n, p: p, actual: p.extent, open: map[int64]layout.OpenTransaction{}}
	c.actual.Next, c.actual.Size, c.actual.Open = p.extent.First, 0, nil
	if err := p.keys.ScanBatches(n.walk.store, p.extent.First, c.checkBatch); err != nil {
		return err
	}
	c.gapTo(p.extent.Next)
	c.lose(p.reached, causeMissing)
	if err := c.endTransactions(); err != nil {
		return err
	}
	return c.conclude()
}

func (c *partitionCheck) checkBatch(i store.Item, last int64, steady event.Time) (more bool, err error) {
	stored, err := i.Unchecked()
	if err != nil {
		return false, err
	}
	b := c.p.wholeBatch(last, stored)
	if b == nil {
		c.lose(last+1, causeUnreadable)
		return true, nil
	}
	c.gapTo(b.FirstOffset)
	c.actual.Next = last + 1
	c.actual.Size += int64(len(stored))

	head := &c.namespace.head
	head.Seq = max(head.Seq, b.LastSeq+1)
	head.Steady = max(head.Steady, steady)

	c.walk.result.Whole.Bytes += int64(len(stored))
	if b.Role != log.Marker && !hub.IsInternal(c.p.topic.config.Name) {
		c.walk.result.Whole.Events += int64(b.Count)
	}
	entry := store.SelfChecked(c.p.keys.BatchKey(last, steady), stored)
	return true, errors.Join(c.trackTransactions(b), c.walk.keep(entry))
}

// wholeBatch gives nil for a batch that is damaged.
func (p *partition) wholeBatch(lastOffset int64, stored []byte) *log.Batch {
	b, err := log.ParseBatch(p.topic.config.Name, p.keys.Number, stored)
	if err == nil && b.LastOffset == lastOffset && b.Check() == nil {
		return b
	}
	return nil
}

// gapTo accounts for offsets that no batch has.
func (c *partitionCheck) gapTo(offset int64) {
	switch {
	case !c.p.extent.HasGaps():
		c.lose(offset, causeMissing)
	case c.walk.store.MayHaveLost(c.p.keys.Key(layout.KindBatch)):
		c.lose(offset, causeMissing+", unless compaction had removed them")
	default:
		c.actual.Next = max(c.actual.Next, offset)
	}
}

// lose accounts for the offsets below one as lost, except those that an earlier salvage lost.
func (c *partitionCheck) lose(below int64, cause string) {
	next := c.p.salvaged.Skip(c.actual.Next)
	for next < below {
		l := layout.Loss{First: next, Last: below - 1}
		if earlier := c.p.salvaged.Within(next, below); len(earlier) > 0 {
			l.Last = earlier[0].First - 1
		}
		i := len(c.lost) - 1
		continuesLast := i >= 0 && c.lost[i].Last+1 == l.First && c.causes[i] == cause
		if continuesLast {
			c.lost[i].Last = l.Last
		} else {
			c.lost = append(c.lost, l)
			c.causes = append(c.causes, cause)
		}
		next = c.p.salvaged.Skip(l.Last + 1)
	}
	c.actual.Next = next
}

// trackTransactions follows them through the batches, so that no aborted event is shown for want of a record.
func (c *partitionCheck) trackTransactions(b *log.Batch) error {
	o, isOpen := c.open[b.ProducerID]
	if b.Role == log.InTransaction && !isOpen {
		c.open[b.ProducerID] = layout.OpenTransaction{Producer: b.ProducerID, Offset: b.FirstOffset, Seq: b.FirstSeq}
	}
	if b.Role != log.Marker {
		return nil
	}
	delete(c.open, b.ProducerID)
	c.p.extent.Open = slices.DeleteFunc(c.p.extent.Open, func(o layout.OpenTransaction) bool {
		return o.Producer == b.ProducerID && o.Offset < b.FirstOffset
	})
	commits, err := b.Commits()
	if err != nil || commits || !isOpen {
		return err
	}
	c.actual.AbortedTo = max(c.actual.AbortedTo, b.LastOffset+1)
	if _, err := c.walk.store.Get(c.p.keys.AbortedKey(o.Producer).I64(b.LastOffset)); err != nil {
		return c.walk.keep(c.p.keys.AbortedRecord(o, b.LastOffset))
	}
	return nil
}

// endTransactions aborts those that no producer is left to end, as they would hold every reader back for ever.
func (c *partitionCheck) endTransactions() error {
	p := c.p
	// One that began before the extent was stored, and is not in it, has ended: its marker is lost or compacted.
	maps.DeleteFunc(c.open, func(_ int64, o layout.OpenTransaction) bool { return o.Offset < p.extent.Next })
	for _, o := range p.extent.Open {
		c.open[o.Producer] = o
	}
	byOffset := func(a, b layout.OpenTransaction) int { return cmp.Compare(a.Offset, b.Offset) }
	for _, o := range slices.SortedFunc(maps.Values(c.open), byOffset) {
		if slices.Contains(c.namespace.transactions[o.Producer], p.keys) {
			c.actual.Open = append(c.actual.Open, o)
			continue
		}
		marker := c.actual.Next
		if err := c.walk.keep(p.keys.AbortedRecord(o, marker)); err != nil {
			return err
		}
		c.actual.AbortedTo = marker + 1
		const cause = "missing: the end of the transaction that began at offset %d, which counts as aborted"
		c.lose(marker+1, fmt.Sprintf(cause, o.Offset))
	}
	return nil
}

// conclude reports the losses, and keeps their records and the true extent.
func (c *partitionCheck) conclude() error {
	p, result := c.p, &c.walk.result
	earlier := p.salvaged.Within(p.extent.First, c.actual.Next)
	for _, l := range earlier {
		if len(result.Salvaged) < status.MaxDamage {
			result.Salvaged = append(result.Salvaged, c.damage(l, "left out by a salvage"))
		}
	}
	for i, l := range c.lost {
		d := c.damage(l, c.causes[i])
		d.Afterwards = "Readers count lost events as expired, and go on. " +
			"A replay that needs them may give other rows than the live run did."
		c.walk.report(d)
	}
	for _, l := range slices.Concat(earlier, c.lost) {
		if err := c.walk.keep(p.keys.LossRecord(l)); err != nil {
			return err
		}
	}
	if c.actual.Next == 0 {
		return nil
	}
	return c.walk.keep(p.keys.Record(c.actual))
}

func (c *partitionCheck) damage(l layout.Loss, cause string) status.Damage {
	span := &status.Span{Topic: c.p.topic.config.Name, Partition: c.p.keys.Number, First: l.First, Last: l.Last}
	return status.Damage{Namespace: c.namespace.name, Cause: cause, Span: span}
}
