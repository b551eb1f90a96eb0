package group

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/log"
)

// Kind says who reads for a group.
type Kind string

// The kinds of group. That of a pipeline is named "pipeline/NAME", and that of a sink "sink/NAME".
const (
	ConsumerGroup Kind = "consumer"
	PipelineGroup Kind = "pipeline"
	SinkGroup     Kind = "sink"
)

// Status is a group at one moment.
type Status struct {
	Name       string
	Kind       Kind
	Generation uint64
	Members    []MemberStatus
	Partitions []PartitionStatus // by topic and number
	Lag        int64
}

// MemberStatus is a member of a group.
type MemberStatus struct {
	ID, Client string
	Topics     []string
	Expires    time.Time
}

// PartitionStatus is where a group stands in one partition.
type PartitionStatus struct {
	log.Position        // the checkpoint
	Next         int64  // the partition's next offset
	Lag          int64  // offsets that are retained and not yet read
	Expired      int64  // offsets that retention removed before they were read
	Owner        string // a member's ID, or empty
}

// partRole tells the name of a pipeline's or a sink's checkpoint from any other.
func partRole(name string) (kind Kind, isPart bool) {
	role, _, found := strings.Cut(name, "/")
	kind = Kind(role)
	return kind, found && (kind == PipelineGroup || kind == SinkGroup)
}

// List lists the consumer groups, pipelines and sinks by name.
func (c *Coordinator) List() []Status {
	var all []Status
	for owner, checkpoint := range c.log.Checkpoints() {
		if kind, isPart := partRole(owner); isPart {
			all = append(all, c.partStatus(owner, kind, checkpoint))
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, g := range c.byName {
		g.expire(c.env.Now())
		all = append(all, g.status(c.env.Now()))
	}
	slices.SortFunc(all, func(a, b Status) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

// Status describes one group.
func (c *Coordinator) Status(name string) (Status, error) {
	if kind, isPart := partRole(name); isPart {
		checkpoint, found := c.log.Checkpoints()[name]
		if !found {
			return Status{}, fmt.Errorf("%w: %q", ErrNoGroup, name)
		}
		return c.partStatus(name, kind, checkpoint), nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	g, err := c.group(name, false)
	if err != nil {
		return Status{}, err
	}
	return g.status(c.env.Now()), nil
}

func (c *Coordinator) partStatus(name string, kind Kind, checkpoint log.Checkpoint) Status {
	s := Status{Name: name, Kind: kind}
	for _, at := range checkpoint.Positions {
		if p, err := c.log.FindPartition(at.Topic, at.Partition); err == nil && !hub.IsInternal(at.Topic) {
			s.add(p, at.Offset, nil)
		}
	}
	s.sort()
	return s
}

func (g *group) status(now time.Time) Status {
	s := Status{Name: g.name, Kind: ConsumerGroup, Generation: g.generation}
	for _, m := range g.members {
		status := MemberStatus{ID: m.id, Client: m.client, Expires: m.expires}
		for _, t := range m.topics {
			status.Topics = append(status.Topics, t.Name)
		}
		s.Members = append(s.Members, status)
	}
	for p, offset := range g.offsets {
		s.add(p, offset, g.owners[p].member)
	}
	g.kafka.describeIn(&s)
	g.describeReaders(&s, now)
	s.sort()
	return s
}

func (s *Status) add(p *hub.Partition, offset int64, owner *member) {
	e := p.Extent()
	row := PartitionStatus{Position: p.At(offset), Next: e.Next, Lag: e.Lag(offset), Expired: max(e.First-offset, 0)}
	if owner != nil {
		row.Owner = owner.id
	}
	s.Partitions = append(s.Partitions, row)
	s.Lag += row.Lag
}

func (s *Status) sort() {
	slices.SortFunc(s.Members, func(a, b MemberStatus) int { return cmp.Compare(a.ID, b.ID) })
	slices.SortFunc(s.Partitions, func(a, b PartitionStatus) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
}
