package totals

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"iter"
)

// keySet holds keys end to end in one slice, so that a million of them are
// nothing for the garbage collector to follow, and are saved with one copy.
type keySet struct {
	packed []byte // each key after its length
	count  int
	// places is a hash table with linear probing, once there are more than fewKeys.
	// An entry has the key's hash in its high 32 bits, and its offset plus one in the low 32. 0 is a free entry.
	places []uint64
	seed   maphash.Seed
}

const fewKeys = 8

// keyAt gives the key at an offset, and the next one's offset. That is 0 if the bytes are damaged.
func (s *keySet) keyAt(offset int) (key []byte, next int) {
	length, size := binary.Uvarint(s.packed[offset:])
	offset += size
	if size <= 0 || length > uint64(len(s.packed)-offset) {
		return nil, 0
	}
	return s.packed[offset:][:length], offset + int(length)
}

func (s *keySet) all() iter.Seq2[int, []byte] {
	return func(yield func(offset int, key []byte) bool) {
		for offset := 0; offset < len(s.packed); {
			key, next := s.keyAt(offset)
			if next == 0 || !yield(offset, key) {
				return
			}
			offset = next
		}
	}
}

func (s *keySet) has(key []byte) bool {
	if s.places != nil {
		place, _ := s.find(key)
		return *place != 0
	}
	for _, known := range s.all() {
		if bytes.Equal(known, key) {
			return true
		}
	}
	return false
}

// find gives the key's entry, or the free one where it belongs.
func (s *keySet) find(key []byte) (place *uint64, hash uint64) {
	hash, mask := maphash.Bytes(s.seed, key)>>32, uint64(len(s.places)-1)
	for i := hash & mask; ; i = (i + 1) & mask {
		place = &s.places[i]
		if *place == 0 {
			return place, hash
		}
		if *place>>32 == hash {
			if known, _ := s.keyAt(int(uint32(*place)) - 1); bytes.Equal(known, key) {
				return place, hash
			}
		}
	}
}

func (s *keySet) add(key []byte) {
	if s.places != nil {
		place, hash := s.find(key)
		if *place != 0 {
			return
		}
		*place = hash<<32 | uint64(len(s.packed)+1)
	} else if s.has(key) {
		return
	}
	s.packed = append(binary.AppendUvarint(s.packed, uint64(len(key))), key...)
	s.count++
	if s.count > fewKeys && 4*s.count > 3*len(s.places) {
		s.index()
	}
}

// index makes a table that is less than half full.
func (s *keySet) index() {
	size := 4 * fewKeys
	for size < 2*s.count {
		size *= 2
	}
	s.places, s.seed = make([]uint64, size), maphash.MakeSeed()
	for offset, key := range s.all() {
		place, hash := s.find(key)
		*place = hash<<32 | uint64(offset+1)
	}
}

// adopt replaces s with the set whose packed bytes these are.
func (s *keySet) adopt(packed []byte) {
	*s = keySet{packed: packed[:len(packed):len(packed)]}
	for range s.all() {
		s.count++
	}
	if s.count > fewKeys {
		s.index()
	}
}
