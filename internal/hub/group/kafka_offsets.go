package group

import (
	"errors"
	"fmt"
	"maps"

	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/hub/layout"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/store"
)

// MaxOffsetMetadata bounds the text that goes with an offset, in bytes.
const MaxOffsetMetadata = 4096

// OffsetMetadata is what a Kafka client stores beside an offset.
type OffsetMetadata struct {
	LeaderEpoch int32
	Text        string
}

var noMetadata = OffsetMetadata{LeaderEpoch: -1}

// KafkaOffset is an offset as a Kafka client sees it.
type KafkaOffset struct {
	log.Position // the offset is -1 where there is none
	OffsetMetadata
	// Pending means that an open transaction may be about to move it.
	Pending bool
}

// offsetRecord takes a negative offset to remove the offset.
func (c *Coordinator) offsetRecord(group string, p *hub.Partition, offset int64, r OffsetMetadata) store.Entry {
	var value layout.Key
	if offset >= 0 {
		value = Offset{offset, r}.AppendTo(value)
	}
	return store.Bulk(c.offsetKey(group, p), value)
}

func (g *group) set(p *hub.Partition, offset int64, r OffsetMetadata) {
	g.offsets[p], g.metadata[p] = offset, r
	if offset < 0 {
		delete(g.offsets, p)
		delete(g.metadata, p)
	}
}

func (c *Coordinator) ResolveOffsets(offsets []KafkaOffset) (map[*hub.Partition]Offset, error) {
	found := make(map[*hub.Partition]Offset, len(offsets))
	for _, o := range offsets {
		p, err := c.log.FindPartition(o.Topic, o.Partition)
		if err != nil {
			return nil, err
		}
		if len(o.Text) > MaxOffsetMetadata {
			return nil, fmt.Errorf("%w: the text with a checkpoint has up to %d bytes",
				hub.ErrTooLarge, MaxOffsetMetadata)
		}
		found[p] = Offset{o.Offset, o.OffsetMetadata}
	}
	return found, nil
}

// CommitKafka stores a Kafka client's offsets, and returns once they are
// durable. A committer with no generation works alone, in a group with no members.
func (c *Coordinator) CommitKafka(by KafkaMember, offsets []KafkaOffset) error {
	found, err := c.ResolveOffsets(offsets)
	if err != nil {
		return err
	}
	return c.change(func() (wait func() error, err error) {
		g, err := c.group(by.Group, by.Generation < 0)
		if errors.Is(err, ErrNoGroup) {
			return nil, ErrNoMember
		} else if err != nil {
			return nil, err
		}
		if by.Generation >= 0 || g.size() > 0 {
			if err := g.kafka.admitCommit(by, c.env.Now()); err != nil {
				return nil, err
			}
		}
		if err := c.reserveOffsets(g, maps.Keys(found)); err != nil {
			return nil, err
		}
		return c.setOffsets(g, found), nil
	})
}

func (c *Coordinator) setOffsets(g *group, offsets map[*hub.Partition]Offset) (wait func() error) {
	var entries []store.Entry
	for p, o := range offsets {
		g.set(p, o.Next, o.OffsetMetadata)
		entries = append(entries, c.offsetRecord(g.name, p, o.Next, o.OffsetMetadata))
	}
	return c.env.WriteInSteps(entries)
}

// DeleteOffset removes one offset. It gives ErrConflict while a member reads the topic.
func (c *Coordinator) DeleteOffset(group, topic string, number int32) error {
	p, err := c.log.FindPartition(topic, number)
	if err != nil {
		return err
	}
	return c.change(func() (wait func() error, err error) {
		g, err := c.group(group, false)
		if err != nil {
			return nil, err
		}
		if g.assigned[p] != nil || g.kafka.reads(topic) {
			return nil, fmt.Errorf("%w: a member of the group %q reads the topic %q", hub.ErrConflict, group, topic)
		}
		return c.setOffsets(g, map[*hub.Partition]Offset{p: {Next: -1}}), nil
	})
}

// KafkaOffsets gives the offsets of a group, pipeline or sink, in no order.
func (c *Coordinator) KafkaOffsets(group string) (all []KafkaOffset) {
	if _, isPart := partRole(group); isPart {
		status, _ := c.Status(group)
		for _, p := range status.Partitions {
			all = append(all, KafkaOffset{Position: p.Position, OffsetMetadata: noMetadata})
		}
		return all
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	var offsets map[*hub.Partition]int64
	if g := c.byName[group]; g != nil {
		offsets = g.offsets
		for p, offset := range offsets {
			all = append(all, KafkaOffset{p.At(offset), g.metadata[p], c.pending[OffsetID{group, p}] > 0})
		}
	}
	for at := range c.pending {
		if _, listed := offsets[at.Partition]; at.Group == group && !listed && at.Partition.Exists() {
			all = append(all, KafkaOffset{at.Partition.At(-1), noMetadata, true})
		}
	}
	return all
}
