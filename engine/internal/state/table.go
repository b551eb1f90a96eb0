package state

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/weir/weir/engine/flow"
)

// table is a [flow.Table]. A key's slot, if it has one, is the truth about it.
// Otherwise the newest run with an entry for the key is.
type table struct {
	slots slotMap
	dirty []*slot // changed since the last Save
	store *Store
	// complete says that every cell has a slot, so that a miss needs no look at the runs.
	complete bool
	edits    int64 // since the last Save
	growth   int64 // the guess at how much memory one edit adds to a cell
	held     int64 // the cost of all slots

	hand int // the place where eviction goes on

	runList
	fresh   func() flow.Cell // nil until the table is opened
	sorter  sorter
	scratch []byte
}

// A cell's memory cannot be measured, so it is estimated from its encoding.
const (
	slotCost      = 64 + 8 // the slot, and its place in the dirty list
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

// footprint is the memory that eviction does not free.
func (t *table) footprint() int64 {
	return t.runList.footprint() + t.sorter.footprint() + int64(len(t.slots.places))*placeCost
}

func newTable(s *Store, list runList) *table {
	return &table{runList: list, store: s, slots: newSlotMap(), complete: len(list.runs) == 0, growth: firstGrowth}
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

func (t *table) Get(key []byte) flow.Cell {
	if s, _ := t.find(key); s != nil {
		return s.cell
	}
	return nil
}

func (t *table) Edit(key []byte) (cell flow.Cell, made bool) {
	s, hash := t.find(key)
	if s == nil {
		s = t.insert(key, hash, 0)
	}
	made = s.cell == nil
	if made {
		s.cell = t.fresh()
	}
	t.markDirty(s)
	t.edits++
	t.store.used += t.growth
	return s.cell, made
}

func (t *table) Delete(key []byte) {
	s, hash := t.slots.find(key)
	switch {
	case s == nil && (t.complete || !mayHold(t.runs, key)):
	case s == nil:
		s = t.insert(key, hash, 0)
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
		if s, _ := t.slots.find(c.key()); s != nil {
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
func (t *table) find(key []byte) (s *slot, hash uint32) {
	s, hash = t.slots.find(key)
	if s != nil {
		s.reused = true
	} else if !t.complete {
		cell, size, err := t.load(key)
		t.store.fail(t.name, err)
		if cell != nil {
			s = t.insert(key, hash, size)
			s.cell, s.stored = cell, true
		}
	}
	return s, hash
}

// load returns the cell that the runs hold for key, or nil, and its encoded size.
func (t *table) load(key []byte) (flow.Cell, int, error) {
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
			return nil, 0, err
		}
		at, found, err := b.find(key)
		if err != nil || at.tombstone {
			return nil, 0, err
		}
		if found {
			encoded := at.value(b.entries)
			cell, err := t.decode(encoded)
			return cell, len(encoded), err
		}
	}
	return nil, 0, nil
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

func (t *table) insert(key []byte, hash uint32, size int) *slot {
	s := t.slots.add(key, hash)
	s.size = uint32(size)
	t.charge(s.cost())
	return s
}

func (t *table) remove(s *slot) {
	t.charge(-s.cost())
	t.slots.remove(s)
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
