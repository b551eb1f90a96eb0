package group

import (
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/hub/layout"
	"github.com/weir/weir/internal/store"
)

// OffsetID names a group's offset in one partition.
type OffsetID struct {
	Group     string
	Partition *hub.Partition
}

// Offset is a group's next offset to read, with its metadata. A negative one stands for none.
type Offset struct {
	Next int64
	OffsetMetadata
}

// AppendTo encodes the offset as it is stored.
func (o Offset) AppendTo(k layout.Key) layout.Key {
	return k.I64(o.Next).I64(int64(o.LeaderEpoch)).Name(o.Text)
}

// ReadOffset reads what [Offset.AppendTo] wrote.
func ReadOffset(f *layout.Fields) Offset {
	return Offset{Next: f.I64(), OffsetMetadata: OffsetMetadata{LeaderEpoch: int32(f.I64()), Text: f.Name()}}
}

// Pending is the offsets that an open transaction will move if it commits. While they are held,
// Kafka clients who ask for stable offsets are told to wait.
type Pending map[OffsetID]Offset

// Hold marks offsets as pending, until Release.
func (c *Coordinator) Hold(offsets Pending) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.count(offsets, 1)
}

// HoldFor is Hold, if the committer may commit for its group. One with no member and no generation is not checked.
// The check and the hold are one step, so that whoever gets the partitions next waits for the transaction.
func (c *Coordinator) HoldFor(by KafkaMember, offsets Pending) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	g, err := c.group(by.Group, true)
	if err != nil {
		return err
	}
	alone := by.ID == "" && by.Generation < 0 && len(g.members) == 0
	if !alone {
		if _, err := g.kafka.current(by); err != nil {
			return err
		}
	}
	c.count(offsets, 1)
	return nil
}

// Records gives what a transaction must store with its commit, for the offsets to take effect.
func (c *Coordinator) Records(offsets Pending) []store.Entry {
	var entries []store.Entry
	for id, o := range offsets {
		entries = append(entries, c.offsetRecord(id.Group, id.Partition, o.Next, o.OffsetMetadata))
	}
	return entries
}

// Release ends a hold. With committed, which says that the Records are durable, the groups get the offsets.
func (c *Coordinator) Release(offsets Pending, committed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.count(offsets, -1)
	for id, o := range offsets {
		if committed && id.Partition.Exists() {
			c.ensure(id.Group).set(id.Partition, o.Next, o.OffsetMetadata)
		}
	}
}

func (c *Coordinator) count(offsets Pending, change int) {
	for id := range offsets {
		c.pending[id] += change
		if c.pending[id] == 0 {
			delete(c.pending, id)
		}
	}
}
