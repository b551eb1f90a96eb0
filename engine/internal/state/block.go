package state

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/unpack"
)

// A block is cut once it has this many bytes, so its entries start at 16-bit offsets.
const (
	tableBlockSize = 16 << 10 // a miss reads a whole block for one cell
	queueBlockSize = 48 << 10 // read from end to end
)

var errMalformedBlock = fmt.Errorf("a block is malformed: %w", log.ErrCorrupt)

// blockBuilder packs entries, given in key order, into a block.
type blockBuilder struct {
	entries, offsets []byte
}

func (b *blockBuilder) add(key, value []byte, tombstone bool) {
	b.offsets = binary.LittleEndian.AppendUint16(b.offsets, uint16(len(b.entries)))
	tag := uint64(len(value)) + 1
	if tombstone {
		tag = 0
	}
	e := binary.AppendUvarint(b.entries, uint64(len(key)))
	e = binary.AppendUvarint(e, tag)
	b.entries = append(append(e, key...), value...)
}

func (b *blockBuilder) count() int { return len(b.offsets) / 2 }
func (b *blockBuilder) size() int  { return len(b.entries) + len(b.offsets) }

// finish returns the block, which is valid until the next add, and starts another.
func (b *blockBuilder) finish() []byte {
	data := binary.LittleEndian.AppendUint16(append(b.entries, b.offsets...), uint16(b.count()))
	b.entries, b.offsets = data[:0], b.offsets[:0]
	return data
}

// block is entries in key order, and where each starts.
type block struct {
	entries, offsets []byte
}

func parseBlock(data []byte) (block, error) {
	end := len(data) - 2
	if end < 0 {
		return block{}, errMalformedBlock
	}
	start := end - 2*int(binary.LittleEndian.Uint16(data[end:]))
	if start < 0 || start == end {
		return block{}, errMalformedBlock
	}
	return block{entries: data[:start], offsets: data[start:end]}, nil
}

func (b block) count() int { return len(b.offsets) / 2 }

// locate finds entry i within b.entries.
func (b block) locate(i int) (span, error) {
	start := int(binary.LittleEndian.Uint16(b.offsets[2*i:]))
	in := unpack.NewReader(b.entries[min(start, len(b.entries)):])
	keySize, tag := in.Uint(), in.Uint()
	valueSize, left := max(tag, 1)-1, uint64(len(in.Rest()))
	if in.Err() != nil || keySize > left || valueSize > left-keySize {
		return span{}, errMalformedBlock
	}
	key := uint32(len(b.entries) - len(in.Rest()))
	value := key + uint32(keySize)
	return span{keyAt: key, valueAt: value, end: value + uint32(valueSize), tombstone: tag == 0}, nil
}

func (b block) find(key []byte) (at span, found bool, err error) {
	for low, high := 0, b.count(); low < high; {
		middle := (low + high) / 2
		if at, err = b.locate(middle); err != nil {
			return span{}, false, err
		}
		switch order := bytes.Compare(at.key(b.entries), key); {
		case order < 0:
			low = middle + 1
		case order > 0:
			high = middle
		default:
			return at, true, nil
		}
	}
	return span{}, false, nil
}

// appendItems appends an item for each entry.
func (b block) appendItems(items []item) ([]item, error) {
	for i := range b.count() {
		at, err := b.locate(i)
		if err != nil {
			return nil, err
		}
		items = append(items, newItem(b.entries, at))
	}
	return items, nil
}

// maxCachedBlocks bounds the block cache. Hot cells stay decoded, so it only
// has to serve misses on neighbouring keys, as when timers fire in key order.
const maxCachedBlocks = 256

// blockCache keeps a block in the slot that its blob's number picks. A number
// is never used twice, so nothing goes stale.
type blockCache struct {
	slots []cachedBlock
	bytes int64
}

type cachedBlock struct {
	at extent
	block
}

func newBlockCache(memory int64) blockCache {
	return blockCache{slots: make([]cachedBlock, min(1+memory/32/tableBlockSize, maxCachedBlocks))}
}

func (c *blockCache) get(from *blobs, r *run, i int) (block, error) {
	if r.small() {
		return r.only, nil
	}
	at := r.blocks[i].extent
	slot := &c.slots[at.first%uint64(len(c.slots))]
	if slot.at == at {
		return slot.block, nil
	}
	b, err := r.block(from, i)
	if err == nil && at.size <= 2*tableBlockSize {
		c.bytes += int64(at.size) - int64(slot.at.size)
		*slot = cachedBlock{at, b}
	}
	return b, err
}
