package state

import (
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
	"unsafe"

	"github.com/weir/weir/engine/flow"
)

// slot holds a decoded cell or, until the next Save, the fact that one was deleted.
type slot struct {
	key     string
	cell    flow.Cell // nil when deleted
	hash    uint32
	size    uint32   // of the cell when it was last encoded
	dirtyAt int32    // the index in table.dirty, or clean
	stored  bool     // a run may hold a cell for the key
	reused  bool     // since eviction last passed by
	short   [18]byte // holds a short key, which saves an allocation
}

const clean = -1

// keyBytes is the key, to be read only.
func (s *slot) keyBytes() []byte { return unsafe.Slice(unsafe.StringData(s.key), len(s.key)) }

const (
	leastPlaces = 16
	placeCost   = 16
	// maxSpareSlots covers the cells that one closing window frees for the next.
	maxSpareSlots = 1 << 10
)

// slotMap is a hash table with linear probing. Unlike Go's map it hashes a key
// once for finding, adding and removing it, can be swept in place by eviction,
// and gives memory back.
type slotMap struct {
	places []place // a power of two of them, at most half in use
	count  int
	seed   maphash.Seed
	salt   [3]uint64 // the seed for keys of two words
	spare  []*slot
}

type place struct {
	slot *slot
	hash uint32
}

func newSlotMap() slotMap {
	salt := [3]uint64{rand.Uint64(), rand.Uint64(), rand.Uint64()}
	return slotMap{places: make([]place, leastPlaces), seed: maphash.MakeSeed(), salt: salt}
}

// find returns the key's slot or nil, and the hash that add needs.
func (m *slotMap) find(key []byte) (*slot, uint32) {
	if len(key) < 8 || len(key) > 16 {
		return m.findAny(key)
	}
	// Two words cover the usual key, a short group and a time, so it is hashed and compared with no call.
	head, tail := ends(key)
	hash, mask := uint32(mix(mix(head^m.salt[0], tail^m.salt[1])^uint64(len(key)), m.salt[2])), uint32(len(m.places)-1)
	for i := hash & mask; ; i = (i + 1) & mask {
		p := m.places[i]
		if p.slot == nil {
			return nil, hash
		}
		if p.hash == hash && len(p.slot.key) == len(key) {
			if h, t := ends(p.slot.short[:len(key)]); h == head && t == tail {
				return p.slot, hash
			}
		}
	}
}

func ends(key []byte) (head, tail uint64) {
	return binary.LittleEndian.Uint64(key), binary.LittleEndian.Uint64(key[len(key)-8:])
}

func mix(a, b uint64) uint64 {
	high, low := bits.Mul64(a, b)
	return high ^ low
}

func (m *slotMap) findAny(key []byte) (*slot, uint32) {
	hash, mask := uint32(maphash.Bytes(m.seed, key)), uint32(len(m.places)-1)
	for i := hash & mask; ; i = (i + 1) & mask {
		if p := m.places[i]; p.slot == nil || p.hash == hash && p.slot.key == string(key) {
			return p.slot, hash
		}
	}
}

// add makes a clean, empty slot for a key that has none.
func (m *slotMap) add(key []byte, hash uint32) *slot {
	var s *slot
	if last := len(m.spare) - 1; last >= 0 {
		s, m.spare = m.spare[last], m.spare[:last]
	} else {
		s = new(slot)
	}
	s.hash, s.dirtyAt = hash, clean
	if len(key) <= len(s.short) {
		s.key = unsafe.String(&s.short[0], copy(s.short[:], key))
	} else {
		s.key = string(key)
	}
	m.count++
	if 2*m.count > len(m.places) {
		m.resize(2 * len(m.places))
	}
	m.put(place{s, hash})
	return s
}

func (m *slotMap) put(p place) {
	mask := uint32(len(m.places) - 1)
	i := p.hash & mask
	for m.places[i].slot != nil {
		i = (i + 1) & mask
	}
	m.places[i] = p
}

// remove takes s out, and wipes it to be used again.
func (m *slotMap) remove(s *slot) {
	mask := uint32(len(m.places) - 1)
	gap := s.hash & mask
	for m.places[gap].slot != s {
		gap = (gap + 1) & mask
	}
	// Close the gap with any later slot whose search would stop at it.
	for i := (gap + 1) & mask; m.places[i].slot != nil; i = (i + 1) & mask {
		if (i-m.places[i].hash)&mask >= (i-gap)&mask {
			m.places[gap], gap = m.places[i], i
		}
	}
	m.places[gap] = place{}
	m.count--
	if len(m.spare) < maxSpareSlots {
		*s = slot{}
		m.spare = append(m.spare, s)
	}
}

// shrink gives up places when nearly all are free, and reports whether it did.
func (m *slotMap) shrink() bool {
	size := len(m.places)
	for size > 2*maxSpareSlots && 16*m.count < size {
		size /= 2
	}
	if size == len(m.places) {
		return false
	}
	m.resize(size)
	return true
}

func (m *slotMap) resize(size int) {
	old := m.places
	m.places = make([]place, size)
	for _, p := range old {
		if p.slot != nil {
			m.put(p)
		}
	}
}
