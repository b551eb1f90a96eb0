package group

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/log"
)

// Limits on consumer groups.
const (
	MaxGroups      = 10_000 // in one namespace
	MaxMembers     = 2048   // of one group
	MaxGroupTopics = 256    // that one member reads

	// Of all groups in a namespace together.
	MaxAllMembers = 100_000
	MaxAllOffsets = 500_000

	DefaultSession = 30 * time.Second
	MinSession     = 100 * time.Millisecond
	MaxSession     = time.Hour
)

// JoinRequest is what a new member of a consumer group says of itself.
type JoinRequest struct {
	Topics []string
	// Client describes the member in listings.
	Client string
	// Session is how long the member may go without a heartbeat. 0 is DefaultSession.
	Session time.Duration
	// Start is where the group begins in partitions for which it has no offset.
	Start hub.Start
}

// Assignment is what a member owns.
type Assignment struct {
	Member string
	// Generation grows whenever a partition of the group changes hands.
	Generation uint64
	Session    time.Duration
	// Partitions has the group's offset in each partition that the member owns.
	Partitions []log.Position
	// Awaited counts the partitions that are assigned to the member, and that another has yet to give up.
	Awaited int
}

// group is a consumer group. Its offsets are stored. Its members are not, and after a restart they join again.
//
// # Rebalance
//
// A partition has at most one owner, and changes hands in steps. First balance assigns it to a member. Then its
// owner gives it up, at its next heartbeat or by leaving or timing out. Only then does the assigned member's
// heartbeat take it. So two live members never both believe that they own it, and a member that commits its offsets
// before each heartbeat hands it over with nothing read twice.
//
// The offsets know nothing of this, so members under Kafka's protocol ([kafkaGroup]) use the same ones.
type group struct {
	name       string
	offsets    map[*hub.Partition]int64
	metadata   map[*hub.Partition]OffsetMetadata
	kafka      *kafkaGroup // nil until a Kafka client joins
	members    map[string]*member
	generation uint64
	assigned   map[*hub.Partition]*member
	owners     map[*hub.Partition]ownership
	readerSets map[*hub.Partition]*readerSet
}

type ownership struct {
	member *member
	since  uint64 // generation
}

type member struct {
	id, client string
	topics     []*hub.Topic
	session    time.Duration
	expires    time.Time
}

func newGroup(name string) *group {
	return &group{name: name, offsets: map[*hub.Partition]int64{}, metadata: map[*hub.Partition]OffsetMetadata{},
		members: map[string]*member{}, owners: map[*hub.Partition]ownership{}, readerSets: map[*hub.Partition]*readerSet{}}
}

// Join adds a member to a group, which it creates if need be. Partitions that
// others own come to the member over its next heartbeats.
func (c *Coordinator) Join(group string, r JoinRequest) (Assignment, error) {
	m := &member{id: rand.Text(), client: r.Client, session: cmp.Or(r.Session, DefaultSession)}
	switch {
	case m.session < MinSession || m.session > MaxSession:
		return Assignment{}, fmt.Errorf("%w: a session lasts from %v to %v, not %v",
			hub.ErrInvalid, MinSession, MaxSession, m.session)
	case len(r.Topics) == 0 || len(r.Topics) > MaxGroupTopics:
		return Assignment{}, fmt.Errorf("%w: a member reads 1 to %d topics", hub.ErrInvalid, MaxGroupTopics)
	case len(r.Client) > hub.MaxNameLength:
		return Assignment{}, hub.CheckName("client", r.Client)
	}
	var a Assignment
	err := c.change(func() (wait func() error, err error) {
		a, wait, err = c.join(group, m, r)
		return wait, err
	})
	return a, err
}

func (c *Coordinator) join(group string, m *member, r JoinRequest) (a Assignment, wait func() error, err error) {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(r.Topics))) {
		t, err := c.log.FindTopic(name)
		if err != nil {
			return a, nil, err
		}
		m.topics = append(m.topics, t)
	}
	g, err := c.group(group, true)
	if err != nil {
		return a, nil, err
	}
	if g.kafka.size() > 0 {
		return a, nil, fmt.Errorf(
			"%w: the group %q has Kafka clients as members, who share out its partitions themselves",
			hub.ErrConflict, group)
	}
	if len(g.members) >= MaxMembers {
		return a, nil, fmt.Errorf("%w: a group holds %d members", hub.ErrLimit, MaxMembers)
	}
	if err := c.reserveMember(); err != nil {
		return a, nil, err
	}
	// The start is stored, or a group that begins at the end would skip events at each handover until its first offset.
	starts := map[*hub.Partition]int64{}
	for _, t := range m.topics {
		for _, p := range t.Partitions {
			if _, known := g.offsets[p]; !known {
				if starts[p], err = r.Start.In(p); err != nil {
					return a, nil, err
				}
			}
		}
	}
	if wait, err = c.saveOffsets(g, starts); err != nil {
		return a, nil, err
	}
	g.members[m.id] = m
	g.balance()
	return g.heartbeat(m, c.env.Now()), wait, nil
}

// Heartbeat keeps a member in its group, and gives all that it owns from now
// on. What it owned before and is not in the answer has passed to another, so commit first.
func (c *Coordinator) Heartbeat(group, member string) (Assignment, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	g, m, err := c.member(group, member)
	if err != nil {
		return Assignment{}, err
	}
	return g.heartbeat(m, c.env.Now()), nil
}

// Leave takes a member out of its group, and frees its partitions at once.
func (c *Coordinator) Leave(group, member string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	g, m, err := c.member(group, member)
	if err != nil {
		return err
	}
	g.remove(m)
	g.balance()
	return nil
}

// heartbeat renews a session. The member gives up what is no longer assigned to it, and takes what is free.
func (g *group) heartbeat(m *member, now time.Time) Assignment {
	m.expires = now.Add(m.session)
	a := Assignment{Member: m.id, Session: m.session}
	next := g.generation + 1
	for _, t := range m.topics {
		for _, p := range t.Partitions {
			switch assigned, owner := g.assigned[p] == m, g.owners[p].member; {
			case assigned && owner == nil:
				g.owners[p] = ownership{member: m, since: next}
				g.generation = next
			case assigned && owner != m:
				a.Awaited++
			case !assigned && owner == m:
				delete(g.owners, p)
				g.generation = next
			}
			if g.owners[p].member == m {
				a.Partitions = append(a.Partitions, p.At(g.offsets[p]))
			}
		}
	}
	a.Generation = g.generation
	return a
}

func (g *group) size() int { return len(g.members) + g.kafka.size() }

func (g *group) expire(now time.Time) {
	g.kafka.expire(now)
	before := len(g.members)
	for _, m := range g.members {
		if !now.Before(m.expires) {
			g.remove(m)
		}
	}
	if len(g.members) < before {
		g.balance()
	}
}

func (g *group) remove(m *member) {
	delete(g.members, m.id)
	maps.DeleteFunc(g.owners, func(_ *hub.Partition, o ownership) bool { return o.member == m })
	g.generation++
}

// balance shares each topic's partitions evenly among the members who read it, and moves as few as it can.
func (g *group) balance() {
	readers := map[*hub.Topic][]*member{}
	for _, id := range slices.Sorted(maps.Keys(g.members)) {
		for _, t := range g.members[id].topics {
			readers[t] = append(readers[t], g.members[id])
		}
	}
	before := g.assigned
	g.assigned = map[*hub.Partition]*member{}
	load := map[*member]int{} // partitions of the topics so far
	byName := func(a, b *hub.Topic) int { return strings.Compare(a.Name, b.Name) }
	for _, t := range slices.SortedFunc(maps.Keys(readers), byName) {
		g.assignTopic(t, readers[t], before, load)
	}
}

// assignTopic shares out one topic, and adds each member's share to its load.
func (g *group) assignTopic(t *hub.Topic, members []*member, before map[*hub.Partition]*member, load map[*member]int) {
	had := map[*member]int{}
	for _, p := range t.Partitions {
		had[before[p]]++
	}
	// What does not divide evenly goes to those with the least of other topics, then to those who have it.
	slices.SortStableFunc(members, func(a, b *member) int { return cmp.Or(load[a]-load[b], had[b]-had[a]) })
	share := map[*member]int{} // partitions still to be given
	for i, m := range members {
		share[m] = (len(t.Partitions) + len(members) - 1 - i) / len(members)
		load[m] += share[m]
	}
	var unassigned []*hub.Partition
	for _, p := range t.Partitions {
		if m := before[p]; share[m] > 0 {
			g.assigned[p] = m
			share[m]--
		} else {
			unassigned = append(unassigned, p)
		}
	}
	for _, m := range members {
		for _, p := range unassigned[:share[m]] {
			g.assigned[p] = m
		}
		unassigned = unassigned[share[m]:]
	}
}
