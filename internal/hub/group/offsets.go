package group

import (
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/hub/layout"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/store"
)

func (c *Coordinator) offsetKey(group string, p *hub.Partition) layout.Key {
	return c.env.Keys.Key(layout.KindOffset).Name(group).U64(p.Topic.ID).U16(p.Number)
}

// saveOffsets is called with c.mu held, so that offsets reach the
// disk in the order in which they were accepted. The caller waits without it.
func (c *Coordinator) saveOffsets(g *group, offsets map[*hub.Partition]int64) (wait func() error, err error) {
	if err := c.reserveOffsets(g, maps.Keys(offsets)); err != nil {
		return nil, err
	}
	var entries []store.Entry
	for p, offset := range offsets {
		g.set(p, offset, noMetadata)
		entries = append(entries, c.offsetRecord(g.name, p, offset, noMetadata))
	}
	return c.env.WriteInSteps(entries), nil
}

// CommitOffsets stores a group's offsets, each the next offset to read, and
// returns once they are durable. It refuses them all with log.ErrFenced unless
// the member has owned each partition ever since that generation. With no member
// it is for a reader who works alone, and the group must have none.
func (c *Coordinator) CommitOffsets(groupName, memberID string, generation uint64, positions []log.Position) error {
	return c.change(func() (wait func() error, err error) {
		offsets := map[*hub.Partition]int64{}
		for _, at := range positions {
			p, err := c.log.FindPartition(at.Topic, at.Partition)
			if err != nil {
				return nil, err
			}
			if next := p.Extent().Next; at.Offset < 0 || at.Offset > next {
				return nil, fmt.Errorf("%w: offset %d is outside partition %d of topic %q, whose next offset is %d",
					hub.ErrInvalid, at.Offset, at.Partition, at.Topic, next)
			}
			offsets[p] = at.Offset
		}
		if memberID == "" {
			g, err := c.emptyGroup(groupName, true)
			if err != nil {
				return nil, err
			}
			return c.saveOffsets(g, offsets)
		}
		g, m, err := c.member(groupName, memberID)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", log.ErrFenced, err)
		}
		for p := range offsets {
			if o := g.owners[p]; o.member != m || generation < o.since {
				return nil, fmt.Errorf("%w: partition %d of topic %q is not this member's in generation %d",
					log.ErrFenced, p.Number, p.Topic.Name, generation)
			}
		}
		return c.saveOffsets(g, offsets)
	})
}

// emptyGroup finds a group that has no members. The caller holds c.mu.
func (c *Coordinator) emptyGroup(name string, create bool) (*group, error) {
	g, err := c.group(name, create)
	if err == nil && g.size() > 0 {
		return nil, fmt.Errorf("%w: the group %q has members (%d); stop them first", hub.ErrConflict, name, g.size())
	}
	return g, err
}

// Reset moves a group's offsets in the given partitions of a topic, or
// in all if none is given. With no topic it moves all that the group has. The
// group must have no members, and is created if a topic is named.
func (c *Coordinator) Reset(group, topic string, to hub.Start, partitions ...int32) error {
	return c.change(func() (wait func() error, err error) {
		var chosen []*hub.Partition
		if topic != "" {
			if chosen, err = c.choosePartitions(topic, partitions); err != nil {
				return nil, err
			}
		} else if len(partitions) > 0 {
			return nil, fmt.Errorf("%w: a partition needs its topic", hub.ErrInvalid)
		}
		g, err := c.emptyGroup(group, topic != "")
		if err != nil {
			return nil, err
		}
		if topic == "" {
			chosen = slices.Collect(maps.Keys(g.offsets))
		}
		offsets := map[*hub.Partition]int64{}
		for _, p := range chosen {
			offset, err := to.In(p)
			if err != nil {
				return nil, err
			}
			offsets[p] = max(offset, p.Extent().First)
		}
		return c.saveOffsets(g, offsets)
	})
}

func (c *Coordinator) choosePartitions(topic string, numbers []int32) ([]*hub.Partition, error) {
	t, err := c.log.FindTopic(topic)
	if err != nil {
		return nil, err
	}
	if len(numbers) == 0 {
		return t.Partitions, nil
	}
	chosen := make([]*hub.Partition, len(numbers))
	for i, number := range numbers {
		if chosen[i], err = t.Partition(number); err != nil {
			return nil, err
		}
	}
	return chosen, nil
}

// Delete removes a group that has no members, with its offsets.
func (c *Coordinator) Delete(name string) error {
	return c.change(func() (wait func() error, err error) {
		g, err := c.emptyGroup(name, false)
		if err != nil {
			return nil, err
		}
		if readers := g.readers(); readers > 0 {
			return nil, fmt.Errorf("%w: the group %q has readers (%d); stop them first", hub.ErrConflict, name, readers)
		}
		delete(c.byName, name)
		var entries []store.Entry
		for p := range g.offsets {
			entries = append(entries, c.offsetRecord(g.name, p, -1, noMetadata))
		}
		return c.env.WriteInSteps(entries), nil
	})
}

// ForgetTopic takes a deleted topic out of every group.
func (c *Coordinator) ForgetTopic(t *hub.Topic) error {
	return c.change(func() (wait func() error, err error) {
		var entries []store.Entry
		for _, g := range c.byName {
			for _, p := range t.Partitions {
				delete(g.readerSets, p)
				if _, has := g.offsets[p]; has {
					entries = append(entries, store.Delete(c.offsetKey(g.name, p)))
					delete(g.offsets, p)
					delete(g.metadata, p)
					delete(g.owners, p)
				}
			}
			for _, m := range g.members {
				m.topics = slices.DeleteFunc(m.topics, func(other *hub.Topic) bool { return other == t })
			}
		}
		return c.env.WriteInSteps(entries), nil
	})
}
