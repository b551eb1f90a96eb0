package backup

import (
	"bytes"
	"testing"
)

// FuzzReader tries any bytes as a file and, since sums stop most of those early, as a frame with sound sums.
func FuzzReader(f *testing.F) {
	f.Add(written(entries, nil), byte(Record), []byte("k"))
	f.Fuzz(func(t *testing.T, data []byte, kind byte, key []byte) {
		if got, err := Check(bytes.NewReader(data)); err == nil && got.Size != int64(len(data)) {
			t.Errorf("%d of %d bytes were taken for a whole backup", got.Size, len(data))
		}
		_, err := Check(bytes.NewReader(written([]Entry{entries[0], {Kind(kind), key, data}}, nil)))
		sound := Kind(kind) == Namespace || len(key) > 0 && (Kind(kind) == Record || Kind(kind) == Batch)
		if len(key) < 1<<16 && sound != (err == nil) {
			t.Errorf("a frame of kind %q with the key %q: %v", kind, key, err)
		}
	})
}
