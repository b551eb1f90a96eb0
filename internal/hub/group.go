package hub

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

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
	// Start is where the group begins in partitions for which it has no checkpoint.
	Start Start
}

// Assignment is what a member owns.
type Assignment struct {
	Member string
	// Generation grows whenever a partition of the group changes hands.
	Generation uint64
	Session    time.Duration
	// Partitions has the group's checkpoint in each partition that the member owns.
	Partitions []log.Position
	// Awaited counts the partitions that are meant for the member, and that another has yet to give up.
	Awaited int
}

type groups struct {
	sync.Mutex
	byName  map[string]*group
	pending map[pendingOffset]int // how many open transactions would move each

	memberRoom, offsetRoom room
}

// group is a consumer group. Its offsets are stored. Its members are not, and
// after a restart they join again.
//
// A partition has at most one owner, and changes hands in two steps: balance
// decides whom it is meant for, its owner gives it up at its next heartbeat (or
// by leaving or timing out), and only then does the other's heartbeat take it.
// So two live members never both believe that they own it, and one who
// checkpoints before each heartbeat hands over with nothing read twice.
// The offsets know nothing of this, so a protocol in which the members assign
// partitions themselves can share them.
type group struct {
	name       string
	offsets    map[*partition]int64
	remarks    map[*partition]Remark
	kafka      *kafkaGroup // nil until a Kafka client joins
	members    map[string]*member
	generation uint64
	meantFor   map[*partition]*member
	owners     map[*partition]ownership
	readings   map[*partition]*reading
}

type ownership struct {
	member *member
	since  uint64 // generation
}

type member struct {
	id, client string
	topics     []*topic
	session    time.Duration
	expires    time.Time
}

func newGroup(name string) *group {
	return &group{name: name, offsets: map[*partition]int64{}, remarks: map[*partition]Remark{},
		members: map[string]*member{}, owners: map[*partition]ownership{}, readings: map[*partition]*reading{}}
}

func checkGroupName(name string) error {
	if _, isPart := partRole(name); isPart {
		return fmt.Errorf("%w: the group %q belongs to a part of the Weir file, and only that part can move it", ErrInvalid, name)
	}
	if !utf8.ValidString(name) { // listings and metrics could not tell two such apart
		return fmt.Errorf("%w: the name of the group %.40q is not UTF-8", ErrInvalid, name)
	}
	return checkName("group", name)
}

// group finds a group, and ends the sessions in it that have run out. The caller holds the groups' lock.
func (n *Namespace) group(name string, create bool) (*group, error) {
	if err := checkGroupName(name); err != nil {
		return nil, err
	}
	g := n.groups.byName[name]
	switch {
	case g != nil:
		g.expire(n.hub.now())
	case !create:
		return nil, fmt.Errorf("%w: %q", ErrNoGroup, name)
	case len(n.groups.byName) >= MaxGroups:
		return nil, fmt.Errorf("%w: a namespace holds %d groups", ErrLimit, MaxGroups)
	default:
		g = newGroup(name)
		n.groups.byName[name] = g
	}
	return g, nil
}

// member finds a member. The caller holds the groups' lock.
func (n *Namespace) member(group, id string) (*group, *member, error) {
	if g := n.groups.byName[group]; g != nil {
		if g.expire(n.hub.now()); g.members[id] != nil {
			return g, g.members[id], nil
		}
	}
	return nil, nil, fmt.Errorf("%w: %.40q has left the group %.255q or timed out; join again", ErrNoMember, id, group)
}

// Join adds a member to a group, which it creates if need be. Partitions that
// others own come to the member over its next heartbeats.
func (n *Namespace) Join(group string, r JoinRequest) (Assignment, error) {
	m := &member{id: rand.Text(), client: r.Client, session: cmp.Or(r.Session, DefaultSession)}
	switch {
	case m.session < MinSession || m.session > MaxSession:
		return Assignment{}, fmt.Errorf("%w: a session lasts from %v to %v, not %v", ErrInvalid, MinSession, MaxSession, m.session)
	case len(r.Topics) == 0 || len(r.Topics) > MaxGroupTopics:
		return Assignment{}, fmt.Errorf("%w: a member reads 1 to %d topics", ErrInvalid, MaxGroupTopics)
	case len(r.Client) > MaxNameLength:
		return Assignment{}, checkName("client", r.Client)
	}
	var a Assignment
	err := n.changeGroups(func() (wait func() error, err error) {
		a, wait, err = n.join(group, m, r)
		return wait, err
	})
	return a, err
}

func (n *Namespace) join(group string, m *member, r JoinRequest) (a Assignment, wait func() error, err error) {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(r.Topics))) {
		t, err := n.findTopic(name)
		if err != nil {
			return a, nil, err
		}
		m.topics = append(m.topics, t)
	}
	g, err := n.group(group, true)
	if err != nil {
		return a, nil, err
	}
	if g.kafka.size() > 0 {
		return a, nil, fmt.Errorf("%w: the group %q has Kafka clients as members, who share out its partitions themselves", ErrConflict, group)
	}
	if len(g.members) >= MaxMembers {
		return a, nil, fmt.Errorf("%w: a group holds %d members", ErrLimit, MaxMembers)
	}
	if err := n.groups.roomForMember(); err != nil {
		return a, nil, err
	}
	// The start is stored, or a group that begins at the end would skip events at each handover until its first checkpoint.
	starts := map[*partition]int64{}
	for _, t := range m.topics {
		for _, p := range t.partitions {
			if _, known := g.offsets[p]; !known {
				if starts[p], err = r.Start.in(p); err != nil {
					return a, nil, err
				}
			}
		}
	}
	if wait, err = n.saveOffsets(g, starts); err != nil {
		return a, nil, err
	}
	g.members[m.id] = m
	g.balance()
	return g.heartbeat(m, n.hub.now()), wait, nil
}

// Heartbeat keeps a member in its group, and gives all that it owns from now
// on. What it owned before and is not in the answer has passed to another, so checkpoint first.
func (n *Namespace) Heartbeat(group, member string) (Assignment, error) {
	n.groups.Lock()
	defer n.groups.Unlock()
	g, m, err := n.member(group, member)
	if err != nil {
		return Assignment{}, err
	}
	return g.heartbeat(m, n.hub.now()), nil
}

// Leave takes a member out of its group, and frees its partitions at once.
func (n *Namespace) Leave(group, member string) error {
	n.groups.Lock()
	defer n.groups.Unlock()
	g, m, err := n.member(group, member)
	if err != nil {
		return err
	}
	g.remove(m)
	g.balance()
	return nil
}

func (n *Namespace) sweepGroups() {
	n.groups.Lock()
	defer n.groups.Unlock()
	for name, g := range n.groups.byName {
		if g.expire(n.hub.now()); g.size()+len(g.offsets)+len(g.readings) == 0 && (g.kafka == nil || len(g.kafka.invited) == 0) {
			delete(n.groups.byName, name)
		}
	}
}

func (g *group) heartbeat(m *member, now time.Time) Assignment {
	m.expires = now.Add(m.session)
	a := Assignment{Member: m.id, Session: m.session}
	next := g.generation + 1
	for _, t := range m.topics {
		for _, p := range t.partitions {
			switch meant, owner := g.meantFor[p] == m, g.owners[p].member; {
			case meant && owner == nil:
				g.owners[p], g.generation = ownership{m, next}, next
			case meant && owner != m:
				a.Awaited++
			case !meant && owner == m:
				delete(g.owners, p)
				g.generation = next
			}
			if g.owners[p].member == m {
				a.Partitions = append(a.Partitions, p.at(g.offsets[p]))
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
	maps.DeleteFunc(g.owners, func(_ *partition, o ownership) bool { return o.member == m })
	g.generation++
}

// balance shares each topic's partitions evenly among those who read it, and moves as few as it can.
func (g *group) balance() {
	readers := map[*topic][]*member{}
	for _, id := range slices.Sorted(maps.Keys(g.members)) {
		for _, t := range g.members[id].topics {
			readers[t] = append(readers[t], g.members[id])
		}
	}
	before, load := g.meantFor, map[*member]int{}
	g.meantFor = map[*partition]*member{}
	for _, t := range slices.SortedFunc(maps.Keys(readers), func(a, b *topic) int { return strings.Compare(a.name, b.name) }) {
		members, had := readers[t], map[*member]int{}
		for _, p := range t.partitions {
			had[before[p]]++
		}
		// What does not divide evenly goes to those with the least of other topics, then to those who have it.
		slices.SortStableFunc(members, func(a, b *member) int { return cmp.Or(load[a]-load[b], had[b]-had[a]) })
		room := map[*member]int{}
		for i, m := range members {
			room[m] = (len(t.partitions) + len(members) - 1 - i) / len(members)
			load[m] += room[m]
		}
		var loose []*partition
		for _, p := range t.partitions {
			if m := before[p]; room[m] > 0 {
				g.meantFor[p] = m
				room[m]--
			} else {
				loose = append(loose, p)
			}
		}
		for _, m := range members {
			for _, p := range loose[:room[m]] {
				g.meantFor[p] = m
			}
			loose = loose[room[m]:]
		}
	}
}
