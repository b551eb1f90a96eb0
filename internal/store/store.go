// Package store keeps keys and values on disk. It is the only importer of
// Badger, and adds what Badger lacks for holding someone's only copy: group
// commit, a checksum on every value, a guard against a full disk, and a safe
// way to give space back.
package store

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
	"github.com/gofrs/flock"

	"github.com/weir/weir/internal/durable"
)

// Errors that tell a caller what to do next.
var (
	ErrLocked   = errors.New("another process holds the store")
	ErrClosed   = errors.New("the store is closed")
	ErrDiskFull = errors.New("the disk is nearly full")
	ErrTooLarge = errors.New("too large")
	ErrNotFound = errors.New("not in the store")
	ErrCorrupt  = errors.New("a value is missing or fails its checksum")
	// ErrDamaged means that the files which hold the keys are not whole. They are left as they are, for [Inspect].
	ErrDamaged = errors.New("its files are damaged")
	// ErrFailed means that a write went wrong and may or may not have been
	// stored. The store takes no more until it is opened again.
	ErrFailed = errors.New("the store has failed")
)

const (
	memTableSize = 16 << 20
	// valueThreshold is the size from which a value goes to the value log, and not into the tree.
	valueThreshold = 512
	valueLogSize   = 64 << 20
	// MaxValue is the size of the largest value.
	MaxValue = valueLogSize - 1<<10

	defaultMinFree = 256 << 20
)

// Options may all be left out.
type Options struct {
	Logger *slog.Logger
	// MinFree is the free space below which jobs that grow the store are refused. The default is 256 MB.
	MinFree int64
	// FreeSpace stands in for asking the file system.
	FreeSpace func() (int64, error)
	// Committed is told how long each group took to become durable.
	Committed func(took time.Duration)
}

// Store is safe for concurrent use.
type Store struct {
	dir     string
	options Options
	lock    *flock.Flock
	db      *badger.DB
	users   sync.WaitGroup // the commit loop, and whoever is inside Badger
	cuts    atomic.Int32   // that are open
	moment  *badger.Txn    // what a cut sees; nil in the store itself
	origin  *Store         // of a cut
	wreck   *wreck         // what is read in place of Badger, by Inspect
	witness *os.File
	syncer  *syncer
	reserve reserve
	crowded atomic.Bool // by small value logs, which Reclaim will merge
	faulted atomic.Bool // Badger was interrupted, and may still hold its locks

	mu          sync.Mutex
	work, room  sync.Cond
	queue       []*Job
	queuedBytes int
	closed      bool
	failure     error
}

// Open opens the store in dir, and creates it if there is none.
func Open(dir string, o Options) (*Store, error) {
	if err := durable.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("creating the data folder: %w", err)
	}
	s, err := hold(dir, o)
	if err != nil {
		return nil, err
	}
	if err := s.open(); err != nil {
		return nil, errors.Join(fmt.Errorf("opening the store in %s: %w", dir, err), s.lock.Unlock())
	}
	s.users.Go(s.commitLoop)
	return s, nil
}

// hold takes the folder's lock.
func hold(dir string, o Options) (*Store, error) {
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	o.MinFree = cmp.Or(o.MinFree, defaultMinFree)
	if o.FreeSpace == nil {
		o.FreeSpace = func() (int64, error) { return freeSpace(dir) }
	}
	s := &Store{dir: dir, options: o, lock: flock.New(filepath.Join(dir, "lock"))}
	s.work.L, s.room.L = &s.mu, &s.mu
	if held, err := s.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("locking the store in %s: %w", dir, err)
	} else if !held {
		return nil, fmt.Errorf("%w in %s", ErrLocked, dir)
	}
	return s, nil
}

func (s *Store) badgerDir() string { return filepath.Join(s.dir, "badger") }

func (s *Store) open() error {
	format, err := readFormat(s.dir)
	if err != nil {
		return err
	}
	exists := format > 0
	s.measureReserve()
	if err := s.makeRoom(0); err != nil {
		return err
	}
	v := s.takeSurvey(exists)
	if len(v.problems) > 0 {
		return damaged(v.problems)
	}
	if err := s.prepare(v.furthest); err != nil {
		return err
	}
	if err := s.condemnSmallLogs(); err != nil {
		return err
	}
	if err := s.openWitness(); err != nil {
		return err
	}
	if runtime.GOOS == "windows" {
		s.options.Logger.Warn("on Windows the store cannot be synced, and a power cut can lose or damage it")
	}
	s.syncer = newSyncer(s.badgerDir())
	s.db, err = badger.Open(badger.DefaultOptions(s.badgerDir()).
		WithSyncWrites(true). // a later Sync is not the same: it skips a log that has been rotated
		WithValueThreshold(valueThreshold).
		WithValueLogFileSize(valueLogSize).
		WithMemTableSize(memTableSize).
		WithNumMemtables(1).
		WithNumCompactors(2).
		WithCompression(options.None).
		WithBlockCacheSize(0).
		WithDetectConflicts(false).
		WithMetricsEnabled(false).
		WithVerifyValueChecksum(true). // or a flipped length makes it panic, or keep a lock for ever
		WithBypassLockGuard(true).
		WithLogger(alarm{s}))
	if err != nil {
		return errors.Join(err, s.witness.Close())
	}
	if !exists {
		err = s.finishCreating()
	} else if format < Format {
		err = writeFormat(s.dir)
	}
	if err != nil {
		return errors.Join(err, s.db.Close(), s.syncer.close(), s.witness.Close())
	}
	s.tendReserve(0)
	return nil
}

func (s *Store) finishCreating() error {
	if err := s.anchor(); err != nil {
		return err
	}
	if err := s.failed(); err != nil {
		return err
	}
	return writeFormat(s.dir)
}

// Close finishes the jobs that are queued, and releases the folder.
func (s *Store) Close() error {
	s.mu.Lock()
	was := s.closed
	s.closed = true
	s.work.Broadcast()
	s.room.Broadcast()
	s.mu.Unlock()
	if was {
		return nil
	}
	s.users.Wait()
	if s.faulted.Load() {
		return errors.Join(s.failed(), s.closeWitness()) // Badger still runs, so the lock is kept
	}
	return errors.Join(s.db.Close(), s.syncer.close(), s.closeWitness(), s.lock.Unlock())
}

// enter keeps Badger open until users.Done is called.
func (s *Store) enter() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return ErrClosed
	}
	s.users.Add(1)
	return nil
}

// Err says why a job that grows the store would be refused now, or is nil.
func (s *Store) Err() error {
	if err := s.failed(); err != nil {
		return err
	}
	return s.needFree(s.options.MinFree)
}

func (s *Store) failed() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.failure
}

func (s *Store) fail(cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failure == nil {
		s.failure = fmt.Errorf("%w: %w", ErrFailed, cause)
	}
}

// alarm is Badger's logger. Badger reports a failed sync of its value log
// there and nowhere else, and the commit must not count as durable. Its debugging lines drive the [syncer].
type alarm struct{ store *Store }

func (a alarm) Errorf(format string, args ...any) {
	message := strings.TrimSpace(fmt.Sprintf(format, args...))
	if strings.Contains(format, "Key: %v") {
		return // a value cannot be read, which its reader reports in better words
	}
	a.store.options.Logger.Error("storage error", "cause", message)
	if strings.Contains(format, "sync") {
		a.store.fail(errors.New(message))
	}
}

func (a alarm) Warningf(format string, args ...any) {
	a.store.options.Logger.Debug("storage warning", "cause", strings.TrimSpace(fmt.Sprintf(format, args...)))
}

func (alarm) Infof(string, ...any) {}

func (a alarm) Debugf(format string, _ ...any) {
	if err := a.store.syncer.step(format); err != nil {
		a.store.options.Logger.Error("a sync failed, and the store takes no more", "cause", err)
		a.store.fail(err)
	}
}
