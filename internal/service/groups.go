package service

import (
	"context"
	"slices"
	"time"

	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/hub/group"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/service/api"
)

// maxClientLength bounds what a member says of itself, in bytes.
const maxClientLength = 255

// describeGroup reports only on one topic or, if topic is empty, on all.
func describeGroup(g group.Status, topic string) api.Group {
	group := api.Group{Name: g.Name, Kind: string(g.Kind), Members: []api.Member{}, Partitions: []api.GroupPartition{}}
	for _, m := range g.Members {
		if topic == "" || slices.Contains(m.Topics, topic) {
			group.Members = append(group.Members, api.Member{ID: m.ID, Client: m.Client, Expires: m.Expires.UTC()})
		}
	}
	for _, p := range g.Partitions {
		if topic == "" || p.Topic == topic {
			group.Lag += p.Lag
			group.Partitions = append(group.Partitions, api.GroupPartition{
				Topic: p.Topic, Partition: p.Partition,
				Checkpoint: p.Offset, Next: p.Next, Lag: p.Lag, Expired: p.Expired, Owner: p.Owner,
			})
		}
	}
	return group
}

func describeAssignment(a group.Assignment, topic string) api.Assignment {
	offsets := api.Cursor{}
	for _, position := range a.Partitions {
		if position.Topic == topic {
			offsets[position.Partition] = position.Offset
		}
	}
	return api.Assignment{
		Member: a.Member, Generation: a.Generation, Session: api.Duration(a.Session), Offsets: offsets,
		Awaited: a.Awaited,
	}
}

// Groups implements [api.Groups].
func (ns *Namespace) Groups(ctx context.Context) ([]api.Group, error) {
	groups := []api.Group{}
	if ns.options.OnKafka {
		return groups, nil
	}
	err := ns.withStore(ctx, func() error {
		for _, g := range ns.options.Local.Groups.List() {
			groups = append(groups, describeGroup(g, ""))
		}
		return nil
	})
	return groups, err
}

// Group implements [api.Groups].
func (ns *Namespace) Group(ctx context.Context, in api.Subscription) (group api.Group, err error) {
	err = ns.withGroup(ctx, in, func(topic string) error {
		g, _ := ns.options.Local.Groups.Status(in.Group)
		group = describeGroup(g, topic)
		if len(group.Partitions) == 0 {
			return api.Errorf(api.NotFound, "no group %q reads the topic %q", in.Group, topic)
		}
		return nil
	})
	return group, err
}

// Join implements [api.Groups].
func (ns *Namespace) Join(
	ctx context.Context, in api.Subscription, request api.Join,
) (assignment api.Assignment, err error) {
	err = ns.withGroup(ctx, in, func(topic string) error {
		start, err := parseStart(request.From)
		if err != nil {
			return err
		}
		if len(request.Client) > maxClientLength {
			return api.Errorf(api.Invalid, "client may have at most %d bytes", maxClientLength)
		}
		a, err := ns.options.Local.Groups.Join(in.Group, group.JoinRequest{
			Topics: []string{topic}, Client: request.Client, Session: time.Duration(request.Session), Start: start,
		})
		assignment = describeAssignment(a, topic)
		return err
	})
	return assignment, err
}

// Heartbeat implements [api.Groups].
func (ns *Namespace) Heartbeat(
	ctx context.Context, in api.Subscription, member string,
) (assignment api.Assignment, err error) {
	err = ns.withGroup(ctx, in, func(topic string) error {
		a, err := ns.options.Local.Groups.Heartbeat(in.Group, member)
		assignment = describeAssignment(a, topic)
		return err
	})
	return assignment, err
}

// Checkpoint implements [api.Groups].
func (ns *Namespace) Checkpoint(ctx context.Context, in api.Subscription, c api.Checkpoint) error {
	return ns.withGroup(ctx, in, func(topic string) error {
		if len(c.Offsets) == 0 {
			return api.Errorf(api.Invalid,
				`"offsets" must give the next offset to read in at least one partition, as in {"0": 15}`)
		}
		var positions []log.Position
		for partition, offset := range c.Offsets {
			positions = append(positions, log.Position{Topic: topic, Partition: partition, Offset: offset})
		}
		return ns.options.Local.Groups.CommitOffsets(in.Group, c.Member, c.Generation, positions)
	})
}

// Leave implements [api.Groups].
func (ns *Namespace) Leave(ctx context.Context, in api.Subscription, member string) error {
	return ns.withGroup(ctx, in, func(string) error { return ns.options.Local.Groups.Leave(in.Group, member) })
}

// ResetGroup implements [api.Groups].
func (ns *Namespace) ResetGroup(ctx context.Context, in api.Subscription, reset api.Reset) error {
	return ns.withGroup(ctx, in, func(topic string) error {
		if reset.To == "" {
			return api.Errorf(api.Invalid, `"to" is missing: give earliest, latest, an offset or a time`)
		}
		start, err := parseStart(reset.To)
		if err != nil {
			return err
		}
		return ns.options.Local.Groups.Reset(in.Group, topic, start, reset.Partitions...)
	})
}

// DeleteGroup implements [api.Groups].
func (ns *Namespace) DeleteGroup(ctx context.Context, name string) error {
	if ns.options.OnKafka {
		return errNoGroups()
	}
	return ns.withStore(ctx, func() error { return ns.options.Local.Groups.Delete(name) })
}

func parseStart(from string) (hub.Start, error) {
	start, cursor, err := parseFrom(from)
	if cursor != nil {
		err = api.Errorf(api.Invalid, "a group cannot start at %q: give earliest, latest, one offset or a time", from)
	}
	return start, err
}

func errNoGroups() error {
	return NeedsHub("a consumer group of the HTTP API", "Use a Kafka client's group, or read from offsets that you keep")
}

// withGroup is withTopic for a call about a consumer group, which only a hub keeps.
func (ns *Namespace) withGroup(ctx context.Context, in api.Subscription, call func(topic string) error) error {
	if ns.options.OnKafka {
		return errNoGroups()
	}
	return ns.withTopic(ctx, in.Topic, call)
}
