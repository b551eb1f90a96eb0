package kafkalog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
)

// Commit waits while a writer has this much queued, which also bounds a transaction of several commits.
const (
	maxQueuedBytes   = 8 << 20
	maxQueuedEvents  = 100_000
	maxQueuedCommits = 4096
)

// writer stores the commits of one lease, in order. Those that queue up during
// one transaction go together in the next.
type writer struct {
	log       *Log
	id        string
	lease     log.Lease
	producer  *producer // for the zero Lease, made when needed
	blobs     blobCache
	changelog *changelog // nil if its blobs are scratch

	mu            sync.Mutex
	changed       sync.Cond
	queue         []*pending
	bytes, events int
	refusal       error // for commits that come from now on
}

type pending struct {
	commit  log.Commit
	records []kgo.Record
	done    chan struct{}
	receipt log.Receipt
	err     error
}

func (p *pending) Wait() (log.Receipt, error) {
	<-p.done
	return p.receipt, p.err
}

func (p *pending) finish(err error) *pending {
	p.commit, p.records, p.err = log.Commit{}, nil, err
	close(p.done)
	return p
}

// Claim implements [log.Log].
func (l *Log) Claim(owner string) (log.Lease, error) {
	return l.claim(l.running, owner, func(*writer) error { return nil })
}

func (l *Log) claim(ctx context.Context, owner string, restore func(*writer) error) (log.Lease, error) {
	if owner == "" {
		return log.Lease{}, errors.New("a claim needs an owner")
	}
	w := &writer{id: l.names.own(owner), lease: log.Lease{Owner: owner, Epoch: l.Head()}, blobs: l.scratch}
	var err error
	if w.producer, err = l.newProducer(ctx, w.id); err != nil {
		return log.Lease{}, err
	}
	err = restore(w)
	if err == nil {
		err = l.Sync(ctx)
	}
	if err == nil && !l.startWriter(w) {
		err = errClosed
	}
	if err != nil {
		w.closeProducer()
		return log.Lease{}, err
	}
	return w.lease, nil
}

func (l *Log) startWriter(w *writer) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return false
	}
	if former := l.writers[w.lease.Owner]; former != nil {
		former.refuse(log.ErrFenced)
	}
	w.log, w.changed.L = l, &w.mu
	l.writers[w.lease.Owner] = w
	l.writing.Go(w.run)
	return true
}

// Release implements [log.Cluster]. Commits that are queued are still made.
func (l *Log) Release(lease log.Lease) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if w := l.writers[lease.Owner]; w != nil && w.lease == lease && lease != (log.Lease{}) {
		w.refuse(log.ErrFenced)
		delete(l.writers, lease.Owner)
	}
}

// Commit implements [log.Log].
func (l *Log) Commit(c log.Commit) log.Pending {
	p := &pending{commit: c, done: make(chan struct{})}
	l.mu.Lock()
	w := l.writers[c.Lease.Owner]
	l.mu.Unlock()
	switch {
	case w == nil || w.lease != c.Lease:
		return p.finish(log.ErrFenced)
	case !w.leased() && c.Checkpoint != nil:
		return p.finish(errors.New("a checkpoint needs a lease"))
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.refusal == nil && w.isFull() {
		w.changed.Wait()
	}
	if w.refusal != nil {
		return p.finish(w.refusal)
	}
	w.queue = append(w.queue, p)
	w.bytes += c.Events.Size()
	w.events += c.Events.Len()
	for _, blob := range c.Put {
		w.bytes += len(blob.Data)
	}
	w.changed.Broadcast()
	return p
}

func (w *writer) isFull() bool {
	return w.bytes >= maxQueuedBytes || w.events >= maxQueuedEvents || len(w.queue) >= maxQueuedCommits
}

func (w *writer) leased() bool { return w.lease != log.Lease{} }

// refuse ends the writer once its queue is empty.
func (w *writer) refuse(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.refusal = err
	w.changed.Broadcast()
}

// take waits for commits, and gives nil when no more will come.
func (w *writer) take() (group []*pending) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(w.queue) == 0 && w.refusal == nil {
		w.changed.Wait()
	}
	group, w.queue, w.bytes, w.events = w.queue, nil, 0, 0
	w.changed.Broadcast()
	return group
}

func (w *writer) closeProducer() {
	if w.producer != nil {
		w.producer.client.Close()
		w.producer = nil
	}
}

func (w *writer) run() {
	defer w.closeProducer()
	for group := w.take(); group != nil; group = w.take() {
		allStored := w.commit(group)
		if !allStored && w.leased() {
			w.refuse(log.ErrFenced)
			finishAll(w.take(), log.ErrFenced)
		}
	}
}

func finishAll(group []*pending, err error) {
	for _, p := range group {
		p.finish(err)
	}
}

// commit reports whether all were stored.
// A faulty commit fails alone or, under a lease, together with all that follow it.
func (w *writer) commit(group []*pending) bool {
	now, valid := time.Now(), make([]*pending, 0, len(group))
	for i, p := range group {
		var err error
		p.records, err = w.log.recordsOf(p.commit.Events, now)
		if err == nil {
			valid = append(valid, p)
			continue
		}
		p.finish(err)
		if w.leased() {
			finishAll(group[i+1:], log.ErrFenced)
			break
		}
	}
	err := w.store(valid)
	finishAll(valid, err)
	return err == nil && len(valid) == len(group)
}

func (w *writer) store(group []*pending) (err error) {
	var (
		records []*kgo.Record
		last    *log.Checkpoint
		note    *kgo.Record
		blobs   = blobChanges{}
	)
	for _, p := range group {
		records = slices.Grow(records, len(p.records))
		for i := range p.records {
			records = append(records, &p.records[i])
		}
		blobs.add(p.commit)
		if p.commit.Checkpoint != nil {
			last = p.commit.Checkpoint
		}
	}
	changes := w.changelog.records(blobs)
	records = append(records, changes...)
	if last != nil {
		if note, err = w.log.metadata.checkpoint(w.lease.Owner, last); err != nil {
			return err
		}
		records = append(records, note)
	}
	if err := w.transact(records); err != nil {
		return err
	}
	if note != nil {
		w.log.metadata.putOwn(note)
	}
	for _, p := range group {
		p.receipt = w.log.receipt(p)
	}
	if len(blobs) == 0 {
		return nil
	}
	if w.changelog == nil {
		err = w.blobs.store(log.Commit{}, blobs)
	} else {
		err = w.changelog.cache(blobs, changes[len(changes)-1].Offset+1)
	}
	if err != nil && len(records) > 0 {
		return fmt.Errorf("%w: the cache: %w", log.ErrUnknown, err)
	}
	return err
}

func (w *writer) transact(records []*kgo.Record) (err error) {
	if len(records) == 0 {
		return nil
	}
	fresh := w.producer == nil
	if fresh {
		if w.producer, err = w.log.newProducer(w.log.running, w.id); err != nil {
			return err
		}
	}
	err = w.producer.transact(w.log.running, records)
	if err == nil {
		w.log.poller.invalidate()
		return nil
	}
	w.closeProducer()
	switch {
	case errors.Is(err, log.ErrUnknown):
		return err
	case !w.leased() && !fresh && !errors.Is(err, log.ErrUnreachable):
		return w.transact(records) // the brokers forget an id that has been idle for days
	case !w.leased(), isPermanentRefusal(err):
		return err
	case isFencing(err):
		return log.ErrFenced
	}
	w.log.options.Logger.Warn("a commit to Kafka failed, and its work will be done again",
		"owner", w.lease.Owner, "cause", err)
	return notStored{err}
}

// notStored is ErrFenced with a cause other than a new owner.
type notStored struct{ cause error }

func (e notStored) Error() string   { return "the commit was not stored: " + e.cause.Error() }
func (e notStored) Unwrap() []error { return []error{log.ErrFenced, e.cause} }

func (l *Log) receipt(p *pending) log.Receipt {
	r, at := log.Receipt{Seq: l.Head(), Arrived: event.TimeOf(time.Now())}, 0
	started := map[log.Position]bool{}
	for _, b := range p.commit.Events.Batches() {
		if start := (log.Position{Topic: b.Topic, Partition: b.Partition}); !started[start] {
			started[start] = true
			start.Offset = p.records[at].Offset
			r.Starts = append(r.Starts, start)
		}
		at += b.Count
	}
	return r
}
