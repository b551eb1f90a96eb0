package state

import (
	"bytes"
	"slices"
	"sort"
)

// cursor stands at an entry of a run, or of a sorted batch in memory.
type cursor struct {
	head item
	rest []item // after head, in the same block or batch
	data []byte
	rank int // of entries with equal keys, the one with the lowest rank counts

	run       *run // nil for a batch
	from      *blobs
	nextBlock int
	buffer    []item
	passed    uint64 // entries before head; all of them once the run has ended
}

func (c *cursor) footprint() int64 { return int64(len(c.data) + cap(c.buffer)*itemCost) }

func (c *cursor) key() []byte   { return c.head.key(c.data) }
func (c *cursor) value() []byte { return c.head.value(c.data) }

// openCursor points a cursor at the entry with that index in a loaded run.
func openCursor(from *blobs, r *run, index uint64, rank int) (*cursor, error) {
	c := &cursor{run: r, from: from, rank: rank, passed: index}
	c.nextBlock = sort.Search(len(r.blocks), func(i int) bool { return r.blocks[i].before > index }) - 1
	return c, c.readBlock(index - r.blocks[c.nextBlock].before)
}

func (c *cursor) readBlock(skip uint64) error {
	b, err := c.run.block(c.from, c.nextBlock)
	if err != nil {
		return err
	}
	if c.buffer, err = b.appendItems(slices.Grow(c.buffer[:0], b.count())); err != nil {
		return err
	}
	if skip >= uint64(len(c.buffer)) {
		return errMalformedBlock
	}
	c.head, c.rest, c.data = c.buffer[skip], c.buffer[skip+1:], b.entries
	c.nextBlock++
	return nil
}

// advance moves to the next entry, and reports whether there is one.
func (c *cursor) advance() (bool, error) {
	c.passed++
	if len(c.rest) > 0 {
		c.head, c.rest = c.rest[0], c.rest[1:]
		return true, nil
	}
	if c.run == nil || c.nextBlock == len(c.run.blocks) {
		return false, nil
	}
	err := c.readBlock(0)
	return err == nil, err
}

func (c *cursor) before(other *cursor) bool {
	if c.head.high != other.head.high {
		return c.head.high < other.head.high
	}
	if c.head.low != other.head.low {
		return c.head.low < other.head.low
	}
	order := bytes.Compare(c.key(), other.key())
	return order < 0 || order == 0 && c.rank < other.rank
}

// merger reads many cursors as one sequence in key order, with each key once.
type merger struct {
	heap  []*cursor // none has ended; heap[0] is at the first entry
	spare *cursor   // a batch's cursor that has ended, to be used again
}

func (m *merger) empty() bool    { return len(m.heap) == 0 }
func (m *merger) first() *cursor { return m.heap[0] }

func (m *merger) add(c *cursor) {
	m.heap = append(m.heap, c)
	for i := len(m.heap) - 1; i > 0 && c.before(m.heap[(i-1)/2]); i = (i - 1) / 2 {
		m.heap[i], m.heap[(i-1)/2] = m.heap[(i-1)/2], c
	}
}

// addBatch takes what the sorter has gathered, if anything.
func (m *merger) addBatch(s *sorter, rank int) {
	if len(s.items) == 0 {
		return
	}
	c := m.spare
	m.spare = nil
	if c == nil {
		c = new(cursor)
	}
	c.rank = rank
	m.add(s.take(c))
}

// pop passes the first entry, and all others with its key.
func (m *merger) pop() error {
	c := m.first()
	high, low, key := c.head.high, c.head.low, c.key()
	for {
		more, err := c.advance()
		if !more {
			m.removeFirst()
		}
		m.sink()
		if err != nil || m.empty() {
			return err
		}
		c = m.first()
		if c.head.low != low || c.head.high != high || !bytes.Equal(c.key(), key) {
			return nil
		}
	}
}

func (m *merger) removeFirst() {
	if c := m.first(); c.run == nil {
		c.rest, c.data, m.spare = nil, nil, c
	}
	last := len(m.heap) - 1
	m.heap[0], m.heap[last] = m.heap[last], nil
	m.heap = m.heap[:last]
}

// sink moves the cursor at the top of the heap down to its place.
func (m *merger) sink() {
	heap := m.heap
	for i, child := 0, 1; child < len(heap); i, child = child, 2*child+1 {
		if child+1 < len(heap) && heap[child+1].before(heap[child]) {
			child++
		}
		if !heap[child].before(heap[i]) {
			return
		}
		heap[i], heap[child] = heap[child], heap[i]
	}
}

// writeTo drains the merger into a run. It leaves out tombstones that hide nothing.
func (m *merger) writeTo(w *runWriter, hides func(key []byte) bool) (*run, error) {
	for !m.empty() {
		if c := m.first(); !c.head.tombstone || hides(c.key()) {
			if err := w.add(c.key(), c.value(), c.head.tombstone); err != nil {
				return nil, err
			}
		}
		if err := m.pop(); err != nil {
			return nil, err
		}
	}
	return w.finish()
}
