package store

import (
	"encoding/binary"
	"hash/crc32"
)

// Entry is a change to one key. Keys that begin with 0x00 or 0xff are the store's own.
type Entry struct {
	key, value []byte // a nil value deletes
	bulk       bool
	meta       byte
}

// metaPadded marks a value that is followed by zeros and its true length.
const metaPadded = 1

// EntryWeight is the weight of a deletion or a bulk entry, and of a record whose
// key and value are small: 70 bytes at most, together.
const EntryWeight = 100

// entryOverhead is what Badger counts for an entry beside its key and value, at most.
const entryOverhead = 24

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(key, value []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, value)
}

// Record sets a key to a copy of value.
func Record(key, value []byte) Entry {
	framed := append(make([]byte, 0, len(value)+crc32.Size), value...)
	return Entry{key: key, value: binary.BigEndian.AppendUint32(framed, checksum(key, value))}
}

// unframe checks what Record has made.
func unframe(key, framed []byte) (value []byte, whole bool) {
	end := len(framed) - crc32.Size
	if end < 0 || binary.BigEndian.Uint32(framed[end:]) != checksum(key, framed[:end]) {
		return nil, false
	}
	return framed[:end], true
}

// Bulk is a Record that weighs little whatever its size, and may come back after Delete.
func Bulk(key, value []byte) Entry {
	e := Record(key, value)
	e.bulk = true
	return e
}

// SelfChecked is like Bulk for a value that has checksums of its own. It is not copied.
func SelfChecked(key, value []byte) Entry { return Entry{key: key, value: value, bulk: true} }

// Delete removes a key. Reclaim can bring back a bulk value, or a record of
// 500 bytes or more, that is deleted while it runs. Where that would do harm,
// write an empty Record, which Records passes over.
func Delete(key []byte) Entry { return Entry{key: key} }

// Weight is the share of a transaction that e needs, out of MaxWeight.
func (e Entry) Weight() int {
	if e.bulk {
		return max(len(e.key)+entryOverhead, EntryWeight)
	}
	return max(e.size(), EntryWeight)
}

// size is what e counts towards Badger's cap on a transaction, as it stands.
func (e Entry) size() int {
	if len(e.value) >= valueThreshold {
		return len(e.key) + entryOverhead
	}
	return len(e.key) + len(e.value) + entryOverhead
}

// pad makes a small value large enough for the value log.
func (e *Entry) pad() {
	padded := make([]byte, valueThreshold+2)
	binary.BigEndian.PutUint16(padded[valueThreshold:], uint16(copy(padded, e.value)))
	e.value, e.meta = padded, metaPadded
}

func unpad(value []byte, meta byte) []byte {
	if meta != metaPadded || len(value) != valueThreshold+2 {
		return value
	}
	return value[:min(binary.BigEndian.Uint16(value[valueThreshold:]), valueThreshold)]
}
