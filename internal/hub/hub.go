// Package hub is the log on disk: namespaces of topics, with publishing, reading, retention and compaction.
// Consumer groups, queues, transactions and verification are packages beside it, which it does not import.
package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/hub/layout"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/store"
)

// Errors that tell a caller what to do next, beside those of package log.
var (
	// ErrLocked means that another process holds the store.
	ErrLocked = store.ErrLocked
	// ErrDamaged means that the store's files are not whole, and it is not opened.
	ErrDamaged = store.ErrDamaged
	// ErrClosed means that the hub has been closed.
	ErrClosed = store.ErrClosed
	// ErrDiskFull means that nothing was stored. It passes when there is room.
	ErrDiskFull = store.ErrDiskFull
	// ErrTooLarge means that an event or a whole request is over its limit.
	ErrTooLarge = store.ErrTooLarge
	// ErrInvalid means that the request is wrong in itself.
	ErrInvalid = errors.New("invalid request")
	// ErrConflict means that the request does not fit the present state.
	ErrConflict = errors.New("conflict")
	// ErrLimit means that there are as many of something as there may be.
	ErrLimit = errors.New("limit reached")
	// ErrTimeout means that the timeout asked for, of a session or a transaction, is out of range.
	ErrTimeout = errors.New("invalid timeout")
	// ErrOutOfRange means that the offset has expired or is yet to come.
	ErrOutOfRange = errors.New("offset out of range")
)

// Limits on a hub.
const (
	MaxNamespaces = 1024
	MaxTopics     = 100_000 // in one namespace
	MaxPartitions = 200_000 // of all its topics
	MaxNameLength = 255     // in bytes, of a namespace, group, member or queue
)

const defaultSweepEvery = 2 * time.Second

// Options may all be left out.
type Options struct {
	Now    func() time.Time
	Logger *slog.Logger
	// SweepEvery is how often the hub calls Sweep: 2s by default, and never if it is negative.
	SweepEvery time.Duration
	// MinFree is the free disk space below which events are refused. The default is 256 MB.
	MinFree int64
	// FreeSpace stands in for asking the file system.
	FreeSpace func() (int64, error)
	// Committed is told how long each write to the disk took. It must be quick.
	Committed func(took time.Duration)
	// Extend gives a namespace its extension, before the namespace is loaded or used.
	Extend func(*Namespace) Extension
}

// Hub is a store and the namespaces in it. It and all that it hands out are safe for concurrent use.
//
// Namespaces share the store's commit queue, the bound on the batch cache, and the cleaner's goroutine.
// No request to a namespace takes a lock of the hub: see [Namespace] for the locks that it does take.
type Hub struct {
	store  *store.Store
	now    func() time.Time
	logger *slog.Logger
	extend func(*Namespace) Extension // may be nil

	namespaces atomic.Pointer[map[string]*Namespace] // the map is replaced, never changed
	creating   sync.Mutex                            // held to add a namespace, as each gets the next id

	cache        batchCache
	cleaner      cleaner
	commits      atomic.Int64 // since Open
	declarations atomic.Int64 // changes to topics, since Open
	garbage      atomic.Int64 // bytes removed or replaced since the store last reclaimed space

	running context.Context // ends when Close begins
	stop    context.CancelFunc
	tasks   sync.WaitGroup
}

// Open opens the hub in dir, and creates it if there is none.
func Open(dir string, o Options) (*Hub, error) {
	if o.Now == nil {
		o.Now = time.Now
	}
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	s, err := store.Open(dir, store.Options{
		Logger: o.Logger, MinFree: o.MinFree, FreeSpace: o.FreeSpace, Committed: o.Committed,
	})
	if err != nil {
		return nil, err
	}
	h := &Hub{store: s, now: o.Now, logger: o.Logger, extend: o.Extend}
	h.running, h.stop = context.WithCancel(context.Background())
	if err := h.load(); err != nil {
		h.stop()
		return nil, errors.Join(fmt.Errorf("opening the store in %s: %w", dir, AsCorrupt(err)), s.Close())
	}
	if every := cmp.Or(o.SweepEvery, defaultSweepEvery); every > 0 {
		h.tasks.Go(func() { h.sweepUntilClosed(every) })
	}
	return h, nil
}

func (h *Hub) load() error {
	if err := h.loadGarbage(); err != nil {
		return err
	}
	loaded := map[string]*Namespace{}
	err := h.store.Records(layout.Key{layout.KindNamespace}, func(name, id []byte) error {
		n := h.newNamespace(string(name), layout.ParseNamespace(id))
		loaded[n.name] = n
		return n.load()
	})
	h.namespaces.Store(&loaded)
	return err
}

// Close finishes the commits that are queued, and releases the folder.
func (h *Hub) Close() error {
	h.stop()
	h.tasks.Wait()
	h.cleaner.mu.Lock()
	defer h.cleaner.mu.Unlock()
	if err := h.saveTally(); err != nil && !errors.Is(err, ErrClosed) {
		h.logger.Warn("the store's tally is out of date", "cause", err)
	}
	return h.store.Close()
}

// Namespace gives the namespace of that name, and creates it if there is none.
func (h *Hub) Namespace(name string) (*Namespace, error) {
	if n := h.byName()[name]; n != nil {
		return n, nil
	}
	h.creating.Lock()
	defer h.creating.Unlock()
	all := maps.Clone(h.byName())
	if n := all[name]; n != nil {
		return n, nil
	}
	if len(name) > MaxNameLength {
		return nil, CheckName("namespace", name)
	}
	if len(all) >= MaxNamespaces {
		return nil, fmt.Errorf("%w: a hub holds %d namespaces", ErrLimit, MaxNamespaces)
	}
	n := h.newNamespace(name, layout.Namespace(len(all)+1))
	if err := h.store.Write(n.id.Record(name)); err != nil {
		return nil, err
	}
	all[name] = n
	h.namespaces.Store(&all)
	return n, nil
}

func (h *Hub) byName() map[string]*Namespace { return *h.namespaces.Load() }

// Namespaces lists the namespaces by name.
func (h *Hub) Namespaces() []string { return slices.Sorted(maps.Keys(h.byName())) }

// Err says why the hub would refuse events now, or is nil.
func (h *Hub) Err() error { return h.store.Err() }

// Disk gives the bytes that the hub takes on its disk, and those that are free there.
func (h *Hub) Disk() (used, free int64, err error) {
	d, err := h.store.Disk()
	return d.Used, d.Free, err
}

// CheckName gives ErrInvalid for a name that is empty or too long. What says whose name it is.
func CheckName(what, name string) error {
	if name == "" || len(name) > MaxNameLength {
		return fmt.Errorf("%w: the name of a %s has 1 to %d bytes, and %.40q has %d",
			ErrInvalid, what, MaxNameLength, name, len(name))
	}
	return nil
}

// AsCorrupt makes the store's error for damage a log.ErrCorrupt too.
func AsCorrupt(err error) error {
	if errors.Is(err, store.ErrCorrupt) && !errors.Is(err, log.ErrCorrupt) {
		return fmt.Errorf("%w: %w", log.ErrCorrupt, err)
	}
	return err
}
