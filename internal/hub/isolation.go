package hub

import (
	"fmt"
	"slices"

	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/store"
)

// Isolation says whether a Kafka client reads past an open transaction. Nobody else ever does.
type Isolation int8

// The levels, with Kafka's numbers.
const (
	ReadUncommitted Isolation = iota
	ReadCommitted
)

// openTransaction is where a transaction first wrote to a partition.
type openTransaction struct {
	producer int64
	offset   int64
	seq      uint64
}

// stable is the offset below which every transaction has ended.
func (e extent) stable() int64 {
	if len(e.open) == 0 {
		return e.next
	}
	return max(e.open[0].offset, e.first)
}

func (e extent) end(level Isolation) int64 {
	if level == ReadCommitted {
		return e.stable()
	}
	return e.next
}

func (e extent) openBy(producer int64) int {
	return slices.IndexFunc(e.open, func(o openTransaction) bool { return o.producer == producer })
}

// Aborted is a transaction that a Kafka client must pass over, from an offset until its marker.
type Aborted struct{ ProducerID, FirstOffset int64 }

// abortedKey is followed by the offset of the marker, and the value is the transaction's first offset.
func (p *partition) abortedKey(producer int64) key { return p.key(kindAborted).i64(producer) }

func (p *partition) abortedRecord(o openTransaction, marker int64) store.Entry {
	return store.Record(p.abortedKey(o.producer).i64(marker), key(nil).i64(o.offset))
}

// abortOf finds the aborted transaction that a batch below the stable offset belongs to, if any.
func (p *partition) abortOf(b *log.Batch) (found *Aborted, err error) {
	if b.Role != log.InTransaction || b.FirstOffset >= p.visible().abortedTo {
		return nil, nil
	}
	err = p.hub().store.Scan(p.abortedKey(b.ProducerID), p.abortedKey(b.ProducerID).i64(b.LastOffset), func(i store.Item) (bool, error) {
		value, err := i.Value()
		if f := fields(value); err == nil {
			if first := f.i64(); first <= b.FirstOffset {
				found = &Aborted{b.ProducerID, first}
			}
		}
		return false, err
	})
	return found, asCorrupt(err)
}

// hides reports whether a batch below the stable offset holds no events.
func (p *partition) hides(b *log.Batch) (bool, error) {
	aborted, err := p.abortOf(b)
	return b.Role == log.Marker || aborted != nil, err
}

func (p *partition) purgeAborted(first int64) error {
	if p.visible().abortedTo <= p.purgedTo {
		return nil
	}
	var entries []store.Entry
	err := p.hub().store.Records(p.key(kindAborted), func(suffix, _ []byte) error {
		k := fields(suffix)
		if producer, marker := k.i64(), k.i64(); marker < first {
			entries = append(entries, store.Delete(p.abortedKey(producer).i64(marker)))
		}
		return nil
	})
	if err != nil {
		return err
	}
	return p.hub().writeInSteps(entries)()
}

// Stored is a stretch of a partition with its markers and aborted batches, for a Kafka client to sift.
type Stored struct {
	Batches []*log.Batch
	Aborted []Aborted // those among the batches, under ReadCommitted
	Offsets
}

// Offsets is a partition's first offset, the first that an open transaction holds back, and the next.
type Offsets struct{ First, Stable, Next int64 }

// End is how far a reader may go.
func (o Offsets) End(level Isolation) int64 {
	if level == ReadCommitted {
		return o.Stable
	}
	return o.Next
}

func (e extent) offsets() Offsets { return Offsets{e.first, e.stable(), e.next} }

// Offsets gives a partition's offsets at one moment.
func (n *Namespace) Offsets(topic string, partition int32) (Offsets, error) {
	p, err := n.findPartition(topic, partition)
	if err != nil {
		return Offsets{}, err
	}
	return p.visible().offsets(), nil
}

// ReadStored is Read for a Kafka client. With no batches, the offsets up to the end are a gap.
func (n *Namespace) ReadStored(from log.Position, maxBytes int, level Isolation) (Stored, error) {
	p, err := n.findPartition(from.Topic, from.Partition)
	if err != nil {
		return Stored{}, err
	}
	s, seen, err := p.readSettled(from.Offset, maxBytes, level)
	if err == nil && (from.Offset < seen.first || from.Offset > seen.next) {
		return Stored{}, p.outOfRange(from.Offset, seen)
	}
	to := s.End(level)
	if len(s.Batches) > 0 {
		to = s.Batches[0].FirstOffset
	}
	if lost := p.lost.passed(from.Offset, to); err == nil && lost > 0 { // its protocol has no way to tell it
		n.hub.logger.Warn("a Kafka client passes over events that a salvage left out", "topic", from.Topic, "partition", from.Partition, "from", from.Offset, "count", lost)
	}
	return s, err
}

func (p *partition) outOfRange(offset int64, seen extent) error {
	return fmt.Errorf("%w: partition %d of topic %q has %d up to %d, and not %d", ErrOutOfRange, p.number, p.topic.name, seen.first, seen.next, offset)
}

// readSettled reads up to the end for a level, and gives the extent for which that holds.
func (p *partition) readSettled(offset int64, maxBytes int, level Isolation) (Stored, extent, error) {
	for {
		seen := p.visible()
		s, end := Stored{Offsets: seen.offsets()}, seen.end(level)
		if max(offset, seen.first) >= end {
			return s, seen, nil
		}
		f, err := p.read(offset, maxBytes)
		if err != nil {
			return s, seen, err
		}
		s.Batches = slices.DeleteFunc(f.Batches, func(b *log.Batch) bool { return b.FirstOffset >= end })
		for i := 0; i < len(s.Batches) && level == ReadCommitted; i++ {
			aborted, err := p.abortOf(s.Batches[i])
			if err != nil {
				return s, seen, err
			}
			if aborted != nil && !slices.Contains(s.Aborted, *aborted) {
				s.Aborted = append(s.Aborted, *aborted)
			}
		}
		// What tells an aborted batch may be deleted once the batch has been.
		if now := p.visible(); now.first == seen.first && now.compactedAt == seen.compactedAt {
			return s, seen, nil
		}
	}
}

// readCommitted gives only batches of events, and stops at an open transaction.
func (p *partition) readCommitted(offset int64, maxBytes int) (log.Fetch, error) {
	for from := offset; ; {
		s, seen, err := p.readSettled(from, maxBytes, ReadCommitted)
		if err != nil {
			return log.Fetch{}, err
		}
		f := log.Fetch{Expired: max(seen.first-offset, 0)}
		if len(s.Batches) == 0 {
			if f.End = s.Stable; len(seen.open) > 0 {
				f.HeldAt = seen.open[0].seq
			}
			f.Expired = max(f.Expired, p.lost.passed(offset, f.End))
			return f, nil
		}
		from = s.Batches[len(s.Batches)-1].LastOffset + 1
		if f.Batches = s.sift(); len(f.Batches) > 0 {
			f.Expired = max(f.Expired, p.lost.passed(offset, f.Batches[0].FirstOffset))
			return f, nil
		}
	}
}

// sift does what a Kafka client does: it passes over a producer's batches from
// the start of an aborted transaction until that producer's next marker.
func (s Stored) sift() []*log.Batch {
	aborted := s.Aborted
	return slices.DeleteFunc(s.Batches, func(b *log.Batch) bool {
		begun := func(a Aborted) bool { return a.ProducerID == b.ProducerID && a.FirstOffset <= b.FirstOffset }
		if b.Role == log.Marker {
			aborted = slices.DeleteFunc(aborted, begun)
		}
		return b.Role == log.Marker || b.Role == log.InTransaction && slices.ContainsFunc(aborted, begun)
	})
}
