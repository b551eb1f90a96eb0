package store

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"os"
	"slices"
	"sort"

	"github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/badger/v4/y"
)

// Inspect reads a store that may be damaged, without Badger, and changes no
// file of it. Like a [Store.Snapshot], what it gives is for one goroutine and takes no
// jobs. It has the newest version of each key that is still whole.
func Inspect(dir string) (s *Store, problems []string, release func() error, err error) {
	if s, err = hold(dir, Options{}); err != nil {
		return nil, nil, nil, err
	}
	format, err := readFormat(dir)
	created := format > 0
	if errors.Is(err, ErrDamaged) {
		created, problems = true, []string{fmt.Sprintf("the file %q is damaged", formatFile)}
	} else if err != nil {
		return nil, nil, nil, errors.Join(fmt.Errorf("opening the store in %s: %w", dir, err), s.lock.Unlock())
	}
	w := &wreck{survey: s.takeSurvey(created), store: s}
	slices.Reverse(w.logged)
	slices.SortStableFunc(w.logged, func(a, b change) int { return y.CompareKeys(a.key, b.key) })
	s.closed, s.wreck = true, w
	return s, append(problems, w.problems...), func() error { w.closeLog(); return s.lock.Unlock() }, nil
}

// MayHaveLost reports whether keys with a prefix may be missing or out of date, because of damage to the tree.
func (s *Store) MayHaveLost(prefix []byte) bool {
	return s.wreck != nil && slices.ContainsFunc(s.wreck.holes, func(h hole) bool {
		return bytes.Compare(h.from[:min(len(h.from), len(prefix))], prefix) <= 0 && (h.to == nil || bytes.Compare(h.to, prefix) >= 0)
	})
}

// wreck is what can be read of a store's files.
type wreck struct {
	*survey
	store     *Store
	log       *logFile // the value log that was last read, if it could be opened
	logNumber uint32
}

func (w *wreck) closeLog() {
	if w.log != nil {
		_ = w.log.close() // a value that could not be read has been given as empty
	}
	w.log, w.logNumber = nil, 0
}

func (w *wreck) scan(prefix, from []byte, visit func(Item) (bool, error)) error {
	cursors := []y.Iterator{&cursor{changes: w.logged}}
	for _, t := range w.tables {
		cursors = append(cursors, &cursor{table: t})
	}
	if bytes.Compare(from, prefix) < 0 {
		from = prefix
	}
	if len(from) == 0 {
		from = []byte{0}
	}
	all := table.NewMergeIterator(cursors, false)
	var last []byte
	for all.Seek(y.KeyWithTs(from, math.MaxUint64)); all.Valid() && bytes.HasPrefix(y.ParseKey(all.Key()), prefix); all.Next() {
		if y.SameKey(last, all.Key()) {
			continue
		}
		last = append(last[:0], all.Key()...)
		if c := (change{last, all.Value()}); c.Meta&bitDelete == 0 {
			if more, err := visit(Item{found{c, w}}); !more || err != nil {
				return err
			}
		}
	}
	return nil
}

// found is a wreck's stand-in for Badger's item.
type found struct {
	change change
	wreck  *wreck
}

func (f found) Key() []byte    { return y.ParseKey(f.change.key) }
func (f found) UserMeta() byte { return f.change.UserMeta }

func (f found) ValueSize() int64 {
	if p, has := f.change.pointer(); has {
		return int64(p.size) - int64(len(f.change.key)) - assumedEntryHeader - crc32.Size
	}
	return int64(len(f.change.Value))
}

func (f found) Value(use func([]byte) error) error {
	p, has := f.change.pointer()
	if !has {
		return use(f.change.Value)
	}
	w := f.wreck
	if w.logNumber != p.file {
		w.closeLog()
		log, err := openLog(w.store.valueLog(p.file), os.O_RDONLY)
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
		w.log, w.logNumber = log, p.file
	}
	if w.log != nil {
		if c, size := w.log.entry(int64(p.offset)); size > 0 && bytes.Equal(c.key, f.change.key) {
			return use(c.Value)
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
		c.block = max(sort.Search(len(blocks), func(i int) bool { return y.CompareKeys(blocks[i].first, key) > 0 })-1, 0)
		c.fill()
	}
	c.changes = c.changes[sort.Search(len(c.changes), func(i int) bool { return y.CompareKeys(c.changes[i].key, key) >= 0 }):]
	c.fill()
}

func (c *cursor) fill() {
	for ; len(c.changes) == 0 && c.table != nil && c.block < len(c.table.blocks); c.block++ {
		if file, err := os.Open(c.table.path); err == nil { // the survey could
			c.changes = c.reader.read(file, c.table.blocks[c.block])
			file.Close()
		}
	}
}

func (c *cursor) Next()                { c.changes = c.changes[1:]; c.fill() }
func (c *cursor) Valid() bool          { return len(c.changes) > 0 }
func (c *cursor) Key() []byte          { return c.changes[0].key }
func (c *cursor) Value() y.ValueStruct { return c.changes[0].ValueStruct }
func (c *cursor) Rewind()              { panic("a cursor is placed once, by Seek") }
func (c *cursor) Close() error         { return nil }
