package state

import "testing"

func TestKeysThatDifferInOneByteOrInLengthHaveTheirOwnSlots(t *testing.T) {
	var keys [][]byte
	for size := range 24 {
		keys = append(keys, make([]byte, size))
		for i := range size {
			key := make([]byte, size)
			key[i] = 1
			keys = append(keys, key)
		}
	}
	m := newSlotMap()
	for _, key := range keys {
		s, hash := m.find(key)
		if s != nil {
			t.Fatalf("%x found the slot of %x", key, s.key)
		}
		m.add(key, hash)
	}
	for _, key := range keys {
		if s, _ := m.find(key); s == nil || s.key != string(key) {
			t.Errorf("%x lost its slot", key)
		}
	}
}
