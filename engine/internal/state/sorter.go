package state

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
)

// maxEntrySize limits a key with its encoded cell or payload.
const maxEntrySize = 1 << 30

// span locates an entry within the bytes that hold it.
type span struct {
	keyAt, valueAt, end uint32
	tombstone           bool
}

func (s span) key(data []byte) []byte   { return data[s.keyAt:s.valueAt:s.valueAt] }
func (s span) value(data []byte) []byte { return data[s.valueAt:s.end:s.end] }

// item is a span with the first 16 bytes of its key, which settle most
// comparisons. It holds no pointer, so the garbage collector skips items.
type item struct {
	high, low uint64
	span
}

const itemCost = 32

func newItem(data []byte, at span) item {
	size := at.valueAt - at.keyAt
	prefix := data[at.keyAt:]
	if len(prefix) < 16 {
		var padded [16]byte
		copy(padded[:], prefix)
		prefix = padded[:]
	}
	// Reading past a short key and masking is much faster than copying it.
	const ones = ^uint64(0)
	return item{
		high: binary.BigEndian.Uint64(prefix) &^ (ones >> (8 * min(size, 8))),
		low:  binary.BigEndian.Uint64(prefix[8:]) &^ (ones >> (8 * (min(max(size, 8), 16) - 8))),
		span: at,
	}
}

// A sorter's buffers start small and double up to these sizes, which sort within the processor's cache.
const (
	maxSorterBytes = 256 << 10
	maxSorterItems = 4 << 10
)

// sorter gathers entries in any order, and hands them out as sorted batches.
// Bytes are written once, so keys and values stay valid for as long as they are held.
type sorter struct {
	data  []byte // earlier batches share it
	items []item // of the batch being gathered
	slab  int    // the size of the array that items is the end of
}

func (s *sorter) footprint() int64 { return int64(cap(s.data) + s.slab*itemCost) }

// fits reports whether the batch can take an entry of that size. If not, take the batch and grow.
func (s *sorter) fits(size int) bool {
	return size <= cap(s.data)-len(s.data) && len(s.items) < cap(s.items)
}

// grow makes room for an entry of that size in a sorter that holds no batch.
func (s *sorter) grow(size int) {
	if size > cap(s.data)-len(s.data) {
		s.data = make([]byte, 0, max(size, min(2*cap(s.data)+1024, maxSorterBytes)))
	}
	if cap(s.items) == 0 {
		s.slab = min(2*s.slab+64, maxSorterItems)
		s.items = make([]item, 0, s.slab)
	}
}

// add copies an entry that fits. Its key is prefix followed by key.
func (s *sorter) add(prefix, key, value []byte, tombstone bool) {
	at := span{keyAt: uint32(len(s.data)), tombstone: tombstone}
	data := append(append(s.data, prefix...), key...)
	at.valueAt = uint32(len(data))
	data = append(data, value...)
	at.end = uint32(len(data))
	s.data = s.data[:len(data)]
	s.items = append(s.items, newItem(data[:cap(data)], at))
}

// take sorts the batch and points c at it. Equal keys keep the order of their adding.
func (s *sorter) take(c *cursor) *cursor {
	data, items := s.data, s.items
	s.items = items[len(items):]
	slices.SortFunc(items, func(a, b item) int {
		switch {
		case a.high != b.high:
			return cmp.Compare(a.high, b.high)
		case a.low != b.low:
			return cmp.Compare(a.low, b.low)
		}
		return cmp.Or(bytes.Compare(a.key(data), b.key(data)), cmp.Compare(a.keyAt, b.keyAt))
	})
	c.head, c.rest, c.data = items[0], items[1:], data
	return c
}
