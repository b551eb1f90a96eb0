package state

import "encoding/binary"

const (
	bucketSize    = 32 // bytes: four 64-bit words
	keysPerBucket = 16 // about one false hit in 700
)

// filter is a Bloom filter that keeps all eight bits of a key in one bucket, so
// that a test touches one cache line. The empty filter may hold anything.
type filter []byte

func newFilter(keys uint64) filter {
	// A multiple of four buckets can be halved twice.
	buckets := (keys/keysPerBucket + 4) &^ 3
	return make(filter, buckets*bucketSize)
}

// probe picks a bucket with the high half of hash, and gives 48 bits that pick within it.
func (f filter) probe(hash uint64) (bucket []byte, picks uint64) {
	i := (hash >> 32) * uint64(len(f)/bucketSize) >> 32
	return f[i*bucketSize:][:bucketSize], hash * 0x9e3779b97f4a7c15 >> 16
}

func wordMask(picks uint64) uint64 { return 1<<(picks&63) | 1<<(picks>>6&63) }

func (f filter) add(hash uint64) {
	bucket, picks := f.probe(hash)
	for ; len(bucket) >= 8; bucket, picks = bucket[8:], picks>>12 {
		binary.LittleEndian.PutUint64(bucket, binary.LittleEndian.Uint64(bucket)|wordMask(picks))
	}
}

func (f filter) mayHold(hash uint64) bool {
	if len(f) == 0 {
		return true
	}
	bucket, picks := f.probe(hash)
	for ; len(bucket) >= 8; bucket, picks = bucket[8:], picks>>12 {
		if wordMask(picks)&^binary.LittleEndian.Uint64(bucket) != 0 {
			return false
		}
	}
	return true
}

// shrink folds neighbouring buckets together while half as many would do for
// keys. A merge learns only at its end how many of its keys were duplicates.
func (f filter) shrink(keys uint64) filter {
	for len(f) > 0 && len(f)%(2*bucketSize) == 0 && uint64(len(f)/bucketSize/2)*keysPerBucket >= keys {
		half := make(filter, len(f)/2)
		for i, bits := range f {
			half[i/(2*bucketSize)*bucketSize+i%bucketSize] |= bits
		}
		f = half
	}
	return f
}
