// Package hub is log.Log on disk, and the rules that every door shares:
// publishing, consumer groups, queues, retention and compaction.
package hub

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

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
	// ErrNoGroup means that the consumer group does not exist.
	ErrNoGroup = errors.New("no such group")
	// ErrNoMember means that the member has left or timed out, and must join again.
	ErrNoMember = errors.New("no such member")
	// ErrOutOfRange means that the offset has expired or is yet to come.
	ErrOutOfRange = errors.New("offset out of range")
	// ErrOutranked means that a reader with an owner level has the partition.
	ErrOutranked = errors.New("another reader owns the partition")
	// ErrNoQueue means that the queue does not exist.
	ErrNoQueue = errors.New("no such queue")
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
}

// Hub is a store and the namespaces in it. It and all that it hands out are safe for concurrent use.
type Hub struct {
	store  *store.Store
	now    func() time.Time
	logger *slog.Logger

	// mu guards what readers see, in all namespaces. It is held only for
	// moments, and never while waiting for the store, whose loop takes it.
	mu         sync.RWMutex
	namespaces map[string]*Namespace
	fresh      freshBatches

	creating     sync.Mutex   // one new namespace at a time
	commits      atomic.Int64 // since Open
	declarations atomic.Int64 // changes to topics, since Open
	litter       atomic.Int64 // bytes made garbage since the store last reclaimed
	janitor      janitor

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
	s, err := store.Open(dir, store.Options{Logger: o.Logger, MinFree: o.MinFree, FreeSpace: o.FreeSpace, Committed: o.Committed})
	if err != nil {
		return nil, err
	}
	h := &Hub{store: s, now: o.Now, logger: o.Logger, namespaces: map[string]*Namespace{}}
	if err := h.load(); err != nil {
		return nil, errors.Join(fmt.Errorf("opening the store in %s: %w", dir, asCorrupt(err)), s.Close())
	}
	h.running, h.stop = context.WithCancel(context.Background())
	if every := cmp.Or(o.SweepEvery, defaultSweepEvery); every > 0 {
		h.tasks.Go(func() { h.sweepUntilClosed(every) })
	}
	return h, nil
}

func (h *Hub) load() error {
	if err := h.loadLitter(); err != nil {
		return err
	}
	return h.store.Records(key{kindNamespace}, func(name, id []byte) error {
		n := h.newNamespace(string(name), binary.BigEndian.Uint32(id))
		h.namespaces[n.name] = n
		return n.load()
	})
}

// Close finishes the commits that are queued, and releases the folder.
func (h *Hub) Close() error {
	h.stop()
	h.tasks.Wait()
	h.janitor.Lock()
	defer h.janitor.Unlock()
	if err := h.saveTally(); err != nil && !errors.Is(err, ErrClosed) {
		h.logger.Warn("the store's tally is out of date", "cause", err)
	}
	return h.store.Close()
}

// Namespace gives the namespace of that name, and creates it if there is none.
func (h *Hub) Namespace(name string) (*Namespace, error) {
	h.creating.Lock()
	defer h.creating.Unlock()
	if n := h.namespaces[name]; n != nil {
		return n, nil
	}
	if len(name) > MaxNameLength {
		return nil, checkName("namespace", name)
	}
	if len(h.namespaces) >= MaxNamespaces {
		return nil, fmt.Errorf("%w: a hub holds %d namespaces", ErrLimit, MaxNamespaces)
	}
	n := h.newNamespace(name, uint32(len(h.namespaces)+1))
	if err := h.store.Write(n.record()); err != nil {
		return nil, err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.namespaces[name] = n
	return n, nil
}

// Namespaces lists the namespaces by name.
func (h *Hub) Namespaces() []string {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return slices.Sorted(maps.Keys(h.namespaces))
}

// Err says why the hub would refuse events now, or is nil.
func (h *Hub) Err() error { return h.store.Err() }

// Disk gives the bytes that the hub takes on its disk, and those that are free there.
func (h *Hub) Disk() (used, free int64, err error) {
	d, err := h.store.Disk()
	return d.Used, d.Free, err
}

func checkName(what, name string) error {
	if name == "" || len(name) > MaxNameLength {
		return fmt.Errorf("%w: the name of a %s has 1 to %d bytes, and %.40q has %d", ErrInvalid, what, MaxNameLength, name, len(name))
	}
	return nil
}

// asCorrupt gives the store's word for damage in the log's terms.
func asCorrupt(err error) error {
	if errors.Is(err, store.ErrCorrupt) && !errors.Is(err, log.ErrCorrupt) {
		return fmt.Errorf("%w: %w", log.ErrCorrupt, err)
	}
	return err
}
