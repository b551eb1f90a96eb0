package store

import (
	"bytes"
	"errors"
	"slices"

	"github.com/dgraph-io/badger/v4"
)

// The store's own keys, at both ends of the key space.
const (
	anchorKey  = "\x00anchor"
	scratchKey = "\x00scratch"
	fillerKey  = "\x00filler"
	topKey     = "\xff"
)

const (
	fillersPerWrite = 512
	// maxFillerWrites is enough to fill every memory table, should flushing lag.
	maxFillerWrites = 8 * memTableSize / (fillersPerWrite * valueThreshold)
	purgePage       = 8192
	discardRatio    = 0.5
)

// anchor puts a table on the tree's last level, without which Flatten does
// nothing to a young store. DropPrefix is the only call that does so on demand.
func (s *Store) anchor() error {
	if _, err := s.transact([]Entry{Record([]byte(anchorKey), nil), Record([]byte(scratchKey), nil)}); err != nil {
		return err
	}
	return s.db.DropPrefix([]byte(scratchKey))
}

// Purge deletes the keys that have a prefix and are below a bound, or all of
// them if it is nil. It starts from the first, to catch any that have come back.
func (s *Store) Purge(prefix, below []byte) error {
	for from := prefix; ; {
		var page []Entry
		weight := 0
		err := s.Scan(prefix, from, func(i Item) (bool, error) {
			if below != nil && bytes.Compare(i.Key(), below) >= 0 {
				return false, nil
			}
			from = bytes.Clone(i.Key())
			page = append(page, Delete(from))
			weight += page[len(page)-1].Weight()
			return weight < purgePage*EntryWeight, nil
		})
		if err != nil || len(page) == 0 {
			return err
		}
		if err := s.Write(page...); err != nil {
			return err
		}
	}
}

// WorthReclaiming reports whether Reclaim would pay, given the bytes that have
// been deleted or overwritten since it last ran. It rewrites the whole tree.
func (s *Store) WorthReclaiming(garbage int64, idle bool) bool {
	const least = 4 << 20
	mergeDue := s.mergeDue.Load()
	littleToGain := garbage < least && !mergeDue
	if littleToGain || s.snapshots.Load() > 0 {
		return false
	}
	if err := s.enter(); err != nil {
		return false
	}
	defer s.users.Done()
	var tree int64
	for _, level := range s.db.Levels() {
		tree += level.Size
	}
	if s.needFree(tree+2*memTableSize) != nil {
		return false
	}
	if mergeDue {
		return true
	}
	if idle || s.needFree(s.options.MinFree) != nil {
		return garbage >= tree/8
	}
	return garbage >= max(valueLogSize, tree/2)
}

// Reclaim gives the space of deleted values back to the file system. Only one may run at a time.
//
// Badger collects a file of the value log only for garbage that a compaction
// has counted, and collecting before that can bring deleted keys back. So the
// order matters: push the deletions out of memory, compact, and only then collect.
func (s *Store) Reclaim() error {
	if err := s.enter(); err != nil {
		return err
	}
	defer s.users.Done()
	s.mergeDue.Store(false)
	if _, err := s.CheckTables(); err != nil { // after damage, the flush is refused
		return err
	}
	if err := s.flush(); err != nil {
		return err
	}
	if err := s.db.Flatten(1); err != nil {
		return err
	}
	return s.collect()
}

// collect has Badger rewrite the value logs that are mostly garbage, one at a time.
func (s *Store) collect() error {
	bridged := map[uint64]bool{}
	for {
		live, err := s.files.PrepareCollection(discardRatio, bridged)
		if err != nil {
			return err
		}
		if err := s.makeRoom(live); err != nil {
			return err
		}
		err = s.collectOne()
		if errors.Is(err, badger.ErrNoRewrite) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// collectOne has Badger copy the live values of one log to the newest, and delete that log.
//
// Badger would delete it even if the copies failed to sync. It puts that off while
// any iterator is open, so one is opened here, and is never closed after a failure.
func (s *Store) collectOne() error {
	txn := s.db.NewTransaction(false)
	keepFiles := txn.NewIterator(badger.IteratorOptions{Prefix: []byte(topKey)})
	err := s.db.RunValueLogGC(discardRatio)
	if failure := s.failed(); failure != nil {
		return failure
	}
	keepFiles.Close()
	txn.Discard()
	return err
}

// flush writes filler until all that came before it is in a table, since Badger
// has no call for that. The filler spans the key space, so that compacting its
// table takes in all others.
func (s *Store) flush() error {
	filler := []Entry{Record([]byte(topKey), nil)}
	for i := range fillersPerWrite {
		key := append([]byte(fillerKey), byte(i>>8), byte(i))
		filler = append(filler, Record(key, make([]byte, valueThreshold-8)))
	}
	version := s.db.MaxVersion()
	for range maxFillerWrites {
		if err := s.Write(filler...); err != nil {
			return err
		}
		if slices.ContainsFunc(s.db.Tables(), func(t badger.TableInfo) bool { return t.MaxVersion > version }) {
			return nil
		}
	}
	return errors.New("the memory table was not flushed")
}
