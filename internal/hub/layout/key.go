// Package layout is the bytes of the hub's keys, and of the records that more than one package reads.
// docs/internals/storage.md describes them all.
package layout

import "encoding/binary"

// The first byte of a key says what it is. docs/internals/storage.md draws them all.
const (
	KindNamespace   = 'N'
	KindGarbage     = 'L'
	KindHead        = 'h'
	KindClock       = 'k'
	KindTopic       = 't'
	KindPartition   = 'p'
	KindBatch       = 'b'
	KindCheckpoint  = 'c'
	KindBlob        = 'x'
	KindSetting     = 's'
	KindReceipt     = 'i'
	KindReceiptAge  = 'j'
	KindOffset      = 'g'
	KindQueue       = 'q'
	KindMessage     = 'm'
	KindStretch     = 'e'
	KindLoss        = 'l'
	KindAborted     = 'a'
	KindSequence    = 'd'
	KindProducerID  = 'n'
	KindTransaction = 'r'
)

// Key builds a key, or a value of fixed fields. Numbers are big-endian, so that keys sort by them.
type Key []byte

// U16 appends two bytes.
func (k Key) U16(n int32) Key { return binary.BigEndian.AppendUint16(k, uint16(n)) }

// U64 appends eight bytes.
func (k Key) U64(n uint64) Key { return binary.BigEndian.AppendUint64(k, n) }

// I64 appends eight bytes.
func (k Key) I64(n int64) Key { return k.U64(uint64(n)) }

// Text appends text that runs to the end.
func (k Key) Text(s string) Key { return append(k, s...) }

// Name appends text after its length, so that more can follow.
func (k Key) Name(s string) Key { return k.U16(int32(len(s))).Text(s) }

// Fields reads what a Key has built. The bytes must have passed their checksum: it panics on too few.
type Fields []byte

func (f *Fields) take(n int) []byte {
	taken := (*f)[:n]
	*f = (*f)[n:]
	return taken
}

// U16 reads what [Key.U16] wrote.
func (f *Fields) U16() int32 { return int32(binary.BigEndian.Uint16(f.take(2))) }

// U64 reads what [Key.U64] wrote.
func (f *Fields) U64() uint64 { return binary.BigEndian.Uint64(f.take(8)) }

// I64 reads what [Key.I64] wrote.
func (f *Fields) I64() int64 { return int64(f.U64()) }

// Name reads what [Key.Name] wrote.
func (f *Fields) Name() string { return string(f.take(int(f.U16()))) }
