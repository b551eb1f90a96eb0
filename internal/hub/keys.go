package hub

import (
	"encoding/binary"

	"github.com/weir/weir/engine/event"
)

// The first byte of a key says what it is. docs/internals/storage.md draws them all.
const (
	kindNamespace  = 'N'
	kindLitter     = 'L'
	kindHead       = 'h'
	kindClock      = 'k'
	kindTopic      = 't'
	kindPartition  = 'p'
	kindBatch      = 'b'
	kindCheckpoint = 'c'
	kindBlob       = 'x'
	kindSetting    = 's'
	kindReceipt    = 'i'
	kindReceiptAge = 'j'
	kindOffset     = 'g'
	kindQueue      = 'q'
	kindMessage    = 'm'
	kindStretch    = 'e'
	kindLoss       = 'l'
	kindAborted    = 'a'
	kindSequence   = 'd'
	kindProducerID = 'n'
	kindTransactor = 'r'
)

// key builds a key, or a value of fixed fields. Numbers are big-endian, so that keys sort by them.
type key []byte

func (k key) u16(n int32) key   { return binary.BigEndian.AppendUint16(k, uint16(n)) }
func (k key) u64(n uint64) key  { return binary.BigEndian.AppendUint64(k, n) }
func (k key) i64(n int64) key   { return k.u64(uint64(n)) }
func (k key) text(s string) key { return append(k, s...) }

// name is text that more will follow.
func (k key) name(s string) key { return k.u16(int32(len(s))).text(s) }

// fields reads what a key has built, from bytes whose checksum has passed.
type fields []byte

func (f *fields) take(n int) []byte {
	taken := (*f)[:n]
	*f = (*f)[n:]
	return taken
}

func (f *fields) u16() int32   { return int32(binary.BigEndian.Uint16(f.take(2))) }
func (f *fields) u64() uint64  { return binary.BigEndian.Uint64(f.take(8)) }
func (f *fields) i64() int64   { return int64(f.u64()) }
func (f *fields) name() string { return string(f.take(int(f.u16()))) }

// key starts a key of the namespace.
func (n *Namespace) key(kind byte) key {
	return binary.BigEndian.AppendUint32(append(make(key, 0, 32), kind), n.id)
}

func (p *partition) key(kind byte) key {
	return p.topic.namespace.key(kind).u64(p.topic.id).u16(p.number)
}

// batchKey has the last offset, so that seeking any offset finds the batch that
// holds it, and the steady time, so that finding a time reads no values.
func (p *partition) batchKey(lastOffset int64, steady event.Time) key {
	return p.key(kindBatch).i64(lastOffset).i64(int64(steady))
}

func parseBatchKey(k []byte) (lastOffset int64, steady event.Time) {
	f := fields(k[len(k)-16:])
	return f.i64(), event.Time(f.i64())
}
