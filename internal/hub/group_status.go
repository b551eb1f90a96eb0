package hub

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/log"
)

// GroupKind says who reads for a group.
type GroupKind string

// The kinds of group. That of a pipeline is named "pipeline/NAME", and that of a sink "sink/NAME".
const (
	ConsumerGroup GroupKind = "consumer"
	PipelineGroup GroupKind = "pipeline"
	SinkGroup     GroupKind = "sink"
)

// GroupStatus is a group at one moment.
type GroupStatus struct {
	Name       string
	Kind       GroupKind
	Generation uint64
	Members    []MemberStatus
	Partitions []GroupPartition // by topic and number
	Lag        int64
}

// MemberStatus is a member of a group.
type MemberStatus struct {
	ID, Client string
	Topics     []string
	Expires    time.Time
}

// GroupPartition is where a group stands in one partition.
type GroupPartition struct {
	log.Position        // the checkpoint
	Next         int64  // the partition's next offset
	Lag          int64  // offsets that are retained and not yet read
	Expired      int64  // offsets that retention removed before they were read
	Owner        string // a member's ID, or empty
}

// partRole tells the name of a pipeline's or a sink's checkpoint from any other.
func partRole(name string) (kind GroupKind, isPart bool) {
	role, _, found := strings.Cut(name, "/")
	kind = GroupKind(role)
	return kind, found && (kind == PipelineGroup || kind == SinkGroup)
}

// Groups lists the consumer groups, pipelines and sinks by name.
func (n *Namespace) Groups() []GroupStatus {
	var all []GroupStatus
	for owner, c := range n.allCheckpoints() {
		if kind, isPart := partRole(owner); isPart {
			all = append(all, n.partStatus(owner, kind, c))
		}
	}
	n.groups.Lock()
	defer n.groups.Unlock()
	for _, g := range n.groups.byName {
		g.expire(n.hub.now())
		all = append(all, g.status())
	}
	slices.SortFunc(all, func(a, b GroupStatus) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

// Group describes one group.
func (n *Namespace) Group(name string) (GroupStatus, error) {
	if kind, isPart := partRole(name); isPart {
		c, found := n.allCheckpoints()[name]
		if !found {
			return GroupStatus{}, fmt.Errorf("%w: %q", ErrNoGroup, name)
		}
		return n.partStatus(name, kind, c), nil
	}
	n.groups.Lock()
	defer n.groups.Unlock()
	g, err := n.group(name, false)
	if err != nil {
		return GroupStatus{}, err
	}
	return g.status(), nil
}

func (n *Namespace) partStatus(name string, kind GroupKind, c log.Checkpoint) GroupStatus {
	s := GroupStatus{Name: name, Kind: kind}
	for _, at := range c.Positions {
		if p, err := n.findPartition(at.Topic, at.Partition); err == nil && !isInternal(at.Topic) {
			s.add(p, at.Offset, nil)
		}
	}
	s.sort()
	return s
}

func (g *group) status() GroupStatus {
	s := GroupStatus{Name: g.name, Kind: ConsumerGroup, Generation: g.generation}
	for _, m := range g.members {
		status := MemberStatus{ID: m.id, Client: m.client, Expires: m.expires}
		for _, t := range m.topics {
			status.Topics = append(status.Topics, t.name)
		}
		s.Members = append(s.Members, status)
	}
	for p, offset := range g.offsets {
		s.add(p, offset, g.owners[p].member)
	}
	g.kafka.describeIn(&s)
	g.describeReaders(&s)
	s.sort()
	return s
}

func (s *GroupStatus) add(p *partition, offset int64, owner *member) {
	e := p.visible()
	row := GroupPartition{Position: p.at(offset), Next: e.next, Lag: e.lag(offset), Expired: max(e.first-offset, 0)}
	if owner != nil {
		row.Owner = owner.id
	}
	s.Partitions = append(s.Partitions, row)
	s.Lag += row.Lag
}

func (s *GroupStatus) sort() {
	slices.SortFunc(s.Members, func(a, b MemberStatus) int { return cmp.Compare(a.ID, b.ID) })
	slices.SortFunc(s.Partitions, func(a, b GroupPartition) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
}

// lag counts the retained offsets from one on.
func (e extent) lag(offset int64) int64 { return max(e.next-max(offset, e.first), 0) }
