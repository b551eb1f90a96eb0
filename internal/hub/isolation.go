package hub

import (
	"fmt"
	"slices"

	"github.com/weir/weir/internal/hub/layout"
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

// Aborted is a transaction that a Kafka client must pass over, from an offset until its marker.
type Aborted struct{ ProducerID, FirstOffset int64 }

// abortOf finds the aborted transaction that a batch below the stable offset belongs to, if any.
func (p *Partition) abortOf(b *log.Batch) (found *Aborted, err error) {
	if b.Role != log.InTransaction || b.FirstOffset >= p.Extent().AbortedTo {
		return nil, nil
	}
	// Only the producer's next abort marker can have ended the batch's transaction.
	prefix, from := p.Keys().AbortedKey(b.ProducerID), p.Keys().AbortedKey(b.ProducerID).I64(b.LastOffset)
	err = p.hub().store.Scan(prefix, from, func(i store.Item) (bool, error) {
		value, err := i.Value()
		if err != nil {
			return false, err
		}
		f := layout.Fields(value)
		if first := f.I64(); first <= b.FirstOffset {
			found = &Aborted{ProducerID: b.ProducerID, FirstOffset: first}
		}
		return false, nil
	})
	return found, AsCorrupt(err)
}

// hides reports whether a batch below the stable offset is a marker or aborted, so that readers skip it.
func (p *Partition) hides(b *log.Batch) (bool, error) {
	aborted, err := p.abortOf(b)
	return b.Role == log.Marker || aborted != nil, err
}

func (p *Partition) purgeAborted(first int64) error {
	if p.Extent().AbortedTo <= p.purgedTo {
		return nil
	}
	var entries []store.Entry
	err := p.hub().store.Records(p.Keys().Key(layout.KindAborted), func(suffix, _ []byte) error {
		k := layout.Fields(suffix)
		if producer, marker := k.I64(), k.I64(); marker < first {
			entries = append(entries, store.Delete(p.Keys().AbortedKey(producer).I64(marker)))
		}
		return nil
	})
	if err != nil {
		return err
	}
	return p.Topic.namespace.Env().WriteInSteps(entries)()
}

// Stored is batches of a partition with their markers and aborted batches, which a Kafka client filters itself.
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

// Offsets gives a partition's offsets at one moment.
func (n *Namespace) Offsets(topic string, partition int32) (Offsets, error) {
	p, err := n.FindPartition(topic, partition)
	if err != nil {
		return Offsets{}, err
	}
	return offsetsOf(p.Extent()), nil
}

// ReadStored is Read for a Kafka client. With no batches, the offsets up to the end are a gap.
func (n *Namespace) ReadStored(from log.Position, maxBytes int, level Isolation) (Stored, error) {
	p, err := n.FindPartition(from.Topic, from.Partition)
	if err != nil {
		return Stored{}, err
	}
	s, seen, err := p.readSettled(from.Offset, maxBytes, level)
	if err == nil && (from.Offset < seen.First || from.Offset > seen.Next) {
		return Stored{}, p.OutOfRange(from.Offset, seen)
	}
	to := s.End(level)
	if len(s.Batches) > 0 {
		to = s.Batches[0].FirstOffset
	}
	if lost := p.lost.Passed(from.Offset, to); err == nil && lost > 0 { // its protocol has no way to tell it
		n.hub.logger.Warn("a Kafka client passes over events that a salvage left out",
			"topic", from.Topic, "partition", from.Partition, "from", from.Offset, "count", lost)
	}
	return s, err
}

// OutOfRange gives the error for an offset that lies outside an extent.
func (p *Partition) OutOfRange(offset int64, seen layout.Extent) error {
	return fmt.Errorf("%w: partition %d of topic %q has %d up to %d, and not %d",
		ErrOutOfRange, p.Number, p.Topic.Name, seen.First, seen.Next, offset)
}

// readSettled reads up to the end that an isolation level allows, and gives the extent that it went by.
func (p *Partition) readSettled(offset int64, maxBytes int, level Isolation) (Stored, layout.Extent, error) {
	for {
		seen := p.Extent()
		s, end := Stored{Offsets: offsetsOf(seen)}, offsetsOf(seen).End(level)
		if max(offset, seen.First) >= end {
			return s, seen, nil
		}
		f, err := p.ReadRaw(offset, maxBytes)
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
		// The record of an abort is deleted after its batches, so the answer holds only if none has been removed.
		if now := p.Extent(); now.First == seen.First && now.CompactedAt == seen.CompactedAt {
			return s, seen, nil
		}
	}
}

// ReadCommitted gives only batches of events, and stops at an open transaction.
func (p *Partition) ReadCommitted(offset int64, maxBytes int) (log.Fetch, error) {
	for from := offset; ; {
		s, seen, err := p.readSettled(from, maxBytes, ReadCommitted)
		if err != nil {
			return log.Fetch{}, err
		}
		f := log.Fetch{Expired: max(seen.First-offset, 0)}
		if len(s.Batches) == 0 {
			f.End = s.Stable
			if len(seen.Open) > 0 {
				f.HeldAt = seen.Open[0].Seq
			}
			f.Expired = max(f.Expired, p.lost.Passed(offset, f.End))
			return f, nil
		}
		from = s.Batches[len(s.Batches)-1].LastOffset + 1
		f.Batches = s.committedBatches()
		if len(f.Batches) > 0 {
			f.Expired = max(f.Expired, p.lost.Passed(offset, f.Batches[0].FirstOffset))
			return f, nil
		}
	}
}

// committedBatches does what a Kafka client does: it passes over a producer's batches from
// the start of an aborted transaction until that producer's next marker.
func (s Stored) committedBatches() []*log.Batch {
	aborted := s.Aborted
	return slices.DeleteFunc(s.Batches, func(b *log.Batch) bool {
		begun := func(a Aborted) bool { return a.ProducerID == b.ProducerID && a.FirstOffset <= b.FirstOffset }
		if b.Role == log.Marker {
			aborted = slices.DeleteFunc(aborted, begun)
		}
		isAborted := b.Role == log.InTransaction && slices.ContainsFunc(aborted, begun)
		return b.Role == log.Marker || isAborted
	})
}

func offsetsOf(e layout.Extent) Offsets {
	return Offsets{First: e.First, Stable: e.Stable(), Next: e.Next}
}
