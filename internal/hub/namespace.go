package hub

import (
	"encoding/binary"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/store"
)

// Namespace is a set of topics with their own arrival order, and all that reads them.
//
// Whatever a commit moves is kept twice. The staged copy belongs to the store's
// loop, which numbers each commit from the one before it. The visible copy,
// under Hub.mu, catches up when the commit is durable, all at once. So a reader
// never sees what a crash could take back, nor half of a commit.
type Namespace struct {
	hub  *Hub
	name string
	id   uint32

	clock  *clock
	staged head

	// Under Hub.mu.
	head        uint64
	topics      map[string]*topic // by name in lower case
	deleted     []uint64          // topics whose batches are yet to be purged
	epochs      map[string]uint64
	checkpoints map[string]log.Checkpoint
	blobs       map[log.BlobID]int64 // their sizes

	declaring  sync.Mutex // one change to the topics at a time
	partitions int        // of all topics; under declaring
	watchers   log.Watchers
	receipts   receipts
	groups     groups
	producers  producers
	queues     queues
	readers    atomic.Pointer[readership] // nil until there is one
}

var _ log.Log = (*Namespace)(nil)

// head is a namespace's counters.
type head struct {
	seq    uint64     // of the next event
	steady event.Time // when the last came
	topics uint64     // the last id given
}

func (h *Hub) newNamespace(name string, id uint32) *Namespace {
	return &Namespace{
		hub: h, name: name, id: id, clock: h.newClock(name),
		staged: head{seq: 1, steady: event.MinTime}, head: 1,
		topics: map[string]*topic{}, epochs: map[string]uint64{},
		checkpoints: map[string]log.Checkpoint{}, blobs: map[log.BlobID]int64{},
		receipts: receipts{busy: map[receiptID]chan struct{}{}},
		groups:   groups{byName: map[string]*group{}, pending: map[pendingOffset]int{}},
		producers: producers{
			sequences: map[sequenceID]*sequence{}, transactions: map[int64]*transaction{}, byName: map[string]*transactor{},
		},
	}
}

func (n *Namespace) load() error {
	value, err := n.hub.store.Get(n.key(kindHead))
	if err == nil {
		n.parseHead(value)
	} else if !errors.Is(err, store.ErrNotFound) {
		return err
	}
	loads := []func() error{
		n.loadClock, n.loadTopics, n.loadCheckpoints, n.loadBlobs, n.loadGroups, n.loadSequences, n.loadTransactors,
		n.loadReadership,
	}
	for _, load := range loads {
		if err := load(); err != nil {
			return err
		}
	}
	return nil
}

func (n *Namespace) parseHead(f fields) {
	n.staged = head{seq: f.u64(), steady: event.Time(f.i64()), topics: f.u64()}
	n.head = n.staged.seq
	n.receipts.next.Store(f.u64())
}

func (n *Namespace) record() store.Entry {
	return store.Record(key{kindNamespace}.text(n.name), binary.BigEndian.AppendUint32(nil, n.id))
}

func (n *Namespace) headRecord() store.Entry {
	return store.Record(n.key(kindHead), make(key, 0, 32).
		u64(n.staged.seq).i64(int64(n.staged.steady)).u64(n.staged.topics).u64(n.receipts.next.Load()))
}

// Name is the namespace's name.
func (n *Namespace) Name() string { return n.name }

// Head implements log.Log.
func (n *Namespace) Head() uint64 {
	n.hub.mu.RLock()
	defer n.hub.mu.RUnlock()
	return n.head
}

// Watch implements log.Log. It also signals when a topic is deleted.
func (n *Namespace) Watch(topics ...string) (changed <-chan struct{}, stop func()) {
	return n.watchers.Watch(topics...)
}
