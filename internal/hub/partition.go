package hub

import (
	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/store"
)

type partition struct {
	topic  *topic
	number int32

	staged extent
	extent              // under Hub.mu
	fresh  []*log.Batch // under Hub.mu: the newest batches, with none missing between them

	lost losses // never changed once loaded

	purgedTo int64 // belongs to the janitor
}

// extent is what a partition holds. It is stored, so that an empty partition keeps its offsets.
type extent struct {
	first, next int64
	size        int64 // of the batches, as stored

	// The last compaction: when it began, how far it got, and the size that it left.
	compactedAt   event.Time
	compactedTo   int64
	compactedSize int64

	stretch stretch
	// open is the transactions that have written here and not ended, oldest first. It is replaced, never changed.
	open []openTransaction
	// abortedTo is an offset from which no batch has been aborted.
	abortedTo int64
}

// hasGaps reports whether offsets may be missing for a good reason.
func (e extent) hasGaps() bool { return e.compactedAt != 0 }

func (p *partition) record() store.Entry {
	e := p.staged
	value := make(key, 0, 72).
		i64(e.first).i64(e.next).i64(e.size).i64(int64(e.compactedAt)).i64(e.compactedTo).i64(e.compactedSize).
		i64(e.stretch.size).i64(e.stretch.latest).i64(e.abortedTo)
	for _, o := range e.open {
		value = value.i64(o.producer).i64(o.offset).u64(o.seq)
	}
	return store.Bulk(p.key(kindPartition), value)
}

func parseExtent(f fields) extent {
	e := extent{f.i64(), f.i64(), f.i64(), event.Time(f.i64()), f.i64(), f.i64(), stretch{f.i64(), f.i64()}, nil, f.i64()}
	for len(f) > 0 {
		e.open = append(e.open, openTransaction{f.i64(), f.i64(), f.u64()})
	}
	return e
}

func (t *topic) loadPartitions() error {
	n := t.namespace
	err := n.hub.store.Records(n.key(kindPartition).u64(t.id), func(suffix, value []byte) error {
		k := fields(suffix)
		p := t.partitions[k.u16()]
		p.extent = parseExtent(value)
		p.staged = p.extent
		return nil
	})
	if err != nil {
		return err
	}
	return n.hub.store.Records(n.key(kindLoss).u64(t.id), t.addLoss)
}

// partition finds a partition. The caller holds Hub.mu.
func (n *Namespace) partition(topic string, number int32) (*partition, error) {
	t, err := n.topic(topic)
	if err != nil {
		return nil, err
	}
	return t.partition(number)
}

func (t *topic) partition(number int32) (*partition, error) {
	if number < 0 || int(number) >= len(t.partitions) {
		return nil, noPartition(t.name, int32(len(t.partitions)), number)
	}
	return t.partitions[number], nil
}

func (n *Namespace) findPartition(topic string, number int32) (*partition, error) {
	n.hub.mu.RLock()
	defer n.hub.mu.RUnlock()
	return n.partition(topic, number)
}

func (p *partition) hub() *Hub { return p.topic.namespace.hub }

// visible gives what readers may see now.
func (p *partition) visible() extent {
	p.hub().mu.RLock()
	defer p.hub().mu.RUnlock()
	return p.extent
}

func (p *partition) at(offset int64) log.Position {
	return log.Position{Topic: p.topic.name, Partition: p.number, Offset: offset}
}

// change stores entries along with a change to the extent, in turn with the
// commits, and gives a way to wait for it.
func (p *partition) change(change func(*extent), entries ...store.Entry) (wait func() error) {
	var after extent
	return p.hub().store.Start(store.Job{
		Entries: entries,
		Weight:  store.EntryWeight,
		Prepare: func(entries []store.Entry) ([]store.Entry, error) {
			change(&p.staged)
			after = p.staged
			return append(entries, p.record()), nil
		},
		Done: p.hub().show(func() { p.extent, p.fresh = after, nil }),
	})
}

// Bounds implements log.Log.
func (n *Namespace) Bounds(topic string, partition int32) (first, next int64, err error) {
	n.hub.mu.RLock()
	defer n.hub.mu.RUnlock()
	p, err := n.partition(topic, partition)
	if err != nil {
		return 0, 0, err
	}
	return p.first, p.next, nil
}

// Size is the bytes that a partition's events take as stored, or 0 if there is no such partition.
func (n *Namespace) Size(topic string, partition int32) int64 {
	p, err := n.findPartition(topic, partition)
	if err != nil {
		return 0
	}
	return p.visible().size
}
