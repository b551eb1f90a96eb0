package hub

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/weir/weir/internal/hub/layout"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/store"
)

// Namespace is a set of topics with an arrival order of their own. It implements [log.Log].
//
// # Visibility
//
// Whatever a commit moves is kept twice. The staged copy belongs to the store's commit loop, which numbers each
// commit from the one before it. The visible copy catches up when the commit is durable, all at once under mu.
// So a reader never sees what a crash could take back, nor half of a commit. See [commit] for the steps.
//
// # Locks
//
// Every lock is the namespace's own. One that is earlier in this list is taken before one that is later.
//
//   - cleaning is held for a sweep and for DeleteBefore, so that only one of them removes batches at a time.
//   - The extension's locks for a transactional id and for the set of queues.
//   - declaring is held for a change to the topics, until the change is visible.
//   - The extension's other locks. Any lock so far may be held while waiting for the store.
//   - mu guards the visible copy. The commit loop takes it, so it is held only for moments, and never while
//     waiting for the store or for another lock.
type Namespace struct {
	hub       *Hub
	name      string
	id        layout.Namespace
	clock     *Clock
	extension Extension

	// These belong to the store's commit loop.
	staged       layout.Head
	nextProducer int64

	mu          sync.RWMutex
	head        uint64            // the Seq of the next event
	topics      map[string]*Topic // by name in lower case
	deleted     []uint64          // topics whose batches are yet to be purged
	epochs      map[string]uint64 // of the leases, by owner
	checkpoints map[string]log.Checkpoint
	blobs       map[log.BlobID]int64 // their sizes

	cleaning   sync.Mutex
	declaring  sync.Mutex
	partitions int // of all topics; under declaring

	watchers log.Watchers
	receipts receipts
	readers  atomic.Pointer[readership] // nil until there is one
}

var _ log.Log = (*Namespace)(nil)

func (h *Hub) newNamespace(name string, id layout.Namespace) *Namespace {
	n := &Namespace{
		hub: h, name: name, id: id, clock: h.newClock(name), extension: noExtension{},
		staged: layout.NewHead(), head: 1,
		topics: map[string]*Topic{}, epochs: map[string]uint64{},
		checkpoints: map[string]log.Checkpoint{}, blobs: map[log.BlobID]int64{},
		receipts: receipts{busy: map[receiptID]chan struct{}{}},
	}
	if h.extend != nil {
		n.extension = h.extend(n)
	}
	return n
}

func (n *Namespace) load() error {
	loads := []func() error{
		n.loadHead, n.loadClock, n.loadTopics, n.loadCheckpoints, n.loadBlobs, n.loadNextProducer,
		n.extension.Load, n.loadReadership,
	}
	for _, load := range loads {
		if err := load(); err != nil {
			return err
		}
	}
	return nil
}

func (n *Namespace) loadHead() error {
	value, err := n.hub.store.Get(n.id.Key(layout.KindHead))
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	n.staged = layout.ParseHead(value)
	n.head = n.staged.Seq
	n.receipts.next.Store(n.staged.Receipts)
	return nil
}

// headRecord runs in the store's commit loop.
func (n *Namespace) headRecord() store.Entry {
	n.staged.Receipts = n.receipts.next.Load()
	return n.id.HeadRecord(n.staged)
}

// whenDurable gives a job's Done, which makes a change visible if the job was stored.
func (n *Namespace) whenDurable(change func()) func(error) {
	return func(err error) {
		if err == nil {
			n.mu.Lock()
			defer n.mu.Unlock()
			change()
		}
	}
}

// Name is the namespace's name.
func (n *Namespace) Name() string { return n.name }

// Head implements log.Log.
func (n *Namespace) Head() uint64 {
	n.mu.RLock()
	defer n.mu.RUnlock()
	return n.head
}

// Watch implements log.Log. It also signals when a topic is deleted.
func (n *Namespace) Watch(topics ...string) (changed <-chan struct{}, stop func()) {
	return n.watchers.Watch(topics...)
}
