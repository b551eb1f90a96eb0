// Package queue is work queues over topics: events are locked, settled one by one, retried, and dead-lettered.
package queue

import (
	"cmp"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/hub"
)

// Defaults and limits of queues.
const (
	DefaultLock     = 30 * time.Second
	DefaultAttempts = 5

	MaxReceive      = 1000    // events in one Receive, and receipts in one Ack, Nack or Renew
	MaxReceiveBytes = 4 << 20 // after which a Receive takes no more
	MaxDelay        = 365 * 24 * time.Hour
	// MaxUnsettled bounds the events that a queue has taken from its topic and
	// that are locked, delayed or behind another of their key. At the limit it takes no more.
	MaxUnsettled = 100_000
)

// Config describes a queue.
type Config struct {
	Name string
	// ID is what the queue is stored under, and its failed topic named after. Empty is the Name.
	ID   string
	From string // a topic
	// Filter picks the queue's events; nil takes all. One for which it fails
	// goes to the failed topic. The queue never calls it twice at once.
	Filter   func(*event.Event) (bool, error)
	Lock     time.Duration // 0 is DefaultLock
	Attempts int           // 0 is DefaultAttempts
	// FIFO hands out an event only when all earlier ones with its key are settled.
	// Events with no key count as one key for each partition.
	FIFO bool
	// StartLatest passes over what the topic holds when the queue is first declared.
	StartLatest bool
}

// FailedTopic names the topic that takes a queue's dead letters.
func FailedTopic(queue string) string { return queue + ".failed" }

// Queue is a filtered subscription whose events are locked and settled one by one.
//
// It copies no events. It stores a cursor in its topic and, for each event
// before the cursor that is not yet settled, a small message. Events become
// messages only when a receiver finds none ready, so a backlog costs nothing.
//
// A call changes memory under the lock, queues the same change for the disk
// before it unlocks, and returns once that is durable. The disk therefore
// passes through the same states as memory, and no caller is told of one that a
// crash could take back.
type Queue struct {
	log Log
	env hub.Env
	id  string // the ID

	mu          sync.Mutex
	config      Config
	closed      bool
	changed     chan struct{} // closed when a waiting receiver should look again
	feed        feed          // of the topic
	redrive     feed          // of the failed topic
	counts      Counts
	messages    map[messageID]*message
	ready       messageHeap           // by Seq
	timed       messageHeap           // locked or delayed, by when that ends
	byKey       map[uint64][]*message // with FIFO, each key's messages; only the first can become ready
	dead        []*message            // on their way to the failed topic
	cachedBytes int                   // bytes of the messages' events
	recent      []event.Event         // the batch that was last read for a message

	unsaved map[messageID]struct{}
	dirty   bool // something is unsaved, if only a cursor
	// refused is set by the store's commit loop when a full disk has refused a save. Later
	// ones build on it, and are refused too until memory is loaded from the disk again.
	refused atomic.Pointer[error]
}

// Counts is what has become of a queue's events since it was first declared.
type Counts struct {
	Delivered int64 `json:"delivered"` // counting each attempt
	Acked     int64 `json:"acked"`
	Failed    int64 `json:"failed"`
	Expired   int64 `json:"expired"` // removed from the topic before they were settled
}

// Status is a queue at one moment.
type Status struct {
	Config
	Counts
	// Backlog counts the offsets that the queue has yet to look at. The filter may pass over some.
	Backlog int64
	// Of the events that it has looked at and not settled:
	Waiting, Locked, Delayed int64
}

func (c Config) id() string { return cmp.Or(c.ID, c.Name) }

func (q *Queue) configure(c Config) error {
	return q.change(func() error {
		if q.messages == nil {
			if err := q.load(); err != nil {
				return err
			}
		}
		q.config = c
		q.arrange()
		q.wake()
		return q.attachFeeds(c.start())
	})
}

func (c Config) start() hub.Start {
	if c.StartLatest {
		return hub.Latest()
	}
	return hub.Start{}
}

func (q *Queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.wake()
}

func (q *Queue) wake() {
	close(q.changed)
	q.changed = make(chan struct{})
}

// change runs do under the lock, and returns once what it changed is durable.
func (q *Queue) change(do func() error) error {
	q.mu.Lock()
	if q.closed {
		q.mu.Unlock()
		return fmt.Errorf("%w: %q", ErrNoQueue, q.id)
	}
	err := q.reloadIfRefused()
	if err == nil {
		err = do()
	}
	wait := q.save()
	q.mu.Unlock()
	return cmp.Or(err, wait())
}

// Config gives the queue's settings, with the defaults filled in.
func (q *Queue) Config() Config {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.config
}

// Status describes the queue.
func (q *Queue) Status() Status {
	q.mu.Lock()
	defer q.mu.Unlock()
	s := Status{Config: q.config, Counts: q.counts, Backlog: q.feed.backlog() + q.redrive.redriving()}
	now := q.now()
	for _, m := range q.timed.messages {
		switch {
		case m.due <= now:
		case m.nonce != 0:
			s.Locked++
		default:
			s.Delayed++
		}
	}
	s.Waiting = int64(len(q.messages)) - s.Locked - s.Delayed
	return s
}

func (q *Queue) now() event.Time { return q.env.Clock.Now() }
