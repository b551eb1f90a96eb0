package hub

import (
	"github.com/weir/weir/internal/hub/layout"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/store"
)

// Partition is a handle on one partition. Its exported fields never change.
type Partition struct {
	Topic  *Topic
	Number int32

	staged  layout.Extent // belongs to the store's commit loop
	visible layout.Extent // under Namespace.mu
	cached  []*log.Batch  // under Namespace.mu: the newest batches, with none missing between them

	lost     layout.Losses // never changed once loaded
	purgedTo int64         // under Namespace.cleaning
}

// Keys builds the partition's keys.
func (p *Partition) Keys() layout.Partition {
	return layout.Partition{Namespace: p.Topic.namespace.id, Topic: p.Topic.ID, Number: p.Number}
}

func (t *Topic) loadPartitions() error {
	n := t.namespace
	err := n.hub.store.Records(n.id.Key(layout.KindPartition).U64(t.ID), func(suffix, value []byte) error {
		k := layout.Fields(suffix)
		p := t.Partitions[k.U16()]
		p.visible = layout.ParseExtent(value)
		p.staged = p.visible
		return nil
	})
	if err != nil {
		return err
	}
	return n.hub.store.Records(n.id.Key(layout.KindLoss).U64(t.ID), func(suffix, value []byte) error {
		number, loss := layout.ParseLoss(suffix, value)
		if p, err := t.Partition(number); err == nil {
			p.lost = append(p.lost, loss)
		}
		return nil
	})
}

// TopicIndex is a namespace's topics by id, at one moment.
type TopicIndex map[uint64]*Topic

// ReadPartition reads a topic's id and a partition's number. It gives nil for a partition that is gone.
func (topics TopicIndex) ReadPartition(f *layout.Fields) *Partition {
	t, number := topics[f.U64()], f.U16()
	if t == nil || int(number) >= len(t.Partitions) {
		return nil
	}
	return t.Partitions[number]
}

// partition finds a partition. The caller holds Namespace.mu.
func (n *Namespace) partition(topic string, number int32) (*Partition, error) {
	t, err := n.topic(topic)
	if err != nil {
		return nil, err
	}
	return t.Partition(number)
}

// Partition gives log.ErrNoPartition if there is none of that number.
func (t *Topic) Partition(number int32) (*Partition, error) {
	if number < 0 || int(number) >= len(t.Partitions) {
		return nil, noPartition(t.Name, int32(len(t.Partitions)), number)
	}
	return t.Partitions[number], nil
}

// FindPartition gives log.ErrNoTopic or log.ErrNoPartition if there is none.
func (n *Namespace) FindPartition(topic string, number int32) (*Partition, error) {
	n.mu.RLock()
	defer n.mu.RUnlock()
	return n.partition(topic, number)
}

func (p *Partition) hub() *Hub { return p.Topic.namespace.hub }

// Extent gives what readers may see now.
func (p *Partition) Extent() layout.Extent {
	p.Topic.namespace.mu.RLock()
	defer p.Topic.namespace.mu.RUnlock()
	return p.visible
}

// At gives the position of an offset in the partition.
func (p *Partition) At(offset int64) log.Position {
	return log.Position{Topic: p.Topic.Name, Partition: p.Number, Offset: offset}
}

// change queues a change to the extent, with entries to store along with it. It is ordered with the commits.
func (p *Partition) change(change func(*layout.Extent), entries ...store.Entry) (wait func() error) {
	var after layout.Extent
	return p.hub().store.Start(store.Job{
		Entries: entries,
		Weight:  store.EntryWeight,
		Prepare: func(entries []store.Entry) ([]store.Entry, error) {
			change(&p.staged)
			after = p.staged
			return append(entries, p.Keys().Record(p.staged)), nil
		},
		Done: p.Topic.namespace.whenDurable(func() { p.visible, p.cached = after, nil }),
	})
}

// Bounds implements log.Log.
func (n *Namespace) Bounds(topic string, partition int32) (first, next int64, err error) {
	n.mu.RLock()
	defer n.mu.RUnlock()
	p, err := n.partition(topic, partition)
	if err != nil {
		return 0, 0, err
	}
	return p.visible.First, p.visible.Next, nil
}

// Size is the bytes that a partition's events take as stored, or 0 if there is no such partition.
func (n *Namespace) Size(topic string, partition int32) int64 {
	p, err := n.FindPartition(topic, partition)
	if err != nil {
		return 0
	}
	return p.Extent().Size
}

// Exists reports whether the partition's topic is still there.
func (p *Partition) Exists() bool {
	t, _ := p.Topic.namespace.FindTopic(p.Topic.Name)
	return t == p.Topic
}
