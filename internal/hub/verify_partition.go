package hub

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/status"
	"github.com/weir/weir/internal/store"
)

// partitionCheck walks a partition's batches. Its extent is what the store
// says of it, and its staged extent becomes what is true.
type partitionCheck struct {
	*namespaceCheck
	p *partition

	next   int64 // all below is accounted for
	lost   losses
	causes []string                  // one for each of those
	open   map[int64]openTransaction // by producer
}

func (c *partitionCheck) run() error {
	p := c.p
	if !c.recorded[p] && p.topic.config.Compact {
		p.compactedAt = 1
	}
	p.staged, c.next, c.open = p.extent, p.first, map[int64]openTransaction{}
	p.staged.size, p.staged.open = 0, nil
	if err := p.scan(p.first, c.batch); err != nil {
		return err
	}
	c.gapTo(p.next)
	c.lose(c.reach[p], causeMissing)
	if err := c.endTransactions(); err != nil {
		return err
	}
	p.staged.next = c.next
	return c.conclude()
}

func (c *partitionCheck) batch(i store.Item, last int64, steady event.Time) (more bool, err error) {
	p, head := c.p, &c.n.staged
	stored, err := i.Unchecked()
	if err != nil {
		return false, err
	}
	b := p.wholeBatch(last, stored)
	if b == nil {
		c.lose(last+1, causeUnreadable)
		return true, nil
	}
	c.gapTo(b.FirstOffset)
	c.next, p.staged.size = last+1, p.staged.size+int64(len(stored))
	head.seq, head.steady = max(head.seq, b.LastSeq+1), max(head.steady, steady)
	if c.Whole.Bytes += int64(len(stored)); b.Role != log.Marker && !isInternal(p.topic.name) {
		c.Whole.Events += int64(b.Count)
	}
	return true, errors.Join(c.follow(b), c.keep(store.SelfChecked(p.batchKey(last, steady), stored)))
}

// wholeBatch gives nil for one that is damaged.
func (p *partition) wholeBatch(lastOffset int64, stored []byte) *log.Batch {
	if b, err := log.ParseBatch(p.topic.name, p.number, stored); err == nil && b.LastOffset == lastOffset && b.Check() == nil {
		return b
	}
	return nil
}

// gapTo accounts for offsets that no batch has.
func (c *partitionCheck) gapTo(offset int64) {
	switch p := c.p; {
	case !p.hasGaps():
		c.lose(offset, causeMissing)
	case c.hub.store.MayHaveLost(p.key(kindBatch)):
		c.lose(offset, causeMissing+", unless compaction had removed them")
	default:
		c.next = max(c.next, offset)
	}
}

// lose accounts for the offsets below one as lost, but for those that an earlier salvage lost.
func (c *partitionCheck) lose(below int64, cause string) {
	for c.next = c.p.lost.skip(c.next); c.next < below; c.next = c.p.lost.skip(c.next) {
		l := loss{c.next, below - 1}
		if earlier := c.p.lost.within(c.next, below); len(earlier) > 0 {
			l.last = earlier[0].first - 1
		}
		if i := len(c.lost) - 1; i >= 0 && c.lost[i].last+1 == l.first && c.causes[i] == cause {
			c.lost[i].last = l.last
		} else {
			c.lost, c.causes = append(c.lost, l), append(c.causes, cause)
		}
		c.next = l.last + 1
	}
}

// follow keeps track of transactions, so that no aborted event is shown for want of a record.
func (c *partitionCheck) follow(b *log.Batch) error {
	o, isOpen := c.open[b.ProducerID]
	switch {
	case b.Role == log.InTransaction && !isOpen:
		c.open[b.ProducerID] = openTransaction{b.ProducerID, b.FirstOffset, b.FirstSeq}
	case b.Role == log.Marker:
		delete(c.open, b.ProducerID)
		c.p.open = slices.DeleteFunc(c.p.open, func(o openTransaction) bool { return o.producer == b.ProducerID && o.offset < b.FirstOffset })
		if commits, err := b.Commits(); commits || !isOpen || err != nil {
			return err
		}
		c.p.staged.abortedTo = max(c.p.staged.abortedTo, b.LastOffset+1)
		if _, err := c.hub.store.Get(c.p.abortedKey(o.producer).i64(b.LastOffset)); err != nil {
			return c.keep(c.p.abortedRecord(o, b.LastOffset))
		}
	}
	return nil
}

// endTransactions aborts those that nobody is left to end, as they would hold every reader for ever.
func (c *partitionCheck) endTransactions() error {
	p := c.p
	// One that began before the record was written, and is not in it, has ended: its marker is lost or compacted.
	maps.DeleteFunc(c.open, func(_ int64, o openTransaction) bool { return o.offset < p.next })
	for _, o := range p.open {
		c.open[o.producer] = o
	}
	for _, o := range slices.SortedFunc(maps.Values(c.open), func(a, b openTransaction) int { return cmp.Compare(a.offset, b.offset) }) {
		if tx := c.n.producers.transactions[o.producer]; tx != nil && tx.partitions[p] {
			p.staged.open = append(p.staged.open, o)
			continue
		}
		if err := c.keep(p.abortedRecord(o, c.next)); err != nil {
			return err
		}
		p.staged.abortedTo = c.next + 1
		c.lose(c.next+1, fmt.Sprintf("missing: the end of the transaction that began at offset %d, which counts as aborted", o.offset))
	}
	return nil
}

func (c *partitionCheck) conclude() error {
	p := c.p
	damage := func(l loss, cause string) status.Damage {
		return status.Damage{Namespace: c.n.name, Cause: cause, Span: &status.Span{Topic: p.topic.name, Partition: p.number, First: l.first, Last: l.last}}
	}
	earlier := p.lost.within(p.first, c.next)
	for _, l := range earlier {
		if len(c.Salvaged) < status.MaxDamage {
			c.Salvaged = append(c.Salvaged, damage(l, "left out by a salvage"))
		}
	}
	for i, l := range c.lost {
		d := damage(l, c.causes[i])
		d.Afterwards = "Readers count lost events as expired, and go on. A replay that needs them may give other rows than the live run did."
		c.report(d)
	}
	for _, l := range slices.Concat(earlier, c.lost) {
		if err := c.keep(p.lossRecord(l)); err != nil {
			return err
		}
	}
	if c.next == 0 {
		return nil
	}
	return c.keep(p.record())
}
