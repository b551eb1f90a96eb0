package hub

import (
	"iter"
	"slices"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/hub/layout"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/store"
)

// This file is the log's side of Kafka's producers: their ids, their batches and their markers.
// Package txn decides which batches may be stored, and when a transaction ends.

// NewProducer gives an id that the namespace has never given before.
func (n *Namespace) NewProducer() (p log.Producer, err error) {
	stage := func(entries []store.Entry) ([]store.Entry, error) {
		p.ID = n.nextProducer
		n.nextProducer++
		return append(entries, store.Record(n.id.Key(layout.KindProducerID), layout.Key(nil).I64(n.nextProducer))), nil
	}
	err = n.hub.store.Do(store.Job{Weight: store.EntryWeight, Prepare: stage})
	return p, err
}

func (n *Namespace) loadNextProducer() error {
	return n.hub.store.Records(n.id.Key(layout.KindProducerID), func(_, value []byte) error {
		f := layout.Fields(value)
		n.nextProducer = f.I64()
		return nil
	})
}

// skipProducerIDs is for a namespace that has gone back to an earlier moment.
//
// Producers that got their ids since may still be running. A new one with the
// same id would have its batches taken for duplicates, so ids go on from the time
// in microseconds, which is beyond any that can have been given.
func (n *Namespace) skipProducerIDs() error {
	n.nextProducer = max(n.nextProducer, n.hub.now().UnixMicro())
	_, err := n.NewProducer()
	return err
}

// Placement is where a producer's batch is about to be stored.
type Placement struct {
	Partition *Partition
	Offset    int64
	// InTransaction says that the producer has a transaction open in the partition.
	InTransaction bool
}

// Admission is the answer for a batch that is not refused.
type Admission struct {
	// Duplicate says that the batch was stored before, at Offset, and is not to be stored again.
	Duplicate bool
	Offset    int64
	// Record is stored with a batch that is no duplicate.
	Record store.Entry
}

// AdmitFunc judges a batch that has a producer id. It runs in the store's commit loop, in the order of the log.
type AdmitFunc func(log.Produced, Placement) (Admission, error)

// AppendProduced queues producers' batches, each as a commit of its own. It returns at once unless too much is
// queued already. The receipt of a duplicate has only the offset that the batch got the first time.
func (n *Namespace) AppendProduced(batches []log.Produced, admit AdmitFunc) []log.Pending {
	pending := make([]log.Pending, len(batches))
	jobs := make([]store.Job, len(batches))
	for i, b := range batches {
		c := n.newCommit(log.Commit{Events: b.Events}, Attachment{})
		pending[i], jobs[i] = c, c.job(nil)
		if b.Producer.ID != log.NoProducer {
			p := &producedCommit{commit: c, batch: b, admit: admit}
			jobs[i].Prepare, jobs[i].Done = p.stage, p.finish
			jobs[i].Weight += store.EntryWeight
		}
	}
	n.hub.store.Submit(jobs...)
	return pending
}

// producedCommit is the commit of an idempotent producer's batch.
type producedCommit struct {
	commit    *commit
	batch     log.Produced
	admit     AdmitFunc
	duplicate bool
}

func (p *producedCommit) stage(entries []store.Entry) ([]store.Entry, error) {
	c, producer := p.commit, p.batch.Producer.ID
	if err := c.admit(); err != nil {
		return nil, err
	}
	to := c.written[0].partition
	staged := &to.staged
	isOpen := staged.OpenBy(producer) >= 0
	admission, err := p.admit(p.batch, Placement{Partition: to, Offset: staged.Next, InTransaction: isOpen})
	if err != nil {
		return nil, err
	}
	if admission.Duplicate {
		// The job goes on with no entries, as the answer must wait until the original is durable.
		p.duplicate = true
		c.receipt.Starts = []log.Position{to.At(admission.Offset)}
		return entries, nil
	}
	if p.batch.Transactional && !isOpen {
		opened := layout.OpenTransaction{Producer: producer, Offset: staged.Next, Seq: c.namespace.staged.Seq}
		staged.Open = append(slices.Clip(staged.Open), opened)
	}
	return c.stage(append(entries, admission.Record))
}

func (p *producedCommit) finish(err error) {
	if p.duplicate && err == nil {
		close(p.commit.done)
	} else {
		p.commit.finish(err)
	}
}

// MarkersJob gives a job that ends a producer's transaction in those of the partitions that still exist.
// The caller adds its own entries and submits it. It fails with log.ErrNoTopic if a topic is deleted meanwhile.
func (n *Namespace) MarkersJob(producer log.Producer, partitions iter.Seq[*Partition], commit bool) store.Job {
	var positions []log.Position
	for p := range partitions {
		if p.Exists() {
			positions = append(positions, p.At(0))
		}
	}
	markers := log.Markers(positions, producer, commit, event.TimeOf(n.hub.now()))
	c := n.newCommit(log.Commit{Events: markers}, Attachment{weight: len(positions) * store.EntryWeight})
	job := c.job(nil)
	job.Grows = false // readers must be let past the transaction even when the disk is nearly full
	job.Prepare = func(entries []store.Entry) ([]store.Entry, error) {
		if err := c.admit(); err != nil {
			return nil, err
		}
		for _, w := range c.written {
			entries = w.partition.stageTransactionEnd(entries, producer.ID, commit)
		}
		return c.stage(entries)
	}
	return job
}

// stageTransactionEnd closes a producer's transaction, whose marker will get the next offset.
func (p *Partition) stageTransactionEnd(entries []store.Entry, producer int64, commit bool) []store.Entry {
	e := &p.staged
	i := e.OpenBy(producer)
	if i < 0 {
		return entries
	}
	if !commit {
		entries = append(entries, p.Keys().AbortedRecord(e.Open[i], e.Next))
		e.AbortedTo = e.Next + 1
	}
	e.Open = slices.Concat(e.Open[:i], e.Open[i+1:])
	return entries
}

var _ log.Transactional = (*Namespace)(nil)

// Holding implements [log.Transactional]. Readers go in arrival order, so it is the transaction that wrote first.
func (n *Namespace) Holding(positions []log.Position) *log.OpenTransaction {
	var first *layout.OpenTransaction
	var reader log.Position
	for _, at := range positions {
		p, err := n.FindPartition(at.Topic, at.Partition)
		if err != nil {
			continue
		}
		open := p.Extent().Open
		if len(open) > 0 && (first == nil || open[0].Seq < first.Seq) {
			first, reader = &open[0], at
		}
	}
	if first == nil || reader.Offset < first.Offset {
		return nil
	}
	tx := n.extension.OpenTransaction(first.Producer)
	if tx != nil {
		tx.Position = log.Position{Topic: reader.Topic, Partition: reader.Partition, Offset: first.Offset}
	}
	return tx
}
