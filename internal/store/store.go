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
	"github.com/weir/weir/internal/store/badgerdir"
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

// msyncIsDurable says that msync waits for the drive itself. On macOS it leaves the data in the drive's cache.
var msyncIsDurable = runtime.GOOS == "linux"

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
	dir       string
	options   Options
	lock      *flock.Flock
	files     *badgerdir.Dir
	db        *badger.DB
	syncer    *badgerdir.Syncer
	highWater *os.File
	reserve   reserve
	users     sync.WaitGroup // the commit loop, and whoever is inside Badger
	snapshots atomic.Int32   // that are open
	mergeDue  atomic.Bool    // there are many small value logs, which Reclaim will merge
	faulted   atomic.Bool    // Badger was interrupted, and may still hold its locks

	// Set only in a snapshot: what it sees, and the store that it was taken from.
	txn    *badger.Txn
	origin *Store

	// Set only by Inspect, which reads the files without Badger.
	inspected *badgerdir.Tree
	reader    *badgerdir.Reader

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
	s, err := lockFolder(dir, o)
	if err != nil {
		return nil, err
	}
	if err := s.open(); err != nil {
		return nil, errors.Join(fmt.Errorf("opening the store in %s: %w", dir, err), s.lock.Unlock())
	}
	s.users.Go(s.commitLoop)
	return s, nil
}

// lockFolder gives a store that holds the folder, and has not opened Badger.
func lockFolder(dir string, o Options) (*Store, error) {
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	o.MinFree = cmp.Or(o.MinFree, defaultMinFree)
	if o.FreeSpace == nil {
		o.FreeSpace = func() (int64, error) { return freeSpace(dir) }
	}
	files, err := badgerdir.New(filepath.Join(dir, "badger"), o.Logger)
	if err != nil {
		return nil, err
	}
	s := &Store{dir: dir, options: o, files: files, lock: flock.New(filepath.Join(dir, "lock"))}
	s.work.L, s.room.L = &s.mu, &s.mu
	locked, err := s.lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("locking the store in %s: %w", dir, err)
	}
	if !locked {
		return nil, fmt.Errorf("%w in %s", ErrLocked, dir)
	}
	return s, nil
}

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
	tree := s.files.Check(exists, readHighWater(s.dir))
	if len(tree.Problems) > 0 {
		return damaged(tree.Problems)
	}
	if err := s.files.Repair(tree); err != nil {
		return err
	}
	mergeDue, err := s.files.MarkSmallLogs(valueLogSize)
	if err != nil {
		return err
	}
	s.mergeDue.Store(mergeDue)
	if err := s.openHighWater(); err != nil {
		return err
	}
	if runtime.GOOS == "windows" {
		s.options.Logger.Warn("on Windows the store cannot be synced, and a power cut can lose or damage it")
	}
	s.syncer = s.files.Syncer(msyncIsDurable)
	s.db, err = badger.Open(badger.DefaultOptions(s.files.Path()).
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
		WithLogger(badgerLogger{s}))
	if err != nil {
		return errors.Join(err, s.highWater.Close())
	}
	if !exists {
		err = s.finishCreating()
	} else if format < Format {
		err = writeFormat(s.dir)
	}
	if err != nil {
		return errors.Join(err, s.db.Close(), s.syncer.Close(), s.highWater.Close())
	}
	s.resizeReserve(0)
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
	wasClosed := s.closed
	s.closed = true
	s.work.Broadcast()
	s.room.Broadcast()
	s.mu.Unlock()
	if wasClosed {
		return nil
	}
	s.users.Wait()
	if s.faulted.Load() {
		return errors.Join(s.failed(), s.closeHighWater()) // Badger still runs, so the lock is kept
	}
	return errors.Join(s.db.Close(), s.syncer.Close(), s.closeHighWater(), s.lock.Unlock())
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

// badgerLogger fails the store when Badger logs a failed sync, since the commit
// must not count as durable. It passes the debugging lines to the [badgerdir.Syncer].
type badgerLogger struct{ store *Store }

func (l badgerLogger) Errorf(format string, args ...any) {
	message := strings.TrimSpace(fmt.Sprintf(format, args...))
	if badgerdir.ReportsUnreadValue(format) {
		return // whoever asked for the value reports that in better words
	}
	l.store.options.Logger.Error("storage error", "cause", message)
	if badgerdir.ReportsFailedSync(format) {
		l.store.fail(errors.New(message))
	}
}

func (l badgerLogger) Warningf(format string, args ...any) {
	l.store.options.Logger.Debug("storage warning", "cause", strings.TrimSpace(fmt.Sprintf(format, args...)))
}

func (badgerLogger) Infof(string, ...any) {}

func (l badgerLogger) Debugf(format string, _ ...any) {
	if err := l.store.syncer.Step(format); err != nil {
		l.store.options.Logger.Error("a sync failed, and the store takes no more", "cause", err)
		l.store.fail(err)
	}
}
