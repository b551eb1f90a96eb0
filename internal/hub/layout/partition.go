package layout

import (
	"slices"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/store"
)

// Partition builds the keys and records of one partition.
type Partition struct {
	Namespace Namespace
	Topic     uint64
	Number    int32
}

// Key starts a key of the partition.
func (p Partition) Key(kind byte) Key { return p.Namespace.Key(kind).U64(p.Topic).U16(p.Number) }

// BatchKey has the batch's last offset, so that seeking any offset finds the batch that
// holds it, and its steady time, so that finding a time reads no values.
func (p Partition) BatchKey(lastOffset int64, steady event.Time) Key {
	return p.Key(KindBatch).I64(lastOffset).I64(int64(steady))
}

// BatchVisitor is given a stored batch and what its key says, and reports whether to go on.
type BatchVisitor func(i store.Item, lastOffset int64, steady event.Time) (more bool, err error)

// ScanBatches visits the stored batches, from the one that holds or follows an offset.
func (p Partition) ScanBatches(s *store.Store, from int64, visit BatchVisitor) error {
	return s.Scan(p.Key(KindBatch), p.Key(KindBatch).I64(from), func(i store.Item) (bool, error) {
		f := Fields(i.Key()[len(i.Key())-16:])
		return visit(i, f.I64(), event.Time(f.I64()))
	})
}

// AbortedKey starts the keys of a producer's aborted transactions. The offset of the abort marker follows.
func (p Partition) AbortedKey(producer int64) Key { return p.Key(KindAborted).I64(producer) }

// AbortedRecord says that a transaction was aborted by the marker at an offset.
func (p Partition) AbortedRecord(o OpenTransaction, marker int64) store.Entry {
	return store.Record(p.AbortedKey(o.Producer).I64(marker), Key(nil).I64(o.Offset))
}

// Extent is what a partition holds. It is stored, so that an empty partition keeps its offsets.
type Extent struct {
	First, Next int64 // offsets
	Size        int64 // of the batches, as stored

	// The last compaction: when it began, the offset that it reached, and the size that it left.
	CompactedAt   event.Time
	CompactedTo   int64
	CompactedSize int64

	Stretch Stretch
	// Open is the transactions that have written here and not ended, oldest first. It is replaced, never changed.
	Open []OpenTransaction
	// AbortedTo is an offset from which no batch has been aborted.
	AbortedTo int64
}

// Stretch is a run of batches, and one entry of a partition's index of event times.
//
// Events' own times come in any order, so a search by time cannot bisect. It passes over the
// stretches whose latest time is too early, each of which is stored under its last offset.
type Stretch struct {
	Size   int64
	Latest int64 // in milliseconds
}

// Add extends the stretch by a batch.
func (s *Stretch) Add(b *log.Batch) {
	s.Size += int64(b.Size())
	s.Latest = max(s.Latest, b.LatestMillis())
}

// OpenTransaction is where a transaction first wrote to a partition.
type OpenTransaction struct {
	Producer int64
	Offset   int64
	Seq      uint64
}

// HasGaps reports whether compaction may have removed offsets, so that a missing one is no sign of damage.
func (e Extent) HasGaps() bool { return e.CompactedAt != 0 }

// Stable is the offset below which every transaction has ended.
func (e Extent) Stable() int64 {
	if len(e.Open) == 0 {
		return e.Next
	}
	return max(e.Open[0].Offset, e.First)
}

// Lag counts the retained offsets from one on.
func (e Extent) Lag(offset int64) int64 { return max(e.Next-max(offset, e.First), 0) }

// OpenBy gives the index in Open of a producer's transaction, or -1.
func (e Extent) OpenBy(producer int64) int {
	return slices.IndexFunc(e.Open, func(o OpenTransaction) bool { return o.Producer == producer })
}

// Record stores the partition's extent.
func (p Partition) Record(e Extent) store.Entry {
	value := make(Key, 0, 72).I64(e.First).I64(e.Next).I64(e.Size).
		I64(int64(e.CompactedAt)).I64(e.CompactedTo).I64(e.CompactedSize).
		I64(e.Stretch.Size).I64(e.Stretch.Latest).I64(e.AbortedTo)
	for _, o := range e.Open {
		value = value.I64(o.Producer).I64(o.Offset).U64(o.Seq)
	}
	return store.Bulk(p.Key(KindPartition), value)
}

// ParseExtent reads the value of [Partition.Record].
func ParseExtent(f Fields) Extent {
	e := Extent{
		First: f.I64(), Next: f.I64(), Size: f.I64(),
		CompactedAt: event.Time(f.I64()), CompactedTo: f.I64(), CompactedSize: f.I64(),
		Stretch: Stretch{Size: f.I64(), Latest: f.I64()}, AbortedTo: f.I64(),
	}
	for len(f) > 0 {
		e.Open = append(e.Open, OpenTransaction{Producer: f.I64(), Offset: f.I64(), Seq: f.U64()})
	}
	return e
}
