package log

import (
	"encoding/binary"
	"math/bits"
)

// Hash is a way from a key to a partition. Clients work it out for themselves,
// so each must agree with its model bit for bit.
type Hash uint8

// The hashes.
const (
	HashKafka     Hash = iota // as Kafka's Java client
	HashEventHubs             // as Azure's Event Hubs SDKs
)

// String gives the name that a Weir file uses.
func (h Hash) String() string {
	if h == HashEventHubs {
		return "eventhubs"
	}
	return "kafka"
}

// Partition gives the partition of a key.
func (h Hash) Partition(key []byte, partitions int32) int32 {
	if partitions == 1 {
		return 0
	}
	if h == HashEventHubs {
		p := int32(lookup3(key)) % partitions
		return max(p, -p)
	}
	return int32(murmur2(key)&0x7fffffff) % partitions
}

// murmur2 is Appleby's MurmurHash2 with Kafka's seed.
func murmur2(key []byte) uint32 {
	const seed, m = 0x9747b28c, 0x5bd1e995
	h := seed ^ uint32(len(key))
	for ; len(key) >= 4; key = key[4:] {
		k := binary.LittleEndian.Uint32(key) * m
		h = h*m ^ (k^k>>24)*m
	}
	if len(key) > 0 {
		for i, b := range key {
			h ^= uint32(b) << (8 * i)
		}
		h *= m
	}
	h = (h ^ h>>13) * m
	return h ^ h>>15
}

// lookup3 is Jenkins's hashlittle2 with no seeds, its two results folded to 16 bits.
func lookup3(key []byte) int16 {
	if len(key) == 0 {
		return 0
	}
	start := 0xdeadbeef + uint32(len(key))
	v := [3]uint32{start, start, start}
	for {
		var block [12]byte
		key = key[copy(block[:], key):]
		for i := range v {
			v[i] += binary.LittleEndian.Uint32(block[4*i:])
		}
		if len(key) == 0 {
			break
		}
		for i, rotation := range [...]int{4, 6, 8, 16, 19, 4} {
			x, y, z := i%3, (i+1)%3, (i+2)%3
			v[x] = (v[x] - v[z]) ^ bits.RotateLeft32(v[z], rotation)
			v[z] += v[y]
		}
	}
	for i, rotation := range [...]int{14, 11, 25, 16, 4, 14, 24} {
		x, y := (i+2)%3, (i+1)%3
		v[x] = (v[x] ^ v[y]) - bits.RotateLeft32(v[y], rotation)
	}
	return int16(v[2] ^ v[1])
}
