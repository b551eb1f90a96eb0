package hub

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/store"
)

// Why a transactional producer is refused, beside log.ErrFenced.
var (
	// ErrNoTransactor means that the transactional id is unknown, or has another producer id.
	ErrNoTransactor = errors.New("the transactional id does not belong to this producer")
	// ErrTransactionState means that the request needs a transaction that is not open.
	ErrTransactionState = errors.New("no such transaction")
	// ErrForeignTransactor means that the transactional id is in use on topics that are not the client's.
	ErrForeignTransactor = errors.New("the transactional id is in use beyond the client's rights")
	// ErrTimeout means that the timeout asked for is out of range.
	ErrTimeout = errors.New("invalid timeout")
)

// Limits on transactions.
const (
	MaxTransactors        = 100_000 // transactional ids in one namespace
	MaxTransactionTimeout = 15 * time.Minute
	// TransactorLife is how long an unused transactional id is remembered.
	TransactorLife = 7 * 24 * time.Hour
)

// transactor is a transactional id.
//
// Each change makes a new transaction value and stores it in one job, and the
// lock is held until that is durable. The job's Prepare hands the value to the
// store's loop, where batches are judged, so no batch can slip in between a
// transaction's markers and its end, or after its producer has been fenced.
// Markers, offsets and the new value share that one job: a transaction is never
// half ended, and a restart has nothing to finish.
type transactor struct {
	sync.Mutex
	name      string
	now       *transaction // nil before the first producer
	forgotten bool
}

// Transactor names a transactional id, and the producer who claims to have it.
type Transactor struct {
	Name string
	log.Producer
	// MaySend and MayRead are the client's rights on a partition.
	MaySend, MayRead func(topic string, partition int32) bool
}

// mayTouch keeps a client from ending or fencing work that it could not have done itself.
func (who Transactor) mayTouch(tx *transaction) error {
	if tx == nil {
		return nil
	}
	for p := range tx.written() {
		if p.exists() && !who.MaySend(p.topic.name, p.number) {
			return ErrForeignTransactor
		}
	}
	for at := range tx.offsets {
		if !who.MayRead(at.partition.topic.name, at.partition.number) {
			return ErrForeignTransactor
		}
	}
	return nil
}

func (n *Namespace) transactorKey(name string) key { return n.key(kindTransactor).text(name) }

func (n *Namespace) loadTransactors() error {
	topics := n.topicsByID()
	return n.hub.store.Records(n.key(kindTransactor), func(name, value []byte) error {
		tx := parseTransaction(value, topics)
		n.producers.byName[string(name)] = &transactor{name: string(name), now: tx}
		n.producers.transactions[tx.producer.ID] = tx
		for at := range tx.offsets {
			n.groups.pending[at]++
		}
		return nil
	})
}

// lockTransactor gives a transactor whose lock the caller must release.
func (n *Namespace) lockTransactor(name string, create bool) (*transactor, error) {
	ps := &n.producers
	for {
		ps.mu.Lock()
		t := ps.byName[name]
		if t == nil && create && len(ps.byName) < MaxTransactors {
			t = &transactor{name: name}
			ps.byName[name] = t
		}
		ps.mu.Unlock()
		if t == nil && create {
			return nil, fmt.Errorf("%w: a namespace holds %d transactional ids", ErrLimit, MaxTransactors)
		} else if t == nil {
			return nil, ErrNoTransactor
		}
		if t.Lock(); !t.forgotten {
			return t, nil
		}
		t.Unlock()
	}
}

// withTransactor runs change if the producer is the present one.
func (n *Namespace) withTransactor(who Transactor, change func(*transactor) error) error {
	t, err := n.lockTransactor(who.Name, false)
	if err != nil {
		return err
	}
	defer t.Unlock()
	if err := who.mayTouch(t.now); err != nil {
		return err
	}
	if err := n.abortIfLate(t); err != nil {
		return err
	}
	switch {
	case t.now == nil || t.now.producer.ID != who.ID:
		return ErrNoTransactor
	case t.now.producer.Epoch != who.Epoch:
		return fmt.Errorf("%w: the transaction has timed out, or another producer has its id", log.ErrFenced)
	}
	return change(t)
}

// ClaimTransactor gives a transactional id to a new epoch. That fences whoever
// had it, and aborts their transaction. A producer that is recovering from an
// error says who it was, and is refused if another has come since.
func (n *Namespace) ClaimTransactor(was Transactor, timeout time.Duration) (log.Producer, error) {
	if err := checkName("transactional id", was.Name); err != nil {
		return log.Producer{}, err
	}
	if timeout <= 0 || timeout > MaxTransactionTimeout {
		return log.Producer{}, fmt.Errorf("%w: a transaction lasts up to %v, not %v", ErrTimeout, MaxTransactionTimeout, timeout)
	}
	t, err := n.lockTransactor(was.Name, true)
	if err != nil {
		return log.Producer{}, err
	}
	defer t.Unlock()
	if err := was.mayTouch(t.now); err != nil {
		return log.Producer{}, err
	}
	if t.now != nil && was.ID != log.NoProducer {
		if was.Producer == t.now.former {
			return t.now.producer, nil
		} else if was.Producer != t.now.producer {
			return log.Producer{}, fmt.Errorf("%w: another producer has the transactional id", log.ErrFenced)
		}
	}
	err = n.succeed(t, was.Producer, timeout)
	if err != nil {
		return log.Producer{}, err
	}
	return t.now.producer, nil
}

// succeed moves t to its next epoch, which former may still ask for.
func (n *Namespace) succeed(t *transactor, former log.Producer, timeout time.Duration) (err error) {
	next := &transaction{former: former, timeout: timeout}
	if t.now != nil && t.now.producer.Epoch < math.MaxInt16-1 {
		next.producer = log.Producer{ID: t.now.producer.ID, Epoch: t.now.producer.Epoch + 1}
	} else if next.producer, err = n.NewProducer(); err != nil {
		return err
	}
	if t.now != nil && t.now.phase == open {
		return n.end(t, next)
	}
	return n.advance(t, next, store.Job{})
}

func (n *Namespace) abortIfLate(t *transactor) error {
	if tx := t.now; tx != nil && tx.phase == open && n.clock.now() >= tx.since.Add(tx.timeout) {
		n.hub.logger.Warn("a Kafka transaction has timed out, and is aborted", "transactional_id", t.name, "timeout", tx.timeout)
		return n.succeed(t, tx.producer, tx.timeout)
	}
	return nil
}

// advance stores next as t's state, along with a job.
func (n *Namespace) advance(t *transactor, next *transaction, job store.Job) error {
	if next.phase != open || t.now.phase != open {
		next.since = n.clock.now()
	}
	if t.now != nil && next.phase != open {
		next.earlier = t.now.written()
	}
	stage := job.Prepare
	job.Entries = append(job.Entries, store.Bulk(n.transactorKey(t.name), next.marshal()))
	job.Prepare = func(entries []store.Entry) (_ []store.Entry, err error) {
		if stage != nil {
			if entries, err = stage(entries); err != nil {
				return nil, err
			}
		}
		if t.now != nil {
			delete(n.producers.transactions, t.now.producer.ID)
		}
		n.producers.transactions[next.producer.ID] = next
		return entries, nil
	}
	err := n.hub.store.Do(job)
	if err == nil {
		t.now = next
	}
	return err
}

func (n *Namespace) sweepTransactions(now event.Time) (err error) {
	n.producers.mu.Lock()
	all := slices.Collect(maps.Values(n.producers.byName))
	n.producers.mu.Unlock()
	for _, t := range all {
		t.Lock()
		if t.now != nil && t.now.phase != open && now >= t.now.since.Add(TransactorLife) {
			err = errors.Join(err, n.forgetTransactor(t))
		} else {
			err = errors.Join(err, n.abortIfLate(t))
		}
		t.Unlock()
	}
	return err
}

func (n *Namespace) forgetTransactor(t *transactor) error {
	err := n.hub.store.Do(store.Job{
		Entries: []store.Entry{store.Delete(n.transactorKey(t.name))},
		Prepare: func(entries []store.Entry) ([]store.Entry, error) {
			delete(n.producers.transactions, t.now.producer.ID)
			return entries, nil
		},
	})
	if t.forgotten = err == nil; t.forgotten {
		n.producers.mu.Lock()
		defer n.producers.mu.Unlock()
		delete(n.producers.byName, t.name)
	}
	return err
}
