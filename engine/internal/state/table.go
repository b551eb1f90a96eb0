package state

import (
	"bytes"
	"fmt"
	"slices"
	"unsafe"

	"github.com/cespare/xxhash/v2"

	"github.com/weir/weir/engine/flow"
)

// table is a [flow.Table]. A key's slot, if it has one, is the truth about it.
// Otherwise the newest run with an entry for the key is.
type table struct {
	slots map[string]*slot
	dirty []*slot // changed since the last Save
	store *Store
	// complete says that every cell has a slot, so that a miss needs no look at the runs.
	complete bool
	edits    int64 // since the last Save
	growth   int64 // the guess at how much memory one edit adds to a cell
	held     int64 // the cost of all slots
	peak     int   // the most slots that the map has held, and so has room for

	runList
	fresh   func() flow.Cell // nil until the table is opened
	sorter  sorter
	scratch []byte
}

// slot holds a decoded cell or, until the next Save, the fact that one was deleted.
type slot struct {
	key     string
	cell    flow.Cell // nil when deleted
	size    uint32    // of the cell when it was last encoded
	dirtyAt int32     // the index in table.dirty, or clean
	stored  bool      // a run may hold a cell for the key
	reused  bool      // since eviction last passed by
	short   [22]byte  // holds a short key, which saves an allocation
}

const clean = -1

// A cell's memory cannot be measured, so it is estimated from its encoding.
const (
	slotCost      = 64 + 48 + 8 // the slot, its place in the map and in the dirty list
	emptyCellCost = 64
	decodedRatio  = 3 // bytes of memory for each encoded byte

	// The guess at an edit's growth starts high, so that an early Save measures it.
	firstGrowth = 2 << 10
	leastGrowth = 16
)

func (s *slot) cost() int64 {
	cost := slotCost + emptyCellCost + decodedRatio*int64(s.size)
	if len(s.key) > len(s.short) {
		cost += int64(len(s.key))
	}
	return cost
}

// keyBytes is the key, to be read only.
func (s *slot) keyBytes() []byte { return unsafe.Slice(unsafe.StringData(s.key), len(s.key)) }

func newTable(s *Store, list runList) *table {
	return &table{runList: list, store: s, slots: map[string]*slot{}, complete: len(list.runs) == 0, growth: firstGrowth}
}

func (t *table) open(fresh func() flow.Cell) *table {
	if t.fresh == nil {
		for _, r := range t.runs {
			t.store.fail(t.name, r.load(&t.store.blobs))
		}
	}
	t.fresh = fresh
	return t
}

func (t *table) clear() {
	t.store.blobs.drop(t.runs...)
	t.store.used -= t.held
	*t = *newTable(t.store, runList{name: t.name}).open(t.fresh)
}

func (t *table) Get(key []byte) flow.Cell {
	if s := t.find(key); s != nil {
		return s.cell
	}
	return nil
}

func (t *table) Edit(key []byte) (cell flow.Cell, made bool) {
	s := t.find(key)
	if s == nil {
		s = t.insert(key, 0)
	}
	if made = s.cell == nil; made {
		s.cell = t.fresh()
	}
	t.markDirty(s)
	t.edits++
	t.store.used += t.growth
	return s.cell, made
}

func (t *table) Delete(key []byte) {
	s := t.slots[string(key)]
	switch {
	case s == nil && (t.complete || !mayHold(t.runs, key)):
	case s == nil:
		s = t.insert(key, 0)
		s.stored = true
		t.markDirty(s)
	case s.stored:
		s.cell = nil
		t.markDirty(s)
	default: // made since the last Save, so it can go without a trace
		last := len(t.dirty) - 1
		moved := t.dirty[last]
		t.dirty[s.dirtyAt], moved.dirtyAt = moved, s.dirtyAt
		t.dirty[last], t.dirty = nil, t.dirty[:last]
		t.remove(s)
	}
}

func (t *table) Each(yield func(key []byte, cell flow.Cell) bool) {
	t.store.fail(t.name, t.each(yield))
}

// each decodes cells that have no slot without keeping them, so it needs little memory.
func (t *table) each(yield func(key []byte, cell flow.Cell) bool) error {
	if t.store.err != nil {
		return t.store.err
	}
	var m merger
	for _, s := range t.dirty {
		t.gather(&m, s, nil)
	}
	if err := t.addSources(&m, 0); err != nil {
		return err
	}
	for !m.empty() {
		c := m.first()
		var cell flow.Cell
		var err error
		if s := t.slots[string(c.key())]; s != nil {
			cell = s.cell
		} else if !c.head.tombstone {
			cell, err = t.decode(c.value())
		}
		if err != nil || cell != nil && !yield(c.key(), cell) {
			return err
		}
		if err := m.pop(); err != nil {
			return err
		}
	}
	return nil
}

// find returns the key's slot, after loading its cell if only a run has it.
func (t *table) find(key []byte) *slot {
	if s := t.slots[string(key)]; s != nil {
		s.reused = true
		return s
	}
	if t.complete {
		return nil
	}
	s, err := t.load(key)
	t.store.fail(t.name, err)
	return s
}

func (t *table) load(key []byte) (*slot, error) {
	hash := xxhash.Sum64(key)
	for _, r := range slices.Backward(t.runs) {
		if !r.filter.mayHold(hash) {
			continue
		}
		i := r.blockFor(key)
		if i < 0 {
			continue
		}
		b, err := t.store.cache.get(&t.store.blobs, r, i)
		if err != nil {
			return nil, err
		}
		at, found, err := b.find(key)
		if err != nil || at.tombstone {
			return nil, err
		}
		if !found {
			continue
		}
		encoded := at.value(b.entries)
		cell, err := t.decode(encoded)
		if err != nil {
			return nil, err
		}
		s := t.insert(key, len(encoded))
		s.cell, s.stored = cell, true
		return s, nil
	}
	return nil, nil
}

func (t *table) decode(encoded []byte) (flow.Cell, error) {
	cell := t.fresh()
	// The cell may keep its bytes, and must neither pin nor change their block.
	if err := cell.UnmarshalBinary(bytes.Clone(encoded)); err != nil {
		return nil, fmt.Errorf("decoding a cell: %w", err)
	}
	return cell, nil
}

func mayHold(runs []*run, key []byte) bool {
	hash := xxhash.Sum64(key)
	return slices.ContainsFunc(runs, func(r *run) bool { return r.mayHold(key, hash) })
}

func (t *table) insert(key []byte, size int) *slot {
	s := &slot{size: uint32(size), dirtyAt: clean}
	if len(key) <= len(s.short) {
		s.key = unsafe.String(&s.short[0], copy(s.short[:], key))
	} else {
		s.key = string(key)
	}
	t.slots[s.key] = s
	t.peak = max(t.peak, len(t.slots))
	t.charge(s.cost())
	return s
}

func (t *table) remove(s *slot) {
	delete(t.slots, s.key)
	t.charge(-s.cost())
}

func (t *table) charge(bytes int64) {
	t.held += bytes
	t.store.used += bytes
}

func (t *table) markDirty(s *slot) {
	if s.dirtyAt == clean {
		s.dirtyAt = int32(len(t.dirty))
		t.dirty = append(t.dirty, s)
	}
}
