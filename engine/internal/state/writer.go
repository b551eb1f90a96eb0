package state

import "github.com/cespare/xxhash/v2"

// runWriter streams entries, given in key order, into the blobs of a new run.
// Nothing else may write to those blobs until it has finished.
type runWriter struct {
	to        *blobs
	blockSize int
	filter    filter // empty if the run needs none

	run     run
	builder *blockBuilder
	index   []byte
	fence   []byte // of the block being built
	lastKey []byte
}

// add takes an entry whose key does not change afterwards.
func (w *runWriter) add(key, value []byte, tombstone bool) error {
	if w.builder.size() >= w.blockSize {
		if _, err := w.writeBlock(); err != nil {
			return err
		}
		w.fence = separator(w.lastKey, key)
	}
	w.builder.add(key, value, tombstone)
	w.lastKey = key
	w.run.entries++
	if tombstone {
		w.run.dead++
	}
	if len(w.filter) > 0 {
		w.filter.add(xxhash.Sum64(key))
	}
	return nil
}

// separator is the shortest prefix of key that is above previous.
func separator(previous, key []byte) []byte {
	shared := 0
	for shared < min(len(previous), len(key)) && previous[shared] == key[shared] {
		shared++
	}
	return key[:min(shared+1, len(key))]
}

func (w *runWriter) writeBlock() (record []byte, err error) {
	count := w.builder.count()
	if w.run.last, record, err = w.to.write(w.builder.finish()); err != nil {
		return nil, err
	}
	if w.run.bytes == 0 {
		w.run.first = w.run.last.first
	}
	w.run.bytes += w.run.last.size
	w.index = appendNumbers(w.index, w.run.last.size, uint64(count), uint64(len(w.fence)))
	w.index = append(w.index, w.fence...)
	if len(record) > maxBlobSize {
		*w.builder = blockBuilder{} // one huge entry must not keep its buffer for good
	}
	return record, nil
}

// finish returns the run, loaded, or nil if it got no entries.
func (w *runWriter) finish() (*run, error) {
	if w.run.entries == 0 {
		return nil, nil
	}
	record, err := w.writeBlock()
	if err != nil {
		return nil, err
	}
	r := w.run
	if !r.small() || len(record) > w.blockSize {
		if r.last, record, err = w.to.write(append(w.index, w.filter.shrink(r.entries)...)); err != nil {
			return nil, err
		}
	}
	return &r, r.parse(record)
}
