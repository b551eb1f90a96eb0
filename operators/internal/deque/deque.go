// Package deque keeps long lists in a step's state, so that a commit writes only
// the ends that changed and the middle can spill to disk.
package deque

import (
	"encoding/binary"
	"slices"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/operators/internal/pack"
)

// segmentSize is how many items share a cell. It is part of the stored format.
const segmentSize = 32

// Codec writes and reads one item, as at least one byte.
type Codec[T any] struct {
	Pack   func(*pack.Writer, *T)
	Unpack func(*pack.Reader, *T)
}

// List is a field of its owner's cell; the zero List is empty. It holds its
// newest items itself, so a short list costs no cell of its own. Older items
// lie in full segments in a [Store], and the owner must [Deque.Clear] a list
// before it deletes its cell.
type List[T any] struct {
	first    uint64 // the number of the oldest segment
	segments int
	popped   int // items gone from the front of the oldest segment, or of tail if there is none
	tail     []T
}

// Len is the number of items.
func (l *List[T]) Len() int { return l.segments*segmentSize + len(l.tail) - l.popped }

// Pack writes l into its owner's cell.
func (l *List[T]) Pack(w *pack.Writer, codec Codec[T]) {
	w.Uint(uint64(l.segments))
	if l.segments == 0 {
		packItems(w, l.tail[l.popped:], codec)
		return
	}
	w.Uint(l.first)
	w.Uint(uint64(l.popped))
	packItems(w, l.tail, codec)
}

// Unpack reads what Pack wrote.
func (l *List[T]) Unpack(r *pack.Reader, codec Codec[T]) {
	*l = List[T]{segments: int(r.Uint())}
	if l.segments > 0 {
		l.first, l.popped = r.Uint(), int(r.Uint())
	}
	l.tail = unpackItems(r, codec)
}

// Store holds the segments of many lists.
type Store[T any] struct {
	table flow.Table
	key   []byte
}

// NewStore opens a table of this name. Call it from Stage.Open only.
func NewStore[T any](env flow.Env, name string, codec Codec[T]) *Store[T] {
	return &Store[T]{table: env.Table(name, func() flow.Cell { return &segment[T]{codec: &codec} })}
}

// Of gives access to list, whose key no other list in the store has. To change
// the list, its owner's cell must come from Table.Edit.
func (s *Store[T]) Of(key []byte, list *List[T]) Deque[T] { return Deque[T]{s, key, list} }

// Deque is a [List] with its segments at hand. Items count from 0 at the front,
// and a pointer to one is valid until the list changes.
type Deque[T any] struct {
	store *Store[T]
	key   []byte
	list  *List[T]
}

// Len is the number of items.
func (d Deque[T]) Len() int { return d.list.Len() }

// At returns item i for reading.
func (d Deque[T]) At(i int) *T {
	l := d.list
	i += l.popped
	if n := i / segmentSize; n < l.segments {
		return &d.read(n)[i%segmentSize]
	}
	return &l.tail[i-l.segments*segmentSize]
}

// Edit returns item i for changing.
func (d Deque[T]) Edit(i int) *T { return &d.editFrom(i)[0] }

// editFrom returns item i and those that follow it in its cell, for changing.
func (d Deque[T]) editFrom(i int) []T {
	l := d.list
	i += l.popped
	if n := i / segmentSize; n < l.segments {
		d.store.table.Edit(d.segmentKey(n))
		return d.read(n)[i%segmentSize:]
	}
	return l.tail[i-l.segments*segmentSize:]
}

// Push adds item at the back.
func (d Deque[T]) Push(item T) {
	l := d.list
	switch {
	case l.segments == 0 && l.popped > 0 && len(l.tail) >= min(cap(l.tail), segmentSize):
		l.tail, l.popped = slices.Delete(l.tail, 0, l.popped), 0
	case len(l.tail) == segmentSize:
		cell, _ := d.store.table.Edit(d.segmentKey(l.segments))
		cell.(*segment[T]).items = l.tail
		l.tail = make([]T, 0, segmentSize)
		l.segments++
	}
	l.tail = append(l.tail, item)
}

// Insert makes item the i-th. Its cost is the number of items behind it.
func (d Deque[T]) Insert(i int, item T) {
	d.Push(item)
	for ; i < d.Len(); i++ {
		place := d.Edit(i)
		*place, item = item, *place
	}
}

// PopFront removes the first item.
func (d Deque[T]) PopFront() {
	l := d.list
	l.popped++
	switch {
	case l.segments == 0:
		clear(l.tail[l.popped-1 : l.popped])
	case l.popped == segmentSize:
		d.store.table.Delete(d.segmentKey(0))
		l.first++
		l.segments--
		l.popped = 0
	}
}

// PopBack removes the last item.
func (d Deque[T]) PopBack() {
	l := d.list
	if len(l.tail) == 0 {
		l.segments--
		l.tail = append(l.tail, d.read(l.segments)...)
		d.store.table.Delete(d.segmentKey(l.segments))
	}
	l.tail = slices.Delete(l.tail, len(l.tail)-1, len(l.tail))
}

// Retain calls keep with each item in order, and removes those for which it is false.
// keep may change the item, but not use this list.
func (d Deque[T]) Retain(keep func(*T) bool) {
	var from, to []T
	kept := 0
	for i := range d.Len() {
		if len(from) == 0 {
			from = d.editFrom(i)
		}
		if keep(&from[0]) {
			if len(to) == 0 {
				to = d.editFrom(kept)
			}
			to[0] = from[0]
			to = to[1:]
			kept++
		}
		from = from[1:]
	}
	for d.Len() > kept {
		d.PopBack()
	}
}

// Clear removes every item.
func (d Deque[T]) Clear() {
	for n := range d.list.segments {
		d.store.table.Delete(d.segmentKey(n))
	}
	clear(d.list.tail)
	*d.list = List[T]{tail: d.list.tail[:0]}
}

// Search returns the index of the first item for which reached is true, or Len.
// It must be false for the items before that one and true for those after.
// The search widens from the front, so an early answer loads few segments.
func (d Deque[T]) Search(reached func(*T) bool) int {
	low, high := 0, d.Len()
	for probe := 0; low < high; probe = min(2*low, (low+high)/2) {
		if reached(d.At(probe)) {
			high = probe
		} else {
			low = probe + 1
		}
	}
	return low
}

// read returns the items of the list's n-th segment. A segment is absent only when
// the engine failed to load it, and then nothing will be committed.
func (d Deque[T]) read(n int) []T {
	if c, ok := d.store.table.Get(d.segmentKey(n)).(*segment[T]); ok && len(c.items) == segmentSize {
		return c.items
	}
	return make([]T, segmentSize)
}

func (d Deque[T]) segmentKey(n int) []byte {
	s := d.store
	s.key = binary.BigEndian.AppendUint64(append(s.key[:0], d.key...), d.list.first+uint64(n))
	return s.key
}

type segment[T any] struct {
	codec *Codec[T]
	items []T
}

func (c *segment[T]) AppendBinary(b []byte) ([]byte, error) {
	w := pack.Writer(b)
	packItems(&w, c.items, *c.codec)
	return w, nil
}

func (c *segment[T]) UnmarshalBinary(b []byte) error {
	r := pack.NewReader(b)
	c.items = unpackItems(r, *c.codec)
	return r.Done()
}

func packItems[T any](w *pack.Writer, items []T, codec Codec[T]) {
	w.Len(len(items))
	for i := range items {
		codec.Pack(w, &items[i])
	}
}

func unpackItems[T any](r *pack.Reader, codec Codec[T]) []T {
	items := make([]T, r.Len())
	for i := range items {
		codec.Unpack(r, &items[i])
	}
	return items
}
