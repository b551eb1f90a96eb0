package hub

import (
	"errors"
	"fmt"

	"github.com/weir/weir/internal/hub/layout"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/store"
)

// commit is one append on its way through the store.
//
// An append has four steps, and the last three run in the store's one commit loop, in the order of submission.
//
//  1. The caller has sealed the batches. findTargets looks up their partitions, and the job is queued.
//  2. stage either refuses the commit and changes nothing, or gives out offsets, Seqs and the arrival time from
//     the staged counters. Nothing is undone after that: if the write fails, the store takes no more.
//  3. The store writes and syncs the batches, the partitions' extents and all else in one transaction.
//  4. finish makes the commit visible, wakes the readers, and only then answers the caller.
//
// So offsets and Seqs have the same order, and what a caller is told is both durable and readable.
type commit struct {
	request    log.Commit
	namespace  *Namespace
	attachment Attachment

	invalid error     // why the request is wrong in itself; stage reports it, in order with other commits
	targets []*target // one for each batch; batches of one partition share one
	written []*target // each target once
	stamped []*log.Batch
	staged  bool
	receipt log.Receipt
	err     error
	done    chan struct{}
}

// target is a partition that a commit writes to, and its extent once the commit is durable.
type target struct {
	partition *Partition
	after     layout.Extent
}

// Attachment is records that are stored along with a commit, or not at all.
type Attachment struct {
	Entries []store.Entry
	// Check may refuse the commit. It runs in the store's commit loop, and may be nil.
	Check func() error

	// stage adds entries that depend on where the events went, up to the given weight.
	stage  func([]store.Entry, log.Receipt) []store.Entry
	weight int
}

// Commit implements log.Log.
func (n *Namespace) Commit(c log.Commit) log.Pending { return n.commit(c, Attachment{}) }

// CommitWith is Commit with records of an extension.
func (n *Namespace) CommitWith(c log.Commit, a Attachment) log.Pending { return n.commit(c, a) }

// Room implements log.Limited.
func (n *Namespace) Room() error {
	if err := n.hub.Err(); errors.Is(err, ErrDiskFull) {
		return err
	}
	return nil
}

func (n *Namespace) commit(request log.Commit, r Attachment) *commit {
	c := n.newCommit(request, r)
	entries := r.Entries
	if c.request.Checkpoint != nil {
		entries = append(entries, n.checkpointRecord(c.request.Lease.Owner, *c.request.Checkpoint))
	}
	for _, blob := range c.request.Put {
		entries = append(entries, store.Bulk(n.id.BlobKey(blob.ID), blob.Data))
	}
	// Dropped blobs need not go in the same transaction, and there may be too many for one.
	drops := n.dropEntries(c.request.Drop)
	together := min(len(drops), dropsPerJob)
	n.hub.store.Submit(c.job(append(entries, drops[:together]...)))
	c.dropRest(drops[together:])
	return c
}

func (n *Namespace) newCommit(request log.Commit, r Attachment) *commit {
	c := &commit{request: request, namespace: n, attachment: r, done: make(chan struct{})}
	c.invalid = c.findTargets()
	return c
}

func (c *commit) job(entries []store.Entry) store.Job {
	const others = 3 // the head, the clock and a stretch
	return store.Job{
		Entries: entries,
		Weight:  (len(c.targets)+len(c.written)+others)*store.EntryWeight + c.attachment.weight,
		Bytes:   c.request.Events.Size(),
		Grows:   !c.request.HadRoom && (c.request.Events.Len() > 0 || len(c.request.Put) > 0),
		Prepare: c.stage,
		Done:    c.finish,
	}
}

// findTargets finds the partitions of the batches.
func (c *commit) findTargets() error {
	if c.request.Checkpoint != nil && c.request.Lease == (log.Lease{}) {
		return fmt.Errorf("%w: a checkpoint needs a lease", ErrInvalid)
	}
	n := c.namespace
	n.mu.RLock()
	defer n.mu.RUnlock()
	targets := map[*Partition]*target{}
	for _, b := range c.request.Events.Batches() {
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
	if !c.namespace.isCurrent(c.request.Lease) {
		return log.ErrFenced
	}
	for _, w := range c.written {
		if t := w.partition.Topic; t.Deleted() {
			return fmt.Errorf("%w: %q", log.ErrNoTopic, t.Name)
		}
	}
	if c.invalid == nil && c.attachment.Check != nil {
		return c.attachment.Check()
	}
	return c.invalid
}

// stage runs in the store's commit loop, which every namespace waits for, so it only numbers and stamps.
func (c *commit) stage(entries []store.Entry) ([]store.Entry, error) {
	if err := c.admit(); err != nil {
		return nil, err
	}
	n := c.namespace
	c.staged = true
	c.receipt.Seq = n.staged.Seq
	n.staged.Steady, c.receipt.Arrived = n.clock.stamp()
	for _, w := range c.written {
		c.receipt.Starts = append(c.receipt.Starts, w.partition.At(w.partition.staged.Next))
	}
	for i, sealed := range c.request.Events.Batches() {
		p := c.targets[i].partition
		b := sealed.Stamp(p.staged.Next, c.receipt.Seq, c.receipt.Arrived)
		stored := b.Store()
		p.staged.Next = b.LastOffset + 1
		p.staged.Size += int64(len(stored))
		p.staged.Stretch.Add(b)
		c.stamped = append(c.stamped, b)
		entries = append(entries, store.SelfChecked(p.Keys().BatchKey(b.LastOffset, n.staged.Steady), stored))
	}
	entries = closeStretch(entries, c.written)
	for _, w := range c.written {
		w.after = w.partition.staged
		entries = append(entries, w.partition.Keys().Record(w.partition.staged))
	}
	if c.attachment.stage != nil {
		entries = c.attachment.stage(entries, c.receipt)
	}
	if c.request.Events.Len() > 0 {
		n.staged.Seq += uint64(c.request.Events.Len())
		entries = append(n.stageClock(entries), n.headRecord())
	}
	return entries, nil
}

func (c *commit) finish(err error) {
	n := c.namespace
	if err == nil {
		c.makeVisible()
		var last *Topic
		for _, w := range c.written {
			if t := w.partition.Topic; t != last {
				n.watchers.Notify(t.Name)
				last = t
			}
		}
	} else {
		n.revoke(c.request.Lease)
		if c.staged && errors.Is(err, store.ErrFailed) {
			err = fmt.Errorf("%w: %w", log.ErrUnknown, err)
		}
		c.receipt, c.err = log.Receipt{}, err
	}
	// Whoever keeps the Pending should not keep the events too.
	c.request = log.Commit{}
	c.stamped = nil
	c.attachment = Attachment{}
	close(c.done)
}

func (c *commit) makeVisible() {
	n, h := c.namespace, c.namespace.hub
	h.commits.Add(1)
	n.mu.Lock()
	for i, b := range c.stamped {
		h.cache.add(c.targets[i].partition, b)
	}
	for _, w := range c.written {
		w.partition.visible = w.after
	}
	n.head = c.receipt.Seq + uint64(c.request.Events.Len())
	if c.request.Checkpoint != nil {
		n.applyCheckpoint(c.request.Lease.Owner, *c.request.Checkpoint)
	}
	n.applyBlobs(c.request.Put, c.request.Drop)
	n.mu.Unlock()
	h.cache.shrink(maxCacheBytes)
}

// Wait implements log.Pending.
func (c *commit) Wait() (log.Receipt, error) {
	<-c.done
	return c.receipt, c.err
}
