package queue

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/hub/layout"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/store"
)

// ErrNoQueue means that the queue does not exist.
var ErrNoQueue = errors.New("no such queue")

// Log is what queues need of a namespace.
type Log interface {
	log.Batches
	Declare(log.TopicConfig) error
	FindTopic(name string) (*hub.Topic, error)
	TopicByID(id uint64) *hub.Topic
	TopicsByID() hub.TopicIndex
	Watch(topics ...string) (changed <-chan struct{}, stop func())
	CommitWith(log.Commit, hub.Attachment) log.Pending
}

// Set is the queues of one namespace. It is safe for concurrent use.
type Set struct {
	log Log
	env hub.Env

	mu     sync.Mutex // taken before the lock of any queue
	byName map[string]*Queue
}

// NewSet gives a set with no open queues.
func NewSet(l Log, env hub.Env) *Set { return &Set{log: l, env: env} }

func (s *Set) newQueue(id string) *Queue {
	return &Queue{log: s.log, env: s.env, id: id, changed: make(chan struct{})}
}

// Configure makes these the open queues, each going on where the last one with its ID stopped.
// Others are closed, and keep what they have stored. It declares the failed topics that do not exist.
func (s *Set) Configure(configs []Config) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range configs {
		if err := s.prepare(c); err != nil {
			return fmt.Errorf("queue %q: %w", c.Name, err)
		}
	}
	open := map[string]*Queue{} // by ID
	for _, q := range s.byName {
		open[q.id] = q
	}
	byName := map[string]*Queue{}
	for _, c := range configs {
		q := cmp.Or(open[c.id()], s.newQueue(c.id()))
		c.Lock = cmp.Or(c.Lock, DefaultLock)
		c.Attempts = cmp.Or(c.Attempts, DefaultAttempts)
		if err := q.configure(c); err != nil {
			return fmt.Errorf("queue %q: %w", c.Name, err)
		}
		byName[c.Name] = q
		delete(open, q.id)
	}
	s.byName = byName
	for _, q := range open {
		q.close()
	}
	return s.env.Store.Write() // waits for the closed queues' saves, so that they can be loaded again
}

// prepare checks a queue's settings, and declares its failed topic.
func (s *Set) prepare(c Config) error {
	if err := hub.CheckName("queue", c.Name); err != nil {
		return err
	}
	if c.Lock < 0 || c.Attempts < 0 {
		return fmt.Errorf("%w: lock and attempts cannot be negative", hub.ErrInvalid)
	}
	if _, err := s.log.FindTopic(c.From); err != nil {
		return err
	}
	_, err := s.log.FindTopic(FailedTopic(c.id()))
	if errors.Is(err, log.ErrNoTopic) {
		err = s.log.Declare(log.TopicConfig{Name: FailedTopic(c.id()), Partitions: 1})
	}
	return err
}

// Get finds an open queue.
func (s *Set) Get(name string) (*Queue, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if q := s.byName[name]; q != nil {
		return q, nil
	}
	return nil, fmt.Errorf("%w: %q", ErrNoQueue, name)
}

// List gives the open queues in the order of their IDs.
func (s *Set) List() []*Queue {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.byName), func(a, b *Queue) int { return cmp.Compare(a.id, b.id) })
}

// Sweep moves what has run out of attempts to the failed topics, even where nobody receives.
func (s *Set) Sweep() error {
	var errs []error
	for _, q := range s.List() {
		err := q.change(func() error {
			q.recent = nil
			return q.expireLocks()
		})
		if !errors.Is(err, ErrNoQueue) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// Positions sets the first offset that a queue still needs in each partition of a topic, for retention to wait for.
// That counts what the queue has taken and not settled, and what a redrive has yet to feed it.
func (s *Set) Positions(of log.Subscription, t *hub.Topic, offsets []int64) error {
	q, _ := s.Get(of.Part)
	if q == nil || q.id != of.ID { // the queue's file is not loaded
		q = s.newQueue(of.ID)
		if err := q.load(); err != nil {
			return err
		}
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.feed.stored.Topic == t.ID {
		copy(offsets, q.feed.stored.Offsets)
	} else if q.redrive.stored.Topic == t.ID && q.redrive.stored.Until != 0 {
		copy(offsets, q.redrive.stored.Offsets)
	}
	for id := range q.messages {
		if id.topic == t.ID {
			offsets[id.partition] = min(offsets[id.partition], id.offset)
		}
	}
	return nil
}

// Stored gives, by ID, the topic of each queue that has a cursor, open or not. A deleted topic has no name.
func (s *Set) Stored() (map[string]string, error) {
	topics, from := s.log.TopicsByID(), map[string]string{}
	err := s.env.Store.Records(s.env.Keys.Key(layout.KindQueue), func(suffix, value []byte) error {
		var r queueRecord
		if err := json.Unmarshal(value, &r); err != nil {
			return err
		}
		k := layout.Fields(suffix)
		id := k.Name()
		from[id] = ""
		if t := topics[r.Feed.Topic]; t != nil {
			from[id] = t.Name
		}
		return nil
	})
	return from, hub.AsCorrupt(err)
}

// Remove deletes what a closed queue has stored. The cursor goes last, so that Stored lists it until all is gone.
func (s *Set) Remove(id string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, q := range s.byName {
		if q.id == id {
			return fmt.Errorf("%w: the queue %q is open", hub.ErrConflict, name)
		}
	}
	q := s.newQueue(id)
	if err := s.env.Store.Purge(q.key(layout.KindMessage), nil); err != nil {
		return err
	}
	return s.env.Store.Write(store.Record(q.key(layout.KindQueue), nil))
}
