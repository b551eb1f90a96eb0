package txn

import (
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/hub/layout"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/store"
)

// Why a transactional producer is refused, beside log.ErrFenced.
var (
	// ErrUnknownID means that the transactional id is unknown, or has another producer id.
	ErrUnknownID = errors.New("the transactional id does not belong to this producer")
	// ErrState means that the request needs a transaction that is not open.
	ErrState = errors.New("no such transaction")
	// ErrForeignID means that the transactional id is in use on topics that are not the client's.
	ErrForeignID = errors.New("the transactional id is in use beyond the client's rights")
)

// Limits on transactions.
const (
	MaxIDs     = 100_000 // transactional ids in one namespace
	MaxTimeout = 15 * time.Minute
	// IDLife is how long an unused transactional id is remembered.
	IDLife = 7 * 24 * time.Hour
)

// transactionalID is the state of one transactional id.
//
// Each change makes a new transaction value and stores it in one job, and mu is held until that is durable. The
// job hands the value to the store's commit loop, where batches are checked. So no batch can slip in between a
// transaction's markers and its end, or after its producer has been fenced. Markers, offsets and the new value
// share that one job: a transaction is never half ended, and a restart has nothing to finish.
type transactionalID struct {
	mu        sync.Mutex
	name      string
	current   *transaction // nil before the first producer
	forgotten bool
}

// Client names a transactional id, and the producer who claims to have it.
type Client struct {
	Name string
	log.Producer
	// MaySend and MayRead are the client's rights on a partition.
	MaySend, MayRead func(topic string, partition int32) bool
}

// mayTouch keeps a client from ending or fencing work that it could not have done itself.
func (who Client) mayTouch(tx *transaction) error {
	if tx == nil {
		return nil
	}
	for p := range tx.written() {
		if p.Exists() && !who.MaySend(p.Topic.Name, p.Number) {
			return ErrForeignID
		}
	}
	for at := range tx.offsets {
		if !who.MayRead(at.Partition.Topic.Name, at.Partition.Number) {
			return ErrForeignID
		}
	}
	return nil
}

func (c *Coordinator) idKey(name string) layout.Key {
	return c.env.Keys.Key(layout.KindTransaction).Text(name)
}

// lockID gives a transactional id whose lock the caller must release.
func (c *Coordinator) lockID(name string, create bool) (*transactionalID, error) {
	for {
		c.mu.Lock()
		t := c.byName[name]
		if t == nil && create && len(c.byName) < MaxIDs {
			t = &transactionalID{name: name}
			c.byName[name] = t
		}
		c.mu.Unlock()
		if t == nil && create {
			return nil, fmt.Errorf("%w: a namespace holds %d transactional ids", hub.ErrLimit, MaxIDs)
		}
		if t == nil {
			return nil, ErrUnknownID
		}
		t.mu.Lock()
		if !t.forgotten {
			return t, nil
		}
		t.mu.Unlock()
	}
}

// withID runs change if the producer is the present one.
func (c *Coordinator) withID(who Client, change func(*transactionalID) error) error {
	t, err := c.lockID(who.Name, false)
	if err != nil {
		return err
	}
	defer t.mu.Unlock()
	if err := who.mayTouch(t.current); err != nil {
		return err
	}
	if err := c.abortIfLate(t); err != nil {
		return err
	}
	switch {
	case t.current == nil || t.current.producer.ID != who.ID:
		return ErrUnknownID
	case t.current.producer.Epoch != who.Epoch:
		return fmt.Errorf("%w: the transaction has timed out, or another producer has its id", log.ErrFenced)
	}
	return change(t)
}

// InitProducer gives a transactional id to a new epoch. That fences whoever
// had it, and aborts their transaction. A producer that is recovering from an
// error says who it was, and is refused if another has come since.
func (c *Coordinator) InitProducer(was Client, timeout time.Duration) (log.Producer, error) {
	if err := hub.CheckName("transactional id", was.Name); err != nil {
		return log.Producer{}, err
	}
	if timeout <= 0 || timeout > MaxTimeout {
		return log.Producer{}, fmt.Errorf("%w: a transaction lasts up to %v, not %v",
			hub.ErrTimeout, MaxTimeout, timeout)
	}
	t, err := c.lockID(was.Name, true)
	if err != nil {
		return log.Producer{}, err
	}
	defer t.mu.Unlock()
	if err := was.mayTouch(t.current); err != nil {
		return log.Producer{}, err
	}
	if t.current != nil && was.ID != log.NoProducer {
		if was.Producer == t.current.former {
			return t.current.producer, nil
		}
		if was.Producer != t.current.producer {
			return log.Producer{}, fmt.Errorf("%w: another producer has the transactional id", log.ErrFenced)
		}
	}
	err = c.bumpEpoch(t, was.Producer, timeout)
	if err != nil {
		return log.Producer{}, err
	}
	return t.current.producer, nil
}

// bumpEpoch moves t to its next epoch, which former may still ask for.
func (c *Coordinator) bumpEpoch(t *transactionalID, former log.Producer, timeout time.Duration) (err error) {
	next := &transaction{former: former, timeout: timeout}
	if t.current != nil && t.current.producer.Epoch < math.MaxInt16-1 {
		next.producer = log.Producer{ID: t.current.producer.ID, Epoch: t.current.producer.Epoch + 1}
	} else {
		next.producer, err = c.log.NewProducer()
		if err != nil {
			return err
		}
	}
	if t.current != nil && t.current.phase == open {
		return c.end(t, next)
	}
	return c.save(t, next, store.Job{})
}

func (c *Coordinator) abortIfLate(t *transactionalID) error {
	if tx := t.current; tx != nil && tx.phase == open && c.env.Clock.Now() >= tx.since.Add(tx.timeout) {
		c.env.Logger.Warn("a Kafka transaction has timed out, and is aborted",
			"transactional_id", t.name, "timeout", tx.timeout)
		return c.bumpEpoch(t, tx.producer, tx.timeout)
	}
	return nil
}

// save stores next as t's state, along with a job.
func (c *Coordinator) save(t *transactionalID, next *transaction, job store.Job) error {
	if next.phase != open || t.current.phase != open {
		next.since = c.env.Clock.Now()
	}
	if t.current != nil && next.phase != open {
		next.earlier = t.current.written()
	}
	stage := job.Prepare
	job.Entries = append(job.Entries, store.Bulk(c.idKey(t.name), next.marshal()))
	job.Prepare = func(entries []store.Entry) (_ []store.Entry, err error) {
		if stage != nil {
			if entries, err = stage(entries); err != nil {
				return nil, err
			}
		}
		if t.current != nil {
			delete(c.transactions, t.current.producer.ID)
		}
		c.transactions[next.producer.ID] = next
		return entries, nil
	}
	err := c.env.Store.Do(job)
	if err == nil {
		t.current = next
	}
	return err
}

func (c *Coordinator) sweepTransactions(now event.Time) error {
	var errs []error
	for _, t := range c.allIDs() {
		t.mu.Lock()
		isIdle := t.current != nil && t.current.phase != open
		if isIdle && now >= t.current.since.Add(IDLife) {
			errs = append(errs, c.forgetID(t))
		} else {
			errs = append(errs, c.abortIfLate(t))
		}
		t.mu.Unlock()
	}
	return errors.Join(errs...)
}

func (c *Coordinator) forgetID(t *transactionalID) error {
	err := c.env.Store.Do(store.Job{
		Entries: []store.Entry{store.Delete(c.idKey(t.name))},
		Prepare: func(entries []store.Entry) ([]store.Entry, error) {
			delete(c.transactions, t.current.producer.ID)
			return entries, nil
		},
	})
	if err != nil {
		return err
	}
	t.forgotten = true
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.byName, t.name)
	return nil
}
