package hub

import (
	"errors"
	"fmt"
	"maps"

	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/store"
)

// MaxRemark bounds the text that goes with a checkpoint, in bytes.
const MaxRemark = 4096

// Remark is what a Kafka client stores beside a checkpoint.
type Remark struct {
	LeaderEpoch int32
	Text        string
}

var noRemark = Remark{LeaderEpoch: -1}

type remarked struct {
	offset int64
	Remark
}

// KafkaOffset is a checkpoint as a Kafka client sees it.
type KafkaOffset struct {
	log.Position // the offset is -1 where there is none
	Remark
	// Pending means that an open transaction may be about to move it.
	Pending bool
}

func (k key) remark(r Remark) key { return k.i64(int64(r.LeaderEpoch)).name(r.Text) }
func (f *fields) remark() Remark  { return Remark{int32(f.i64()), f.name()} }

// offsetRecord takes a negative offset to remove the checkpoint.
func (n *Namespace) offsetRecord(group string, p *partition, offset int64, r Remark) store.Entry {
	var value key
	if offset >= 0 {
		value = value.i64(offset).remark(r)
	}
	return store.Bulk(n.offsetKey(group, p), value)
}

func (g *group) set(p *partition, offset int64, r Remark) {
	g.offsets[p], g.remarks[p] = offset, r
	if offset < 0 {
		delete(g.offsets, p)
		delete(g.remarks, p)
	}
}

// keep gives a group whose checkpoints are stored already, and so cannot be refused.
func (gs *groups) keep(name string) *group {
	if gs.byName[name] == nil {
		gs.byName[name] = newGroup(name)
	}
	return gs.byName[name]
}

func (n *Namespace) findOffsets(offsets []KafkaOffset) (map[*partition]remarked, error) {
	found := make(map[*partition]remarked, len(offsets))
	for _, o := range offsets {
		p, err := n.findPartition(o.Topic, o.Partition)
		if err != nil {
			return nil, err
		}
		if len(o.Text) > MaxRemark {
			return nil, fmt.Errorf("%w: the text with a checkpoint has up to %d bytes", ErrTooLarge, MaxRemark)
		}
		found[p] = remarked{o.Offset, o.Remark}
	}
	return found, nil
}

// CommitKafka stores a Kafka client's checkpoints, and returns once they are
// durable. A committer with no generation works alone, in a group with no members.
func (n *Namespace) CommitKafka(by KafkaMember, offsets []KafkaOffset) error {
	found, err := n.findOffsets(offsets)
	if err != nil {
		return err
	}
	return n.changeGroups(func() (wait func() error, err error) {
		g, err := n.group(by.Group, by.Generation < 0)
		if errors.Is(err, ErrNoGroup) {
			return nil, ErrNoMember
		} else if err != nil {
			return nil, err
		}
		if by.Generation >= 0 || g.size() > 0 {
			if err := g.kafka.admitCommit(by, n.hub.now()); err != nil {
				return nil, err
			}
		}
		if err := n.groups.roomForOffsets(g, maps.Keys(found)); err != nil {
			return nil, err
		}
		return n.setOffsets(g, found), nil
	})
}

func (n *Namespace) setOffsets(g *group, offsets map[*partition]remarked) (wait func() error) {
	var entries []store.Entry
	for p, o := range offsets {
		g.set(p, o.offset, o.Remark)
		entries = append(entries, n.offsetRecord(g.name, p, o.offset, o.Remark))
	}
	return n.hub.writeInSteps(entries)
}

func (g *group) admitTransaction(by KafkaMember) error {
	if by.ID == "" && by.Generation < 0 && len(g.members) == 0 {
		return nil
	}
	_, err := g.kafka.current(by)
	return err
}

// DeleteOffset removes one checkpoint. It gives ErrConflict while a member reads the topic.
func (n *Namespace) DeleteOffset(group, topic string, number int32) error {
	p, err := n.findPartition(topic, number)
	if err != nil {
		return err
	}
	return n.changeGroups(func() (wait func() error, err error) {
		g, err := n.group(group, false)
		if err != nil {
			return nil, err
		}
		if g.meantFor[p] != nil || g.kafka.reads(topic) {
			return nil, fmt.Errorf("%w: a member of the group %q reads the topic %q", ErrConflict, group, topic)
		}
		return n.setOffsets(g, map[*partition]remarked{p: {offset: -1}}), nil
	})
}

// KafkaOffsets gives the checkpoints of a group, pipeline or sink, in no order.
func (n *Namespace) KafkaOffsets(group string) (all []KafkaOffset) {
	if _, isPart := partRole(group); isPart {
		status, _ := n.Group(group)
		for _, p := range status.Partitions {
			all = append(all, KafkaOffset{Position: p.Position, Remark: noRemark})
		}
		return all
	}
	n.groups.Lock()
	defer n.groups.Unlock()
	var offsets map[*partition]int64
	if g := n.groups.byName[group]; g != nil {
		offsets = g.offsets
		for p, offset := range offsets {
			all = append(all, KafkaOffset{p.at(offset), g.remarks[p], n.groups.pending[pendingOffset{group, p}] > 0})
		}
	}
	for at := range n.groups.pending {
		if _, listed := offsets[at.partition]; at.group == group && !listed && at.partition.exists() {
			all = append(all, KafkaOffset{at.partition.at(-1), noRemark, true})
		}
	}
	return all
}
