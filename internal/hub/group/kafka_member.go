package group

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/log"
)

// Limits on what Kafka clients tell a group.
const (
	MaxProtocols     = 32       // of one member
	MaxGroupMetadata = 32 << 20 // bytes, of all members together
)

// consumerProtocol is the protocol type of members who read topics.
// Others, such as Connect's workers, share out something else.
const consumerProtocol = "consumer"

// KafkaMember is who a Kafka client says that it is.
type KafkaMember struct {
	Group, ID  string
	Instance   string // set for a static member, who keeps its partitions over a restart
	Generation int32
}

// KafkaProtocol is one way of sharing out partitions, with what the leader needs to know of a member for it.
type KafkaProtocol struct {
	Name     string
	Metadata []byte
}

// KafkaJoin is a request to be in a group's next generation. The group keeps it.
type KafkaJoin struct {
	KafkaMember
	Client, Host       string
	Session, Rebalance time.Duration
	ProtocolType       string
	Protocols          []KafkaProtocol // in order of preference
	// TwoSteps gives a new member only its id at first, so that a lost answer leaves no orphan in the group.
	TwoSteps bool
}

// KafkaJoined is a member's place in a generation.
type KafkaJoined struct {
	ID, Leader, Protocol string
	Generation           int32
	Members              []KafkaMemberStatus // for the leader only
}

// KafkaSynced is what the leader has given a member.
type KafkaSynced struct {
	ProtocolType, Protocol string
	Assignment             []byte
}

// KafkaMemberStatus is a member as its leader and Kafka's tools see it.
type KafkaMemberStatus struct {
	ID, Instance, Client, Host string
	Metadata, Assignment       []byte
}

// KafkaGroupStatus is a group as Kafka's tools see it.
type KafkaGroupStatus struct {
	State                  KafkaState
	ProtocolType, Protocol string
	Members                []KafkaMemberStatus
}

func (r *KafkaJoin) supports(protocol string) bool {
	return slices.ContainsFunc(r.Protocols, func(p KafkaProtocol) bool { return p.Name == protocol })
}

func (r *KafkaJoin) size() int {
	bytes := len(r.Instance) + len(r.Client) + len(r.ProtocolType)
	for _, p := range r.Protocols {
		bytes += len(p.Name) + len(p.Metadata)
	}
	return bytes
}

// topics lists those that a consumer subscribes to.
func (r *KafkaJoin) topics() []string {
	var subscription kmsg.ConsumerMemberMetadata
	if r.ProtocolType != consumerProtocol || subscription.ReadFrom(r.Protocols[0].Metadata) != nil {
		return nil
	}
	return slices.Sorted(slices.Values(subscription.Topics))
}

// JoinKafka returns once the group has a generation with the member in it. With ErrNeedsID it gives that id.
func (c *Coordinator) JoinKafka(ctx context.Context, r KafkaJoin) (KafkaJoined, error) {
	switch {
	case r.Session < MinSession || r.Session > MaxSession:
		return KafkaJoined{}, fmt.Errorf("%w: a session lasts from %v to %v, not %v",
			hub.ErrTimeout, MinSession, MaxSession, r.Session)
	case len(r.Protocols) > MaxProtocols:
		return KafkaJoined{}, ErrProtocol
	}
	id, waiting, err := c.enterKafka(r)
	if err != nil {
		return KafkaJoined{ID: id}, err
	}
	return await(ctx, c, r.Group, waiting)
}

// enterKafka registers a request to join, and gives the channel on which its answer will come.
func (c *Coordinator) enterKafka(r KafkaJoin) (id string, waiting <-chan answer[KafkaJoined], err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	parent, err := c.group(r.Group, true)
	if err != nil {
		return r.ID, nil, err
	}
	if len(parent.members) > 0 {
		return r.ID, nil, ErrProtocol
	}
	if parent.kafka == nil {
		parent.kafka = newKafkaGroup()
	}
	g, now := parent.kafka, c.env.Now()
	known := g.instances[r.Instance]
	_, isPending := g.pendingIDs[r.ID]
	isNew := r.ID == "" || isPending && known == nil
	if !isNew {
		if known, err = g.find(r.KafkaMember); err != nil {
			return r.ID, nil, err
		}
	}
	if err := g.admit(r, known); err != nil {
		return r.ID, nil, err
	}
	if known == nil {
		if err := c.reserveMember(); err != nil {
			return r.ID, nil, err
		}
	}
	if r.ID == "" {
		r.ID = fmt.Sprintf("%.200s-%s", cmp.Or(r.Instance, r.Client), rand.Text())
		if r.TwoSteps && r.Instance == "" {
			if len(g.pendingIDs) >= MaxMembers {
				return "", nil, ErrGroupFull
			}
			g.pendingIDs[r.ID] = now.Add(r.Session)
			return r.ID, nil, ErrNeedsID
		}
	}
	return r.ID, g.join(r, known, now), nil
}

// await waits for an answer. Meanwhile it expires the group's sessions, since a timeout may be what ends the round.
func await[T any](ctx context.Context, c *Coordinator, group string, waiting <-chan answer[T]) (none T, err error) {
	ticker := time.NewTicker(5 * checkEvery)
	defer ticker.Stop()
	for {
		select {
		case a := <-waiting:
			return a.value, a.err
		case <-ctx.Done():
			return none, context.Cause(ctx)
		case <-ticker.C:
			if err := c.withKafka(group, func(*kafkaGroup) error { return nil }); err != nil && !errors.Is(err, ErrNoMember) {
				return none, err
			}
		}
	}
}

// withKafka runs do under c.mu, once the sessions that have run out are ended.
func (c *Coordinator) withKafka(group string, do func(*kafkaGroup) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	g, err := c.group(group, false)
	switch {
	case errors.Is(err, ErrNoGroup):
		return ErrNoMember
	case err != nil:
		return err
	case g.kafka == nil:
		return ErrNoMember
	}
	return do(g.kafka)
}

// SyncKafka returns once the leader, who alone brings assignments, has given
// the member its own. The protocol and its type in expected are checked if set.
func (c *Coordinator) SyncKafka(
	ctx context.Context, who KafkaMember, expected KafkaSynced, assignments map[string][]byte,
) (KafkaSynced, error) {
	var waiting <-chan answer[KafkaSynced]
	err := c.withKafka(who.Group, func(g *kafkaGroup) error {
		m, err := g.current(who)
		if err != nil {
			return err
		}
		otherType := expected.ProtocolType != "" && expected.ProtocolType != g.protocolType
		otherProtocol := expected.Protocol != "" && expected.Protocol != g.protocol
		if otherType || otherProtocol {
			return ErrProtocol
		}
		waiting = g.sync(m, assignments, c.env.Now())
		return nil
	})
	if err != nil {
		return KafkaSynced{}, err
	}
	return await(ctx, c, who.Group, waiting)
}

// HeartbeatKafka keeps a member in its group, and gives ErrRebalancing when it must join again.
func (c *Coordinator) HeartbeatKafka(who KafkaMember) error {
	return c.withKafka(who.Group, func(g *kafkaGroup) error {
		m, err := g.current(who)
		if err != nil {
			return err
		}
		m.expires = c.env.Now().Add(m.request.Session)
		if g.state == KafkaJoining {
			return ErrRebalancing
		}
		return nil
	})
}

// LeaveKafka takes a member out of its group. A static member may be named by its instance alone.
func (c *Coordinator) LeaveKafka(who KafkaMember) error {
	return c.withKafka(who.Group, func(g *kafkaGroup) error {
		if _, isPending := g.pendingIDs[who.ID]; isPending {
			delete(g.pendingIDs, who.ID)
			return nil
		}
		if m := g.instances[who.Instance]; m != nil && who.ID == "" {
			who.ID = m.request.ID
		}
		m, err := g.find(who)
		if err == nil {
			g.remove(m)
			g.rebalance(c.env.Now())
		}
		return err
	})
}

// KafkaStatus describes any group, also one whose members have come through another door.
func (c *Coordinator) KafkaStatus(name string) (KafkaGroupStatus, error) {
	status, err := c.Status(name)
	if err != nil {
		return KafkaGroupStatus{}, err
	}
	s := KafkaGroupStatus{State: KafkaEmpty}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch g := c.byName[name]; {
	case g != nil && len(g.members) > 0:
		s = KafkaGroupStatus{State: KafkaStable, ProtocolType: consumerProtocol}
		for _, m := range status.Members {
			s.Members = append(s.Members, KafkaMemberStatus{
				ID: m.ID, Client: m.Client, Assignment: assignmentOf(m.ID, status.Partitions),
			})
		}
	case g != nil && g.kafka != nil:
		s = KafkaGroupStatus{g.kafka.state, g.kafka.protocolType, g.kafka.protocol, g.kafka.describeMembers()}
	}
	return s, nil
}

func assignmentOf(member string, partitions []PartitionStatus) []byte {
	var a kmsg.ConsumerMemberAssignment
	for _, p := range partitions {
		if p.Owner != member {
			continue
		}
		if len(a.Topics) == 0 || a.Topics[len(a.Topics)-1].Topic != p.Topic {
			a.Topics = append(a.Topics, kmsg.ConsumerMemberAssignmentTopic{Topic: p.Topic})
		}
		last := &a.Topics[len(a.Topics)-1]
		last.Partitions = append(last.Partitions, p.Partition)
	}
	return a.AppendTo(nil)
}

func (g *kafkaGroup) describeMembers() (all []KafkaMemberStatus) {
	for _, m := range g.ranked() {
		s := KafkaMemberStatus{
			ID: m.request.ID, Instance: m.request.Instance, Client: m.request.Client, Host: m.request.Host,
			Assignment: m.assignment,
		}
		if i := slices.IndexFunc(m.request.Protocols, func(p KafkaProtocol) bool { return p.Name == g.protocol }); i >= 0 {
			s.Metadata = m.request.Protocols[i].Metadata
		}
		all = append(all, s)
	}
	return all
}

// describeIn adds the members, and the partitions that their leader has given them.
func (g *kafkaGroup) describeIn(s *Status) {
	if g.size() == 0 {
		return
	}
	s.Generation = uint64(g.generation)
	owners := map[log.Position]string{}
	for _, m := range g.members {
		s.Members = append(s.Members, MemberStatus{
			ID: m.request.ID, Client: m.request.Client, Topics: m.request.topics(), Expires: m.expires,
		})
		var a kmsg.ConsumerMemberAssignment
		if g.protocolType == consumerProtocol && a.ReadFrom(m.assignment) == nil {
			for _, t := range a.Topics {
				for _, number := range t.Partitions {
					owners[log.Position{Topic: t.Topic, Partition: number}] = m.request.ID
				}
			}
		}
	}
	for i, p := range s.Partitions {
		s.Partitions[i].Owner = owners[log.Position{Topic: p.Topic, Partition: p.Partition}]
	}
}

func (g *kafkaGroup) reads(topic string) bool {
	subscribes := func(m *kafkaMember) bool { return slices.Contains(m.request.topics(), topic) }
	return g != nil && slices.ContainsFunc(g.ranked(), subscribes)
}
