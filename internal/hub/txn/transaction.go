package txn

import (
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/hub/group"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/store"
)

// Limits on one transaction, whose end must fit one commit.
const (
	MaxPartitions = 4096
	MaxOffsets    = 2048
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
	former   log.Producer // may still ask for this epoch: it caused the bump itself, or timed out
	timeout  time.Duration
	phase    phase
	since    event.Time

	partitions map[*hub.Partition]bool
	offsets    group.Pending

	earlier map[*hub.Partition]bool // the partitions of the last transaction, once it has ended
}

// written gives the partitions of the open transaction, or else of the last.
func (tx *transaction) written() map[*hub.Partition]bool {
	if tx.phase == open {
		return tx.partitions
	}
	return tx.earlier
}

// opened gives an open copy, to be added to.
func (tx *transaction) opened() *transaction {
	next := *tx
	next.phase, next.former = open, log.Producer{ID: log.NoProducer}
	next.partitions, next.offsets = map[*hub.Partition]bool{}, group.Pending{}
	maps.Copy(next.partitions, tx.partitions)
	maps.Copy(next.offsets, tx.offsets)
	return &next
}

// checkTransaction says why a batch does not fit its producer's transaction.
// It runs in the store's commit loop.
func (c *Coordinator) checkTransaction(b log.Produced, to hub.Placement) error {
	switch tx := c.transactions[b.Producer.ID]; {
	case !b.Transactional && to.InTransaction:
		return fmt.Errorf("%w: the batch is outside the transaction that its producer has open", ErrState)
	case !b.Transactional:
		return nil
	case tx == nil:
		return ErrUnknownID
	case tx.producer != b.Producer:
		return fmt.Errorf("%w: the transaction has timed out, or another producer has its id", log.ErrFenced)
	case !tx.partitions[to.Partition]:
		return fmt.Errorf("%w: the partition has not been added to one", ErrState)
	}
	return nil
}

// AddPartitions opens a transaction if none is, and lets it write to partitions.
func (c *Coordinator) AddPartitions(who Client, partitions []log.Position) error {
	return c.withID(who, func(t *transactionalID) error {
		next := t.current.opened()
		for _, at := range partitions {
			p, err := c.log.FindPartition(at.Topic, at.Partition)
			if err != nil {
				return err
			}
			next.partitions[p] = true
		}
		switch {
		case len(next.partitions) > MaxPartitions:
			return fmt.Errorf("%w: a transaction writes to %d partitions", hub.ErrLimit, MaxPartitions)
		case t.current.phase == open && len(next.partitions) == len(t.current.partitions):
			return nil
		}
		return c.save(t, next, store.Job{})
	})
}

// CommitOffsets stores offsets that a group gets if the open transaction commits.
func (c *Coordinator) CommitOffsets(who Client, by group.KafkaMember, offsets []group.KafkaOffset) error {
	return c.withID(who, func(t *transactionalID) error {
		if t.current.phase != open {
			return ErrState
		}
		found, err := c.groups.ResolveOffsets(offsets)
		if err != nil {
			return err
		}
		previous, next := t.current, t.current.opened()
		for p, o := range found {
			next.offsets[group.OffsetID{Group: by.Group, Partition: p}] = o
		}
		if len(next.offsets) > MaxOffsets {
			return fmt.Errorf("%w: a transaction holds %d offsets", hub.ErrLimit, MaxOffsets)
		}
		if err := c.groups.HoldFor(by, next.offsets); err != nil {
			return err
		}
		if err := c.save(t, next, store.Job{}); err != nil {
			c.groups.Release(next.offsets, false)
			return err
		}
		c.groups.Release(previous.offsets, false) // next holds them now
		return nil
	})
}

// End commits or aborts, and returns once that is durable and can be read. It may be repeated.
func (c *Coordinator) End(who Client, commit bool) error {
	outcome := aborted
	if commit {
		outcome = committed
	}
	return c.withID(who, func(t *transactionalID) error {
		switch t.current.phase {
		case outcome:
			return nil
		case open:
			return c.end(t, &transaction{
				producer: t.current.producer, former: t.current.former, timeout: t.current.timeout, phase: outcome,
			})
		}
		return ErrState
	})
}

// end stores the markers of t's open transaction along with next, and its offsets if next says that it committed.
func (c *Coordinator) end(t *transactionalID, next *transaction) error {
	tx, commit := t.current, next.phase == committed
	write := func() error {
		job := c.log.MarkersJob(tx.producer, maps.Keys(tx.partitions), commit)
		if commit {
			job.Entries = c.groups.Records(tx.offsets)
		}
		return c.save(t, next, job)
	}
	err := write()
	if errors.Is(err, log.ErrNoTopic) { // a topic was deleted just now: wait until that is visible, and leave it out
		err = c.log.WithTopicsFixed(write)
	}
	if err != nil {
		return err
	}
	c.groups.Release(tx.offsets, commit)
	return nil
}
