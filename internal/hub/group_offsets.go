package hub

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/store"
)

func (n *Namespace) offsetKey(group string, p *partition) key {
	return n.key(kindOffset).name(group).u64(p.topic.id).u16(p.number)
}

func (n *Namespace) loadGroups() error {
	topics := n.topicsByID()
	return n.hub.store.Records(n.key(kindOffset), func(suffix, value []byte) error {
		k, f := fields(suffix), fields(value)
		if name, p := k.name(), k.partition(topics); p != nil {
			n.groups.keep(name).set(p, f.i64(), f.remark())
		}
		return nil
	})
}

// saveOffsets is called with the groups' lock held, so that offsets reach the
// disk in the order in which they were accepted. The caller waits without it.
func (n *Namespace) saveOffsets(g *group, offsets map[*partition]int64) (wait func() error, err error) {
	if err := n.groups.roomForOffsets(g, maps.Keys(offsets)); err != nil {
		return nil, err
	}
	var entries []store.Entry
	for p, offset := range offsets {
		g.set(p, offset, noRemark)
		entries = append(entries, n.offsetRecord(g.name, p, offset, noRemark))
	}
	return n.hub.writeInSteps(entries), nil
}

// writeInSteps queues small entries that need not be stored together, however many they are.
func (h *Hub) writeInSteps(entries []store.Entry) (wait func() error) {
	const step = 4096
	var waits []func() error
	for some := range slices.Chunk(entries, step) {
		waits = append(waits, h.store.Start(store.Job{Entries: some}))
	}
	return waitForAll(waits)
}

func waitForAll(waits []func() error) func() error {
	return func() (err error) {
		for _, wait := range waits {
			err = cmp.Or(err, wait())
		}
		return err
	}
}

// changeGroups runs change under the groups' lock, and then waits for what it has queued.
func (n *Namespace) changeGroups(change func() (wait func() error, err error)) error {
	n.groups.Lock()
	wait, err := change()
	n.groups.Unlock()
	if err != nil {
		return err
	}
	return wait()
}

// CommitOffsets stores a group's checkpoints, each the next offset to read, and
// returns once they are durable. It refuses them all with log.ErrFenced unless
// the member has owned each partition ever since that generation. With no member
// it is for a reader who works alone, and the group must have none.
func (n *Namespace) CommitOffsets(groupName, memberID string, generation uint64, positions []log.Position) error {
	return n.changeGroups(func() (wait func() error, err error) {
		offsets := map[*partition]int64{}
		for _, at := range positions {
			p, err := n.findPartition(at.Topic, at.Partition)
			if err != nil {
				return nil, err
			}
			if next := p.visible().next; at.Offset < 0 || at.Offset > next {
				return nil, fmt.Errorf("%w: offset %d is outside partition %d of topic %q, whose next offset is %d",
					ErrInvalid, at.Offset, at.Partition, at.Topic, next)
			}
			offsets[p] = at.Offset
		}
		if memberID == "" {
			g, err := n.emptyGroup(groupName, true)
			if err != nil {
				return nil, err
			}
			return n.saveOffsets(g, offsets)
		}
		g, m, err := n.member(groupName, memberID)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", log.ErrFenced, err)
		}
		for p := range offsets {
			if o := g.owners[p]; o.member != m || generation < o.since {
				return nil, fmt.Errorf("%w: partition %d of topic %q is not this member's in generation %d", log.ErrFenced, p.number, p.topic.name, generation)
			}
		}
		return n.saveOffsets(g, offsets)
	})
}

// emptyGroup finds a group that has no members. The caller holds the groups' lock.
func (n *Namespace) emptyGroup(name string, create bool) (*group, error) {
	g, err := n.group(name, create)
	if err == nil && g.size() > 0 {
		return nil, fmt.Errorf("%w: the group %q has members (%d); stop them first", ErrConflict, name, g.size())
	}
	return g, err
}

// ResetGroup moves a group's checkpoints in the given partitions of a topic, or
// in all if none is given. With no topic it moves all that the group has. The
// group must have no members, and is created if a topic is named.
func (n *Namespace) ResetGroup(group, topic string, to Start, partitions ...int32) error {
	return n.changeGroups(func() (wait func() error, err error) {
		var chosen []*partition
		if topic != "" {
			if chosen, err = n.choosePartitions(topic, partitions); err != nil {
				return nil, err
			}
		} else if len(partitions) > 0 {
			return nil, fmt.Errorf("%w: a partition needs its topic", ErrInvalid)
		}
		g, err := n.emptyGroup(group, topic != "")
		if err != nil {
			return nil, err
		}
		if topic == "" {
			chosen = slices.Collect(maps.Keys(g.offsets))
		}
		offsets := map[*partition]int64{}
		for _, p := range chosen {
			offset, err := to.in(p)
			if err != nil {
				return nil, err
			}
			offsets[p] = max(offset, p.visible().first)
		}
		return n.saveOffsets(g, offsets)
	})
}

func (n *Namespace) choosePartitions(topic string, numbers []int32) ([]*partition, error) {
	t, err := n.findTopic(topic)
	if err != nil {
		return nil, err
	}
	if len(numbers) == 0 {
		return t.partitions, nil
	}
	chosen := make([]*partition, len(numbers))
	for i, number := range numbers {
		if chosen[i], err = t.partition(number); err != nil {
			return nil, err
		}
	}
	return chosen, nil
}

// DeleteGroup removes a group that has no members, with its checkpoints.
func (n *Namespace) DeleteGroup(name string) error {
	return n.changeGroups(func() (wait func() error, err error) {
		g, err := n.emptyGroup(name, false)
		if err != nil {
			return nil, err
		}
		if readers := g.readers(); readers > 0 {
			return nil, fmt.Errorf("%w: the group %q has readers (%d); stop them first", ErrConflict, name, readers)
		}
		delete(n.groups.byName, name)
		var entries []store.Entry
		for p := range g.offsets {
			entries = append(entries, n.offsetRecord(g.name, p, -1, noRemark))
		}
		return n.hub.writeInSteps(entries), nil
	})
}

// forgetGroupOffsets takes a deleted topic out of every group.
func (n *Namespace) forgetGroupOffsets(t *topic) error {
	return n.changeGroups(func() (wait func() error, err error) {
		var entries []store.Entry
		for _, g := range n.groups.byName {
			for _, p := range t.partitions {
				delete(g.readings, p)
				if _, has := g.offsets[p]; has {
					entries = append(entries, store.Delete(n.offsetKey(g.name, p)))
					delete(g.offsets, p)
					delete(g.remarks, p)
					delete(g.owners, p)
				}
			}
			for _, m := range g.members {
				m.topics = slices.DeleteFunc(m.topics, func(other *topic) bool { return other == t })
			}
		}
		return n.hub.writeInSteps(entries), nil
	})
}
