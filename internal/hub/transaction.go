package hub

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/store"
)

// Limits on one transaction, whose end must fit one commit.
const (
	MaxTransactionPartitions = 4096
	MaxTransactionOffsets    = 2048
)

type phase uint8

const (
	unused phase = iota
	open
	committed
	aborted
)

// transaction is a transactional id at one moment. It does not change once stored.
type transaction struct {
	producer log.Producer
	former   log.Producer // who may claim this epoch: one that asked for it, or timed out
	timeout  time.Duration
	phase    phase
	since    event.Time

	partitions map[*partition]bool
	offsets    map[pendingOffset]remarked

	earlier map[*partition]bool // the partitions of the last transaction, once it has ended
}

// written gives the partitions of the open transaction, or else of the last.
func (tx *transaction) written() map[*partition]bool {
	if tx.phase == open {
		return tx.partitions
	}
	return tx.earlier
}

type pendingOffset struct {
	group     string
	partition *partition
}

func (k key) partition(p *partition) key  { return k.u64(p.topic.id).u16(p.number) }
func (k key) producer(p log.Producer) key { return k.i64(p.ID).u16(int32(p.Epoch)) }

func (f *fields) producer() log.Producer { return log.Producer{ID: f.i64(), Epoch: int16(f.u16())} }

// partition gives nil for one that has been deleted or lost.
func (f *fields) partition(topics map[uint64]*topic) *partition {
	t, number := topics[f.u64()], f.u16()
	if t == nil || int(number) >= len(t.partitions) {
		return nil
	}
	return t.partitions[number]
}

func (tx *transaction) marshal() key {
	value := key(nil).producer(tx.producer).producer(tx.former).i64(int64(tx.timeout)).u16(int32(tx.phase)).i64(int64(tx.since))
	value = value.u16(int32(len(tx.written())))
	for p := range tx.written() {
		value = value.partition(p)
	}
	for at, o := range tx.offsets {
		value = value.name(at.group).partition(at.partition).i64(o.offset).remark(o.Remark)
	}
	return value
}

func parseTransaction(f fields, topics map[uint64]*topic) *transaction {
	tx := &transaction{f.producer(), f.producer(), time.Duration(f.i64()), phase(f.u16()), event.Time(f.i64()), nil, nil, map[*partition]bool{}}
	if tx.phase == open {
		tx = tx.opened()
	}
	for range f.u16() {
		if p := f.partition(topics); p != nil {
			tx.written()[p] = true
		}
	}
	for len(f) > 0 {
		at, o := pendingOffset{f.name(), f.partition(topics)}, remarked{f.i64(), f.remark()}
		if at.partition != nil {
			tx.offsets[at] = o
		}
	}
	return tx
}

// opened gives an open copy, to be added to.
func (tx *transaction) opened() *transaction {
	next := *tx
	next.phase, next.former = open, log.Producer{ID: log.NoProducer}
	next.partitions, next.offsets = map[*partition]bool{}, map[pendingOffset]remarked{}
	maps.Copy(next.partitions, tx.partitions)
	maps.Copy(next.offsets, tx.offsets)
	return &next
}

// admit says why a batch does not fit its producer's transaction. It runs in the store's loop.
func (ps *producers) admit(b log.Produced, to *partition) error {
	switch tx := ps.transactions[b.Producer.ID]; {
	case !b.Transactional && to.staged.openBy(b.Producer.ID) >= 0:
		return fmt.Errorf("%w: the batch is outside the transaction that its producer has open", ErrTransactionState)
	case !b.Transactional:
		return nil
	case tx == nil:
		return ErrNoTransactor
	case tx.producer != b.Producer:
		return fmt.Errorf("%w: the transaction has timed out, or another producer has its id", log.ErrFenced)
	case !tx.partitions[to]:
		return fmt.Errorf("%w: the partition has not been added to one", ErrTransactionState)
	}
	return nil
}

// Enlist opens a transaction if none is, and lets it write to partitions.
func (n *Namespace) Enlist(who Transactor, partitions []log.Position) error {
	return n.withTransactor(who, func(t *transactor) error {
		next := t.now.opened()
		for _, at := range partitions {
			p, err := n.findPartition(at.Topic, at.Partition)
			if err != nil {
				return err
			}
			next.partitions[p] = true
		}
		switch {
		case len(next.partitions) > MaxTransactionPartitions:
			return fmt.Errorf("%w: a transaction writes to %d partitions", ErrLimit, MaxTransactionPartitions)
		case t.now.phase == open && len(next.partitions) == len(t.now.partitions):
			return nil
		}
		return n.advance(t, next, store.Job{})
	})
}

// CommitInTransaction stores checkpoints that a group gets if the open transaction
// commits. A committer with no member and no generation is not checked.
func (n *Namespace) CommitInTransaction(who Transactor, by KafkaMember, offsets []KafkaOffset) error {
	return n.withTransactor(who, func(t *transactor) error {
		if t.now.phase != open {
			return ErrTransactionState
		}
		found, err := n.findOffsets(offsets)
		if err != nil {
			return err
		}
		next := t.now.opened()
		for p, o := range found {
			next.offsets[pendingOffset{by.Group, p}] = o
		}
		if len(next.offsets) > MaxTransactionOffsets {
			return fmt.Errorf("%w: a transaction holds %d offsets", ErrLimit, MaxTransactionOffsets)
		}
		// They are pending from the moment of the check, so that whoever gets the partitions next waits for them.
		n.groups.Lock()
		g, err := n.group(by.Group, true)
		if err == nil {
			err = g.admitTransaction(by)
		}
		if err == nil {
			n.groups.hold(next, 1)
		}
		n.groups.Unlock()
		if err != nil {
			return err
		}
		released := t.now
		if err = n.advance(t, next, store.Job{}); err != nil {
			released = next
		}
		n.groups.Lock()
		defer n.groups.Unlock()
		n.groups.hold(released, -1)
		return err
	})
}

func (gs *groups) hold(tx *transaction, change int) {
	for at := range tx.offsets {
		if gs.pending[at] += change; gs.pending[at] == 0 {
			delete(gs.pending, at)
		}
	}
}

// EndTransaction commits or aborts, and returns once that is durable and can be read. It may be repeated.
func (n *Namespace) EndTransaction(who Transactor, commit bool) error {
	outcome := aborted
	if commit {
		outcome = committed
	}
	return n.withTransactor(who, func(t *transactor) error {
		switch t.now.phase {
		case outcome:
			return nil
		case open:
			return n.end(t, &transaction{producer: t.now.producer, former: t.now.former, timeout: t.now.timeout, phase: outcome})
		}
		return ErrTransactionState
	})
}

// end stores the markers of t's open transaction along with next, and its offsets if next says that it committed.
func (n *Namespace) end(t *transactor, next *transaction) error {
	tx, commit := t.now, next.phase == committed
	var offsets []store.Entry
	for at, o := range tx.offsets {
		if commit {
			offsets = append(offsets, n.offsetRecord(at.group, at.partition, o.offset, o.Remark))
		}
	}
	err := n.advance(t, next, n.markers(tx, commit, offsets))
	if errors.Is(err, log.ErrNoTopic) { // one was deleted just now, and the lock waits until that shows
		n.declaring.Lock()
		err = n.advance(t, next, n.markers(tx, commit, offsets))
		n.declaring.Unlock()
	}
	if err != nil {
		return err
	}
	n.groups.Lock()
	defer n.groups.Unlock()
	n.groups.hold(tx, -1)
	for at, o := range tx.offsets {
		if commit && at.partition.exists() {
			n.groups.keep(at.group).set(at.partition, o.offset, o.Remark)
		}
	}
	return nil
}

func (n *Namespace) markers(tx *transaction, commit bool, with []store.Entry) store.Job {
	var partitions []log.Position
	for p := range tx.partitions {
		if p.exists() {
			partitions = append(partitions, p.at(0))
		}
	}
	markers := log.Markers(partitions, tx.producer, commit, event.TimeOf(n.hub.now()))
	c := n.newCommit(log.Commit{Events: markers}, rider{weight: len(partitions) * store.EntryWeight})
	job := c.job(with)
	job.Grows = false // on a full disk too, readers must be let past
	job.Prepare = func(entries []store.Entry) ([]store.Entry, error) {
		if err := c.admit(); err != nil {
			return nil, err
		}
		for _, w := range c.written {
			p, e := w.partition, &w.partition.staged
			i := e.openBy(tx.producer.ID)
			if i < 0 {
				continue
			}
			if !commit {
				entries = append(entries, p.abortedRecord(e.open[i], e.next))
				e.abortedTo = e.next + 1
			}
			e.open = slices.Concat(e.open[:i], e.open[i+1:])
		}
		return c.stage(entries)
	}
	return job
}

func (p *partition) exists() bool {
	t, _ := p.topic.namespace.findTopic(p.topic.name)
	return t == p.topic
}
