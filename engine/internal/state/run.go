package state

import (
	"bytes"
	"fmt"
	"sort"

	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/unpack"
)

// run is an immutable sequence of entries with distinct keys, in key order. Its
// blobs have consecutive numbers: the blocks, then an index of them. A small run
// is one block without an index, and stays in memory.
type run struct {
	first   uint64 // the number of its first blob
	last    extent // the index, or the only block
	bytes   uint64 // of all blocks
	entries uint64
	dead    uint64 // tombstones in a table; in a queue, the entries at the front that were popped

	// The rest is not in the manifest, and is empty until load.
	blocks []blockRef
	filter filter
	only   block
}

// blockRef is what the index says of a block.
type blockRef struct {
	extent
	before uint64 // entries in earlier blocks
	fence  []byte // above all keys of earlier blocks, and not above any of this one
}

const blockRefCost = 48

func (r *run) small() bool { return r.first == r.last.first }

// load reads the index.
func (r *run) load(from *blobs) error {
	record, err := from.read(r.last)
	if err != nil {
		return err
	}
	return r.parse(record)
}

// parse takes in the run's last record, and keeps it.
func (r *run) parse(record []byte) (err error) {
	if r.small() {
		if r.only, err = parseBlock(record); err == nil {
			r.blocks = []blockRef{{extent: r.last}}
		}
		return err
	}
	var blocks []blockRef
	in := unpack.NewReader(record)
	number, entries := r.first, uint64(0)
	for number < r.last.first && in.Err() == nil {
		ref := blockRef{extent: extent{first: number, size: in.Uint()}, before: entries}
		entries += in.Uint()
		ref.fence = in.Bytes()
		blocks, number = append(blocks, ref), ref.end()
	}
	if in.Err() != nil || number != r.last.first || entries != r.entries || len(in.Rest())%bucketSize != 0 {
		return fmt.Errorf("the index in blob %d is malformed: %w", r.last.first, log.ErrCorrupt)
	}
	r.blocks, r.filter = blocks, in.Rest()
	return nil
}

func (r *run) block(from *blobs, i int) (block, error) {
	if r.small() {
		return r.only, nil
	}
	record, err := from.read(r.blocks[i].extent)
	if err != nil {
		return block{}, err
	}
	return parseBlock(record)
}

// blockFor picks the one block that could hold key, or -1.
func (r *run) blockFor(key []byte) int {
	return sort.Search(len(r.blocks), func(i int) bool { return bytes.Compare(r.blocks[i].fence, key) > 0 }) - 1
}

// mayHold reports, without reading anything, whether key could have an entry.
func (r *run) mayHold(key []byte, hash uint64) bool {
	if r.small() {
		_, found, err := r.only.find(key)
		return found || err != nil
	}
	return r.filter.mayHold(hash)
}

// runList is the stored part of a table or queue.
type runList struct {
	name string
	runs []*run // oldest first
}

// footprint is the memory that the loaded indexes take.
func (l *runList) footprint() (bytes int64) {
	for _, r := range l.runs {
		if len(r.blocks) > 0 {
			bytes += int64(r.last.size) + int64(len(r.blocks))*blockRefCost
		}
	}
	return bytes
}

// tinyRun is the size below which rewriting a run costs less than another blob would.
const tinyRun = 1 << 10

// mergeFrom says which runs, from that index on, to merge with fresh bytes of new
// entries. A run is rewritten once those after it weigh ratio times as much, so
// both the number of runs and the rewrites of an entry grow with the logarithm
// of the whole.
func (l *runList) mergeFrom(fresh, ratio uint64, weigh func(*run) uint64) int {
	from, newer := len(l.runs), fresh
	for i := len(l.runs) - 1; i >= 0; i-- {
		weight := weigh(l.runs[i])
		if weight*ratio <= newer || weight+newer <= tinyRun {
			from = i
		}
		newer += weight
	}
	return from
}

// replace puts merged, which is nil if nothing was left, in the place of the runs from that index on.
func (l *runList) replace(in *blobs, from int, merged *run) {
	in.drop(l.runs[from:]...)
	clear(l.runs[from:])
	l.runs = l.runs[:from]
	if merged != nil {
		l.runs = append(l.runs, merged)
	}
}
