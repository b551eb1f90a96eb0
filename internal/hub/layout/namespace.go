package layout

import (
	"encoding/binary"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/store"
)

// Namespace is a namespace's id, which every key of the namespace has after its kind.
type Namespace uint32

// Key starts a key of the namespace.
func (n Namespace) Key(kind byte) Key {
	return binary.BigEndian.AppendUint32(append(make(Key, 0, 32), kind), uint32(n))
}

// Record files the id under the namespace's name.
func (n Namespace) Record(name string) store.Entry {
	return store.Record(Key{KindNamespace}.Text(name), binary.BigEndian.AppendUint32(nil, uint32(n)))
}

// ParseNamespace reads the value of [Namespace.Record].
func ParseNamespace(value []byte) Namespace { return Namespace(binary.BigEndian.Uint32(value)) }

// BlobKey is the key of a blob of pipeline state.
func (n Namespace) BlobKey(id log.BlobID) Key { return n.Key(KindBlob).Name(id.Space).U64(id.Number) }

// Head is a namespace's counters.
type Head struct {
	Seq      uint64     // of the next event
	Steady   event.Time // when the last event came
	Topics   uint64     // the last topic id given
	Receipts uint64     // the number of the next receipt for an idempotency key
}

// NewHead gives the counters of an empty namespace.
func NewHead() Head { return Head{Seq: 1, Steady: event.MinTime} }

// HeadRecord stores the counters.
func (n Namespace) HeadRecord(h Head) store.Entry {
	value := make(Key, 0, 32).U64(h.Seq).I64(int64(h.Steady)).U64(h.Topics).U64(h.Receipts)
	return store.Record(n.Key(KindHead), value)
}

// ParseHead reads the value of [Namespace.HeadRecord].
func ParseHead(f Fields) Head {
	return Head{Seq: f.U64(), Steady: event.Time(f.I64()), Topics: f.U64(), Receipts: f.U64()}
}
