package state

import "fmt"

// tableMergeRatio is low because a miss asks every run, and old cells take up the disk.
const tableMergeRatio = 3

// changes counts the entries that a Save adds to a table.
type changes struct {
	bytes, entries, tombstones uint64
}

// save writes the dirty slots to a new run, merged with as many of the newest runs as are due.
func (t *table) save() error {
	if len(t.dirty) == 0 {
		t.learnGrowth(0)
		return nil
	}
	var m merger
	fresh, err := t.encodeDirty(&m)
	if err != nil {
		return err
	}
	from := t.mergeStart(fresh)
	if err := t.addSources(&m, from); err != nil {
		return err
	}
	keys := fresh.entries
	for _, r := range t.runs[from:] {
		keys += r.entries
	}
	s, older := t.store, t.runs[:from]
	w := runWriter{to: &s.blobs, builder: &s.builder, blockSize: tableBlockSize, filter: newFilter(keys)}
	merged, err := m.writeTo(&w, func(key []byte) bool { return mayHold(older, key) })
	if err != nil {
		return err
	}
	t.replace(&s.blobs, from, merged)
	t.complete = t.complete || len(t.runs) == 0
	t.shrink()
	return nil
}

// encodeDirty gathers the dirty slots into m, and leaves them clean.
func (t *table) encodeDirty(m *merger) (fresh changes, err error) {
	var grown int64
	for _, s := range t.dirty {
		encoded := t.scratch[:0]
		if s.cell != nil {
			if encoded, err = s.cell.AppendBinary(encoded); err != nil {
				return changes{}, fmt.Errorf("encoding a cell: %w", err)
			}
			if size := len(s.key) + len(encoded); size > maxEntrySize {
				return changes{}, errTooLarge(size)
			}
			change := decodedRatio * (int64(len(encoded)) - int64(s.size))
			t.charge(change)
			grown += max(change, 0)
			s.size, s.stored, s.dirtyAt = uint32(len(encoded)), true, clean
		}
		t.gather(m, s, encoded)
		fresh.bytes += uint64(len(s.key) + len(encoded))
		fresh.entries++
		if s.cell == nil {
			fresh.tombstones++
			t.remove(s)
		}
		if cap(encoded) <= maxSorterBytes {
			t.scratch = encoded
		}
	}
	clear(t.dirty)
	t.dirty = t.dirty[:0]
	t.learnGrowth(grown)
	return fresh, nil
}

// learnGrowth corrects the guess at what an edit adds: upwards at once, downwards by steps.
func (t *table) learnGrowth(grown int64) {
	if t.edits > 0 {
		t.growth = max(grown/t.edits, t.growth/4, leastGrowth)
		t.edits = 0
	}
}

// gather gives the sorter an entry for s, and m the batches that fill up.
func (t *table) gather(m *merger, s *slot, encoded []byte) {
	if size := len(s.key) + len(encoded); !t.sorter.fits(size) {
		m.addBatch(&t.sorter, 0)
		t.sorter.grow(size)
	}
	t.sorter.add(nil, s.keyBytes(), encoded, s.cell == nil)
}

// addSources gives m the sorter's last batch and the runs from that index on. The newest counts.
func (t *table) addSources(m *merger, from int) error {
	m.addBatch(&t.sorter, 0)
	for i := from; i < len(t.runs); i++ {
		c, err := openCursor(&t.store.blobs, t.runs[i], 0, len(t.runs)-i)
		if err != nil {
			return err
		}
		m.add(c)
	}
	return nil
}

// mergeStart picks the oldest run to merge. Tombstones are small, so by size
// alone a table that is being emptied would never give its disk back.
func (t *table) mergeStart(fresh changes) int {
	entries, tombstones := fresh.entries, fresh.tombstones
	for _, r := range t.runs {
		entries += r.entries
		tombstones += r.dead
	}
	if 3*tombstones > entries {
		return 0
	}
	return t.mergeFrom(fresh.bytes, tableMergeRatio, func(r *run) uint64 { return r.bytes })
}

// evict forgets clean cells until they cost at most limit. A cell that was used
// again since the last pass gets another chance.
func (t *table) evict(limit int64) {
	for t.held > limit {
		t.complete = false
		// Emptying one stretch of places would crowd the others, so the hand takes long strides.
		t.hand = (t.hand + evictionStride) & (len(t.slots.places) - 1)
		switch s := t.slots.places[t.hand].slot; {
		case s == nil:
		case s.reused:
			s.reused = false
		default:
			t.remove(s)
		}
	}
	t.shrink()
}

// evictionStride is odd, so that the hand comes by every place.
const evictionStride = 0x3c6ef373

func (t *table) shrink() {
	if t.slots.shrink() {
		t.dirty = nil
	}
}
