package store

import (
	"sync"

	"github.com/dgraph-io/badger/v4"
)

// Snapshot gives the store as it is now, which is as a crash would leave it. The
// snapshot can be read for any length of time, by one goroutine, and takes no jobs.
// The store stays open until release is called.
//
// Badger keeps all that an open transaction can see. Reclaim would then free
// nothing and could bring deleted keys back, so it must not be running when a
// snapshot is taken, and is not worth running until it is released.
func (s *Store) Snapshot() (snapshot *Store, release func(), err error) {
	if err := s.enter(); err != nil {
		return nil, nil, err
	}
	s.snapshots.Add(1)
	txn := s.db.NewTransaction(false)
	snapshot = &Store{dir: s.dir, options: s.options, files: s.files, db: s.db, closed: true, origin: s, txn: txn}
	return snapshot, sync.OnceFunc(func() {
		txn.Discard()
		s.snapshots.Add(-1)
		s.users.Done()
	}), nil
}

// view lets read see one moment of the store.
func (s *Store) view(read func(*badger.Txn) error) error {
	if s.txn != nil {
		return read(s.txn)
	}
	if err := s.enter(); err != nil {
		return err
	}
	defer s.users.Done()
	return s.db.View(read)
}

// Filler writes any number of entries in large commits, and gathers each while the last is being synced.
type Filler struct {
	store         *Store
	entries       []Entry
	weight, bytes int
	wait          func() error // for the commit under way, if there is one
}

// Filler is for a store that nobody else uses yet: the entries are not stored together.
func (s *Store) Filler() *Filler { return &Filler{store: s} }

// Add takes an entry, which is durable after Finish.
func (f *Filler) Add(e Entry) error {
	if f.weight+e.Weight() > MaxWeight || f.bytes >= maxGroupBytes {
		if err := f.submit(); err != nil {
			return err
		}
	}
	f.entries = append(f.entries, e)
	f.weight += e.Weight()
	f.bytes += len(e.value)
	return nil
}

// Finish waits until all entries are durable.
func (f *Filler) Finish() error {
	if err := f.submit(); err != nil {
		return err
	}
	return f.await()
}

func (f *Filler) submit() error {
	err := f.await()
	if err == nil {
		*f = Filler{store: f.store, wait: f.store.Start(Job{Entries: f.entries, Grows: true})}
	}
	return err
}

func (f *Filler) await() error {
	wait := f.wait
	f.wait = nil
	if wait == nil {
		return nil
	}
	return wait()
}
