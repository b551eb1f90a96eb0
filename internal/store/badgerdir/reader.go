package badgerdir

import (
	"bytes"
	"errors"
	"hash/crc32"
	"math"
	"math/bits"
	"os"
	"slices"
	"sort"

	"github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/badger/v4/y"
)

// Reader reads what is whole of a database that may be damaged, without opening Badger. It is for one goroutine.
type Reader struct {
	tree      *Tree
	logged    []change // the tree's, sorted by key
	log       *logFile // the value log that was last read, if it could be opened
	logNumber uint32
}

// Reader changes no file.
func (t *Tree) Reader() *Reader {
	logged := slices.Clone(t.logged)
	slices.Reverse(logged) // so that of two with the same version, the later comes first
	slices.SortStableFunc(logged, func(a, b change) int { return y.CompareKeys(a.key, b.key) })
	return &Reader{tree: t, logged: logged}
}

// Close closes the file that is open, if any.
func (r *Reader) Close() {
	if r.log != nil {
		_ = r.log.close() // a value that could not be read has been given as empty
	}
	r.log, r.logNumber = nil, 0
}

// Scan visits the newest whole version of each key that has a prefix, in order, from the first that is not below from.
func (r *Reader) Scan(prefix, from []byte, visit func(Item) (more bool, err error)) error {
	cursors := []y.Iterator{&cursor{changes: r.logged}}
	for _, t := range r.tree.tables {
		cursors = append(cursors, &cursor{table: t})
	}
	if bytes.Compare(from, prefix) < 0 {
		from = prefix
	}
	if len(from) == 0 {
		from = []byte{0}
	}
	all := table.NewMergeIterator(cursors, false)
	all.Seek(y.KeyWithTs(from, math.MaxUint64))
	var last []byte
	for ; all.Valid() && bytes.HasPrefix(y.ParseKey(all.Key()), prefix); all.Next() {
		if y.SameKey(last, all.Key()) {
			continue
		}
		last = append(last[:0], all.Key()...)
		newest := change{last, all.Value()}
		if newest.value.Meta&bitDelete != 0 {
			continue
		}
		if more, err := visit(Item{newest, r}); !more || err != nil {
			return err
		}
	}
	return nil
}

// Item is a key that a [Reader] found. Its methods are those of Badger's own item.
type Item struct {
	change change
	reader *Reader
}

// Key is valid until the visit returns.
func (i Item) Key() []byte { return y.ParseKey(i.change.key) }

// UserMeta is the byte that was stored beside the value.
func (i Item) UserMeta() byte { return i.change.value.UserMeta }

// assumedEntryHeader is what Badger takes off an entry of the value log for its header, whatever its length.
const assumedEntryHeader = 6

// ValueSize is an estimate for a value in the value log. See [ExactSize].
func (i Item) ValueSize() int64 {
	if p, has := i.change.pointer(); has {
		return int64(p.size) - int64(len(i.change.key)) - assumedEntryHeader - crc32.Size
	}
	return int64(len(i.change.value.Value))
}

// ExactSize gives the length of a value in the value log, from Badger's estimate of it.
func ExactSize(key []byte, estimate int) int {
	const marksAndExpiry = 3
	varintSize := func(n int) int { return (bits.Len(uint(n)) + 6) / 7 }
	withLength := estimate + assumedEntryHeader - marksAndExpiry - varintSize(len(key)+versionSize)
	return withLength - varintSize(withLength-varintSize(withLength))
}

// Value gives use nil for a value that is missing or damaged.
func (i Item) Value(use func([]byte) error) error {
	p, has := i.change.pointer()
	if !has {
		return use(i.change.value.Value)
	}
	r := i.reader
	if r.logNumber != p.file {
		r.Close()
		log, err := openLog(r.tree.dir.PathOf(ValueLog, uint64(p.file)), os.O_RDONLY)
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
		r.log, r.logNumber = log, p.file
	}
	if r.log != nil {
		if c, size := r.log.entry(int64(p.offset)); size > 0 && bytes.Equal(c.key, i.change.key) {
			return use(c.value.Value)
		}
	}
	return use(nil)
}

// cursor is a y.Iterator over the whole blocks of a table or, if it has none, over changes that are given.
type cursor struct {
	table   *tableFile
	block   int // the next to read
	reader  blockReader
	changes []change
}

func (c *cursor) Seek(key []byte) {
	if c.table != nil {
		blocks := c.table.blocks
		after := sort.Search(len(blocks), func(i int) bool { return y.CompareKeys(blocks[i].first, key) > 0 })
		c.block = max(after-1, 0)
		c.fill()
	}
	first := sort.Search(len(c.changes), func(i int) bool { return y.CompareKeys(c.changes[i].key, key) >= 0 })
	c.changes = c.changes[first:]
	c.fill()
}

// fill reads blocks until one has changes, if none are left.
func (c *cursor) fill() {
	if c.table == nil {
		return
	}
	for ; len(c.changes) == 0 && c.block < len(c.table.blocks); c.block++ {
		if file, err := os.Open(c.table.path); err == nil { // Check has opened it before
			c.changes = c.reader.read(file, c.table.blocks[c.block])
			file.Close()
		}
	}
}

func (c *cursor) Next() {
	c.changes = c.changes[1:]
	c.fill()
}

func (c *cursor) Valid() bool          { return len(c.changes) > 0 }
func (c *cursor) Key() []byte          { return c.changes[0].key }
func (c *cursor) Value() y.ValueStruct { return c.changes[0].value }
func (c *cursor) Rewind()              { panic("a cursor is placed once, by Seek") }
func (c *cursor) Close() error         { return nil }
