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
	data    []byte // earlier batches share it
	items   []item // of the batch being gathered
	slab    int    // the size of the array that items is the end of
	scratch []item
}

func (s *sorter) footprint() int64 { return int64(cap(s.data) + (s.slab+cap(s.scratch))*itemCost) }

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
	items := s.items
	s.items = items[len(items):]
	s.sort(items)
	c.head, c.rest, c.data = items[0], items[1:], s.data
	return c
}

// leastRadixSort is the number of items below which comparing is faster.
const leastRadixSort = 48

func (s *sorter) sort(items []item) {
	if len(items) < leastRadixSort {
		slices.SortFunc(items, s.compare)
		return
	}
	if slices.IsSortedFunc(items, s.compare) {
		return
	}
	s.sortByPrefix(items)
	for len(items) > 0 {
		tied := 1
		for tied < len(items) && items[tied].low == items[0].low && items[tied].high == items[0].high {
			tied++
		}
		if tied > 1 {
			slices.SortFunc(items[:tied], s.compare)
		}
		items = items[tied:]
	}
}

func (s *sorter) compare(a, b item) int {
	switch {
	case a.high != b.high:
		return cmp.Compare(a.high, b.high)
	case a.low != b.low:
		return cmp.Compare(a.low, b.low)
	}
	return cmp.Or(bytes.Compare(a.key(s.data), b.key(s.data)), cmp.Compare(a.keyAt, b.keyAt))
}

// sortByPrefix is a radix sort on those bytes of the prefixes that differ at all.
// They are few as a rule: timers share their time, and keys their first bytes.
func (s *sorter) sortByPrefix(items []item) {
	var differs item
	for i := range items {
		differs.high |= items[i].high ^ items[0].high
		differs.low |= items[i].low ^ items[0].low
	}
	s.scratch = slices.Grow(s.scratch[:0], len(items))
	from, to := items, s.scratch[:len(items)]
	for shift := uint(0); shift < 128; shift += 8 {
		if differs.digit(shift) == 0 {
			continue
		}
		var starts [256]uint32
		for i := range from {
			starts[from[i].digit(shift)]++
		}
		var start uint32
		for digit, count := range &starts {
			starts[digit], start = start, start+count
		}
		for i := range from {
			digit := from[i].digit(shift)
			to[starts[digit]] = from[i]
			starts[digit]++
		}
		from, to = to, from
	}
	copy(items, from)
}

// digit is the byte of the prefix that lies shift bits above its end.
func (it *item) digit(shift uint) byte {
	if shift < 64 {
		return byte(it.low >> shift)
	}
	return byte(it.high >> (shift & 63))
}
