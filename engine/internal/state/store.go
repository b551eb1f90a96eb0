// Package state keeps the tables and queues of a pipeline: in memory as far as
// a budget allows, and in the log's blobs for good.
//
// What changed between two calls of [Store.Save] is packed into a run: an
// immutable sequence of entries in key order, cut into blocks. A small manifest
// names the runs, and the engine stores it in its checkpoint. So a commit is not
// capped by the number of keys that it touched, and storage never sees a key for
// each cell. docs/internals/state-format.md has the bytes.
package state

import (
	"fmt"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/log"
)

// Store is the state under one manifest. It is for one goroutine.
//
// No blob that the stored manifest names is changed or dropped, except by the
// commit that replaces that manifest, so a crash at any point leaves it whole.
// What tables and queues answer never depends on when the store was saved.
type Store struct {
	// used is the memory that a Save could free. It is an estimate, and between
	// Saves it includes a guess at how much edited cells have grown.
	used    int64
	account *account
	blobs   blobs
	cache   blockCache
	builder blockBuilder // lent to one runWriter after another
	tables  []*table
	queues  []*Queue
	err     error
}

// Open restores a store from a manifest that Save returned, or makes an empty
// one from nil. Only one store at a time may save into a space.
func Open(l log.Log, space string, encoded []byte, budget *Budget) (*Store, error) {
	m, err := decodeManifest(encoded)
	if err != nil {
		return nil, fmt.Errorf("state %s: %w", space, err)
	}
	s := &Store{
		account: budget.open(),
		blobs:   blobs{log: l, space: space, next: m.nextBlob},
		cache:   newBlockCache(budget.limit),
	}
	for _, list := range m.tables {
		s.tables = append(s.tables, newTable(s, list))
	}
	for _, list := range m.queues {
		s.queues = append(s.queues, newQueue(s, list))
	}
	return s, nil
}

// Table opens the table of that name. Tables and queues that are never opened
// are kept as they are.
func (s *Store) Table(name string, fresh func() flow.Cell) flow.Table {
	for _, t := range s.tables {
		if t.name == name {
			return t.open(fresh)
		}
	}
	t := newTable(s, runList{name: name})
	s.tables = append(s.tables, t)
	return t.open(fresh)
}

// Queue opens the queue of that name.
func (s *Store) Queue(name string) *Queue {
	for _, q := range s.queues {
		if q.name == name {
			return q.open()
		}
	}
	q := newQueue(s, runList{name: name})
	s.queues = append(s.queues, q)
	return q.open()
}

// Full reports whether the store must be saved to stay within its budget. It
// also turns true in an idle store whose memory another store has a right to.
func (s *Store) Full() bool {
	return s.used > s.account.allowed.Load() && s.overdrawn()
}

func (s *Store) overdrawn() bool { return s.used > s.reserve() }

// reserve tells the budget what the store holds, and returns how far used may grow.
func (s *Store) reserve() int64 {
	fixed := s.cache.bytes + int64(s.blobs.stagedBytes)
	for _, t := range s.tables {
		fixed += t.footprint()
	}
	for _, q := range s.queues {
		fixed += q.footprint()
	}
	return s.account.reserve(fixed, s.used)
}

// Save adds all changes to commit, whose Lease must be set, and returns the
// manifest to store with it. Large changes are first written by commits of their
// own, which Save waits for. Cells handed out before are no longer valid.
//
// The caller need not wait for commit to go on using the store, but it must be
// durable before the next Save. If it fails, or Save does, open the store anew.
func (s *Store) Save(commit *log.Commit) ([]byte, error) {
	if s.err != nil {
		return nil, s.err
	}
	s.blobs.begin(commit.Lease)
	m := manifest{tables: make([]runList, 0, len(s.tables)), queues: make([]runList, 0, len(s.queues))}
	for _, t := range s.tables {
		s.fail(t.name, t.save())
		if len(t.runs) > 0 {
			m.tables = append(m.tables, t.runList)
		}
	}
	for _, q := range s.queues {
		s.fail(q.name, q.save())
		if len(q.runs) > 0 {
			m.queues = append(m.queues, q.runList)
		}
	}
	if err := s.blobs.settle(); err != nil && s.err == nil {
		s.err = fmt.Errorf("state %s: %w", s.blobs.space, err)
	}
	if s.err != nil {
		return nil, s.err
	}
	s.blobs.finish(commit)
	s.fit()
	m.nextBlob = s.blobs.next
	return m.encode(), nil
}

// fit evicts cells, all clean by now, until there is room for a good stretch of work.
func (s *Store) fit() {
	s.recount()
	room := s.reserve()
	if s.used <= room/4*3 {
		return
	}
	kept := float64(room/2) / float64(s.used)
	for _, t := range s.tables {
		t.evict(int64(float64(t.held) * kept))
	}
	s.recount()
	s.reserve()
}

func (s *Store) recount() {
	s.used = 0
	for _, t := range s.tables {
		s.used += t.held
	}
}

// Err is the first failure to read, decode or write. From then on the store's
// answers may be wrong, and nothing computed from them may be committed.
func (s *Store) Err() error { return s.err }

func (s *Store) fail(name string, err error) {
	if err != nil && s.err == nil {
		s.err = fmt.Errorf("state %s of %s: %w", name, s.blobs.space, err)
	}
}

// Close gives the store's memory back to the budget. It saves nothing.
func (s *Store) Close() { s.account.close() }
