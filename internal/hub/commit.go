package hub

import (
	"errors"
	"fmt"

	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/store"
)

// commit is a log.Commit on its way through the store.
type commit struct {
	log.Commit
	namespace *Namespace
	rider     rider

	refusal error
	targets []*target // one for each batch; those of one partition are the same
	written []*target // each once
	stamped []*log.Batch
	staged  bool
	receipt log.Receipt
	err     error
	done    chan struct{}
}

type target struct {
	partition *partition
	after     extent
}

// rider is what the hub itself stores along with a commit.
type rider struct {
	entries []store.Entry
	refusal func() error // asked in the store's loop, unless nil
	// stage adds entries that depend on where the events went, up to the given weight.
	stage  func([]store.Entry, log.Receipt) []store.Entry
	weight int
}

// Commit implements log.Log.
func (n *Namespace) Commit(c log.Commit) log.Pending { return n.commit(c, rider{}) }

// Room implements log.Limited.
func (n *Namespace) Room() error {
	if err := n.hub.Err(); errors.Is(err, ErrDiskFull) {
		return err
	}
	return nil
}

func (n *Namespace) commit(request log.Commit, r rider) *commit {
	c := n.newCommit(request, r)
	entries := r.entries
	if c.Checkpoint != nil {
		entries = append(entries, n.checkpointRecord(c.Lease.Owner, *c.Checkpoint))
	}
	for _, blob := range c.Put {
		entries = append(entries, store.Bulk(n.blobKey(blob.ID), blob.Data))
	}
	// Garbage need not go in the same transaction, and there may be more than one holds.
	drops := n.dropEntries(c.Drop)
	together := min(len(drops), dropsPerJob)
	n.hub.store.Submit(c.job(append(entries, drops[:together]...)))
	c.dropRest(drops[together:])
	return c
}

func (n *Namespace) newCommit(request log.Commit, r rider) *commit {
	c := &commit{Commit: request, namespace: n, rider: r, done: make(chan struct{})}
	c.refusal = c.aim()
	return c
}

func (c *commit) job(entries []store.Entry) store.Job {
	const others = 3 // the head, the clock and a stretch
	return store.Job{
		Entries: entries,
		Weight:  (len(c.targets)+len(c.written)+others)*store.EntryWeight + c.rider.weight,
		Bytes:   c.Events.Size(),
		Grows:   !c.HadRoom && (c.Events.Len() > 0 || len(c.Put) > 0),
		Prepare: c.stage,
		Done:    c.finish,
	}
}

// aim finds the partitions of the batches.
func (c *commit) aim() error {
	if c.Checkpoint != nil && c.Lease == (log.Lease{}) {
		return fmt.Errorf("%w: a checkpoint needs a lease", ErrInvalid)
	}
	n := c.namespace
	n.hub.mu.RLock()
	defer n.hub.mu.RUnlock()
	targets := map[*partition]*target{}
	for _, b := range c.Events.Batches() {
		p, err := n.partition(b.Topic, b.Partition)
		if err != nil {
			return err
		}
		if b.Size() > store.MaxValue-MaxNameLength {
			return fmt.Errorf("%w: topic %q cannot store an event of about %d MB", ErrTooLarge, b.Topic, b.Size()>>20)
		}
		if targets[p] == nil {
			targets[p] = &target{partition: p}
			c.written = append(c.written, targets[p])
		}
		c.targets = append(c.targets, targets[p])
	}
	return nil
}

// admit says why the commit cannot be staged, or is nil.
func (c *commit) admit() error {
	if !c.namespace.holds(c.Lease) {
		return log.ErrFenced
	}
	for _, w := range c.written {
		if t := w.partition.topic; t.deleted {
			return fmt.Errorf("%w: %q", log.ErrNoTopic, t.name)
		}
	}
	if c.refusal == nil && c.rider.refusal != nil {
		return c.rider.refusal()
	}
	return c.refusal
}

// stage runs in the store's loop, for which everyone waits. It only numbers and stamps.
func (c *commit) stage(entries []store.Entry) ([]store.Entry, error) {
	if err := c.admit(); err != nil {
		return nil, err
	}
	n := c.namespace
	c.staged = true
	c.receipt.Seq = n.staged.seq
	n.staged.steady, c.receipt.Arrived = n.clock.stamp()
	for _, w := range c.written {
		c.receipt.Starts = append(c.receipt.Starts, w.partition.at(w.partition.staged.next))
	}
	for i, sealed := range c.Events.Batches() {
		p := c.targets[i].partition
		b := sealed.Stamp(p.staged.next, c.receipt.Seq, c.receipt.Arrived)
		stored := b.Store()
		p.staged.next = b.LastOffset + 1
		p.staged.size += int64(len(stored))
		p.staged.stretch.add(b)
		c.stamped = append(c.stamped, b)
		entries = append(entries, store.SelfChecked(p.batchKey(b.LastOffset, n.staged.steady), stored))
	}
	entries = closeStretch(entries, c.written)
	for _, w := range c.written {
		w.after = w.partition.staged
		entries = append(entries, w.partition.record())
	}
	if c.rider.stage != nil {
		entries = c.rider.stage(entries, c.receipt)
	}
	if c.Events.Len() > 0 {
		n.staged.seq += uint64(c.Events.Len())
		entries = append(n.stageClock(entries), n.headRecord())
	}
	return entries, nil
}

func (c *commit) finish(err error) {
	n := c.namespace
	if err == nil {
		c.show()
		var last *topic
		for _, w := range c.written {
			if t := w.partition.topic; t != last {
				n.watchers.Notify(t.name)
				last = t
			}
		}
	} else {
		n.revoke(c.Lease)
		if c.staged && errors.Is(err, store.ErrFailed) {
			err = fmt.Errorf("%w: %w", log.ErrUnknown, err)
		}
		c.receipt, c.err = log.Receipt{}, err
	}
	// Whoever keeps the Pending should not keep the events too.
	c.Commit, c.stamped, c.rider = log.Commit{}, nil, rider{}
	close(c.done)
}

func (c *commit) show() {
	n, h := c.namespace, c.namespace.hub
	h.commits.Add(1)
	h.mu.Lock()
	defer h.mu.Unlock()
	for i, b := range c.stamped {
		h.fresh.add(c.targets[i].partition, b)
	}
	for _, w := range c.written {
		w.partition.extent = w.after
	}
	n.head = c.receipt.Seq + uint64(c.Events.Len())
	if c.Checkpoint != nil {
		n.showCheckpoint(c.Lease.Owner, *c.Checkpoint)
	}
	n.showBlobs(c.Put, c.Drop)
}

// Wait implements log.Pending.
func (c *commit) Wait() (log.Receipt, error) {
	<-c.done
	return c.receipt, c.err
}
