package badgerdir

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/dgraph-io/badger/v4/fb"
	"github.com/dgraph-io/badger/v4/pb"
	"github.com/dgraph-io/badger/v4/y"
	"google.golang.org/protobuf/proto"
)

// tableFile reads one of the tree's files. Badger's own reader trusts lengths
// before it has checked them, and panics in goroutines of its own.
//
// A table is blocks of changes, then an index of them and its length. Each
// block, and the index, is followed by a checksum and the length of that.
type tableFile struct {
	path    string
	version uint64 // the newest in it
	blocks  []block
}

type block struct {
	first        []byte // its first key
	offset, size uint32
}

// keysOf gives the range of keys that a block may hold.
func (t *tableFile) keysOf(block int) hole {
	keys := hole{from: y.ParseKey(t.blocks[block].first)}
	if block+1 < len(t.blocks) {
		keys.to = y.ParseKey(t.blocks[block+1].first)
	}
	return keys
}

// maxTableFooter is more than the index's length, a checksum and its length take.
const maxTableFooter = 32

var errBadIndex = errors.New("it is cut short, or its index fails its checksum")

// readTable calls visit for each block, with no changes if it is damaged.
func readTable(path string, visit func(t *tableFile, block int, changes []change)) (*tableFile, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	t := &tableFile{path: path}
	if err := t.readIndex(file); err != nil {
		return nil, err
	}
	var r blockReader
	for i, b := range t.blocks {
		visit(t, i, r.read(file, b))
	}
	return t, nil
}

func (t *tableFile) readIndex(file *os.File) error {
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	footer := make([]byte, maxTableFooter)
	if _, err := file.ReadAt(footer, size-maxTableFooter); err != nil {
		return errBadIndex
	}
	footer, sum := cutChecksum(footer)
	if len(footer) < 4 {
		return errBadIndex
	}
	end := size - maxTableFooter + int64(len(footer)) - 4
	data := make([]byte, min(int64(binary.BigEndian.Uint32(footer[len(footer)-4:])), end))
	_, err = file.ReadAt(data, end-int64(len(data)))
	if err != nil || len(data) == 0 || y.VerifyChecksum(data, sum) != nil {
		return errBadIndex
	}
	index := fb.GetRootAsTableIndex(data, 0)
	t.version = index.MaxVersion()
	for i := range index.OffsetsLength() {
		var b fb.BlockOffset
		index.Offsets(&b, i)
		t.blocks = append(t.blocks, block{b.KeyBytes(), b.Offset(), b.Len()})
	}
	return nil
}

// cutChecksum takes a checksum and its length off the end. It leaves nothing if they are malformed.
func cutChecksum(data []byte) (rest []byte, sum *pb.Checksum) {
	end := int64(len(data)) - 4
	start := end - int64(binary.BigEndian.Uint32(data[end:]))
	sum = &pb.Checksum{}
	if start < 0 || proto.Unmarshal(data[start:end], sum) != nil || sum.GetAlgo() != pb.Checksum_CRC32C {
		return nil, nil
	}
	return data[:start], sum
}

// blockReader uses its memory again for each block.
type blockReader struct {
	data, keys []byte
	changes    []change
}

// read gives nothing for a damaged block. A whole one is entries, their offsets and their count.
func (r *blockReader) read(file *os.File, b block) []change {
	r.data = slices.Grow(r.data[:0], int(b.size))[:b.size]
	if _, err := file.ReadAt(r.data, int64(b.offset)); err != nil {
		return nil
	}
	data, sum := cutChecksum(r.data)
	if len(data) < 4 || y.VerifyChecksum(data, sum) != nil {
		return nil
	}
	count := int(binary.BigEndian.Uint32(data[len(data)-4:]))
	end := len(data) - 4 - 4*count
	offsets, native := data[end:], binary.NativeEndian
	r.keys, r.changes = r.keys[:0], slices.Grow(r.changes[:0], count)[:count]
	for i := count - 1; i >= 0; i-- {
		start := int(native.Uint32(offsets[4*i:]))
		entry := data[start:end]
		shared, own, keyAt := native.Uint16(entry), native.Uint16(entry[2:]), len(r.keys)
		r.keys = append(append(r.keys, b.first[:shared]...), entry[4:][:own]...)
		r.changes[i].key = r.keys[keyAt:]
		r.changes[i].value.Decode(entry[4:][own:])
		end = start
	}
	return r.changes
}
