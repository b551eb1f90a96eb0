// Package txn is Kafka's idempotent and transactional producers: sequence numbers, fencing, commits and aborts.
package txn

import (
	"errors"
	"iter"
	"maps"
	"slices"
	"sync"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/hub/group"
	"github.com/weir/weir/internal/hub/layout"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/store"
)

// Log is what producers need of a namespace.
type Log interface {
	FindPartition(topic string, number int32) (*hub.Partition, error)
	TopicsByID() hub.TopicIndex
	WithTopicsFixed(do func() error) error
	NewProducer() (log.Producer, error)
	AppendProduced([]log.Produced, hub.AdmitFunc) []log.Pending
	MarkersJob(producer log.Producer, partitions iter.Seq[*hub.Partition], commit bool) store.Job
}

// Groups is what transactions need of the consumer groups, whose offsets they can commit.
type Groups interface {
	ResolveOffsets([]group.KafkaOffset) (map[*hub.Partition]group.Offset, error)
	Hold(group.Pending)
	HoldFor(group.KafkaMember, group.Pending) error
	Records(group.Pending) []store.Entry
	Release(offsets group.Pending, committed bool)
}

// Coordinator has the Kafka producers of one namespace. It is safe for concurrent use.
type Coordinator struct {
	log    Log
	groups Groups
	env    hub.Env

	// These belong to the store's commit loop, so a batch is judged in the order in which it is stored.
	sequences    map[sequenceID]*sequence
	transactions map[int64]*transaction // by producer id

	forgotAt event.Time // when Sweep last looked for silent producers

	mu     sync.Mutex // guards only the map; each id has a lock of its own
	byName map[string]*transactionalID
}

// New gives a coordinator that knows no producers.
func New(l Log, groups Groups, env hub.Env) *Coordinator {
	return &Coordinator{
		log: l, groups: groups, env: env, byName: map[string]*transactionalID{},
		sequences: map[sequenceID]*sequence{}, transactions: map[int64]*transaction{},
	}
}

// Load reads the stored sequence numbers and transactions. It comes before any other call.
func (c *Coordinator) Load() error {
	topics := c.log.TopicsByID()
	if err := c.loadSequences(topics); err != nil {
		return err
	}
	return c.env.Store.Records(c.env.Keys.Key(layout.KindTransaction), func(name, value []byte) error {
		tx := parseTransaction(value, topics)
		c.byName[string(name)] = &transactionalID{name: string(name), current: tx}
		c.transactions[tx.producer.ID] = tx
		c.groups.Hold(tx.offsets)
		return nil
	})
}

// Sweep aborts the transactions that have timed out by a steady time, and forgets unused ids and silent producers.
// Calls must not overlap.
func (c *Coordinator) Sweep(now event.Time) error {
	return errors.Join(c.sweepTransactions(now), c.forgetSequences(now))
}

// OpenTransaction describes a producer's open transaction, without its position, or gives nil.
func (c *Coordinator) OpenTransaction(producer int64) *log.OpenTransaction {
	for _, t := range c.allIDs() {
		t.mu.Lock()
		tx := t.current
		t.mu.Unlock()
		if tx != nil && tx.phase == open && tx.producer.ID == producer {
			age := c.env.Clock.Now().UTC().Sub(tx.since.UTC()) // in steady time
			return &log.OpenTransaction{ID: t.name, Producer: producer, Since: c.env.Now().Add(-age)}
		}
	}
	return nil
}

func (c *Coordinator) allIDs() []*transactionalID {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.byName))
}
