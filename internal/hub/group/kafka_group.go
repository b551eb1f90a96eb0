package group

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"
)

// Why a Kafka group's member is refused, beside ErrNoMember.
var (
	// ErrRebalancing means that the member must join again.
	ErrRebalancing = errors.New("the group is rebalancing")
	// ErrGeneration means that the group has moved on without the member.
	ErrGeneration = errors.New("the generation is not the group's")
	// ErrProtocol means that the member has no protocol in common with the group.
	ErrProtocol = errors.New("the protocols do not fit the group's")
	// ErrReplaced means that another member has joined with the same instance id.
	ErrReplaced = errors.New("another member has this instance id")
	// ErrNeedsID means that the member must join again with the id that it has just been given.
	ErrNeedsID = errors.New("a member id is needed")
	// ErrGroupFull means that the group has as many members, or bytes of theirs, as it may.
	ErrGroupFull = errors.New("the group is full")
)

// KafkaState is how far a group's members have come in agreeing.
type KafkaState string

// The states, with Kafka's names.
const (
	KafkaEmpty   KafkaState = "Empty"
	KafkaJoining KafkaState = "PreparingRebalance"
	KafkaSyncing KafkaState = "CompletingRebalance"
	KafkaStable  KafkaState = "Stable"
)

// checkEvery keeps the requests of a large group from each looking at every member.
const checkEvery = 20 * time.Millisecond

// kafkaGroup is the members of a group under Kafka's classic protocol, in which they assign the partitions
// themselves. Nil is a group that has no such members.
//
// # Rebalance
//
// A rebalance has two rounds. Joining ends when every member has asked to join, or at the deadline without those
// who have not. Each member is then told the new generation. Syncing ends when the leader has sent everyone's
// assignment. A member that is waiting in either round cannot time out, as it cannot send heartbeats.
//
// Nothing here blocks or reads a clock. A waiting request is a channel with room for its one answer, and the time
// comes in as an argument.
type kafkaGroup struct {
	state                  KafkaState
	generation             int32
	protocolType, protocol string // such as "consumer" and "range"
	leader                 *kafkaMember
	members, instances     map[string]*kafkaMember
	pendingIDs             map[string]time.Time // ids that are yet to be used, and when they expire
	joins                  int                  // ever, to rank the members
	deadline, checked      time.Time
}

type kafkaMember struct {
	request    KafkaJoin
	rank       int
	expires    time.Time
	assignment []byte
	joining    chan answer[KafkaJoined]
	syncing    chan answer[KafkaSynced]
}

type answer[T any] struct {
	value T
	err   error
}

// reply answers the request that waits, if one does.
func reply[T any](waiting *chan answer[T], value T, err error) {
	if *waiting != nil {
		*waiting <- answer[T]{value, err}
		*waiting = nil
	}
}

func newKafkaGroup() *kafkaGroup {
	return &kafkaGroup{
		state: KafkaEmpty, pendingIDs: map[string]time.Time{},
		members: map[string]*kafkaMember{}, instances: map[string]*kafkaMember{},
	}
}

func (g *kafkaGroup) size() int {
	if g == nil {
		return 0
	}
	return len(g.members)
}

func (g *kafkaGroup) ranked() []*kafkaMember {
	return slices.SortedFunc(maps.Values(g.members), func(a, b *kafkaMember) int { return cmp.Compare(a.rank, b.rank) })
}

func (g *kafkaGroup) find(who KafkaMember) (*kafkaMember, error) {
	if g == nil {
		return nil, ErrNoMember
	}
	if m := g.instances[who.Instance]; m != nil && m.request.ID != who.ID {
		return nil, ErrReplaced
	}
	if m := g.members[who.ID]; m != nil && (who.Instance == "" || who.Instance == m.request.Instance) {
		return m, nil
	}
	return nil, ErrNoMember
}

// current finds a member that is in the present generation.
func (g *kafkaGroup) current(who KafkaMember) (*kafkaMember, error) {
	m, err := g.find(who)
	if err == nil && who.Generation != g.generation {
		return nil, ErrGeneration
	}
	return m, err
}

func (g *kafkaGroup) admitCommit(who KafkaMember, now time.Time) error {
	m, err := g.current(who)
	if err != nil {
		return err
	}
	if g.state == KafkaSyncing {
		return ErrRebalancing
	}
	m.expires = now.Add(m.request.Session)
	return nil
}

// admit checks a request against the other members. M is the member that it comes from, or nil for a new one.
func (g *kafkaGroup) admit(r KafkaJoin, m *kafkaMember) error {
	common, size := slices.Clone(r.Protocols), r.size()
	for _, other := range g.members {
		if other == m {
			continue
		}
		size += other.request.size()
		common = slices.DeleteFunc(common, func(p KafkaProtocol) bool {
			return other.request.ProtocolType != r.ProtocolType || !other.request.supports(p.Name)
		})
	}
	tooMany := m == nil && len(g.members) >= MaxMembers
	switch {
	case r.ProtocolType == "" || len(common) == 0:
		return ErrProtocol
	case size > MaxGroupMetadata || tooMany:
		return ErrGroupFull
	}
	return nil
}

// join takes in a request that has a member id by now. Known is the member that it comes from, or nil for a new one.
func (g *kafkaGroup) join(r KafkaJoin, known *kafkaMember, now time.Time) <-chan answer[KafkaJoined] {
	m := known
	if m == nil {
		m = &kafkaMember{rank: g.joins}
		g.joins++
	}
	restarted := known != nil && m.request.ID != r.ID // a static member, under a new id
	repeated := known != nil && !restarted && m.sameProtocols(r)
	sameTopics := restarted && slices.Equal(m.request.topics(), r.topics())
	if restarted {
		m.failWaiting(ErrReplaced)
	} else {
		m.failWaiting(ErrRebalancing)
	}
	oldLeaderID := g.leaderID()
	delete(g.members, m.request.ID)
	delete(g.pendingIDs, r.ID)

	waiting := make(chan answer[KafkaJoined], 1)
	r.Instance = cmp.Or(r.Instance, m.request.Instance)
	m.request = r
	m.joining = waiting
	m.expires = now.Add(r.Session)
	g.members[r.ID] = m
	g.protocolType = r.ProtocolType
	if r.Instance != "" {
		g.instances[r.Instance] = m
	}

	isStableFollower := g.state == KafkaStable && m != g.leader
	switch {
	case sameTopics && g.state == KafkaStable && r.supports(g.protocol):
		// It keeps its assignment. It is told the leader's old id, so that it does not act as the leader.
		joined := KafkaJoined{ID: r.ID, Generation: g.generation, Protocol: g.protocol, Leader: oldLeaderID}
		reply(&m.joining, joined, nil)
	case repeated && (g.state == KafkaSyncing || isStableFollower):
		reply(&m.joining, g.joined(m), nil) // it has missed the answer
	default:
		g.rebalance(now)
	}
	return waiting
}

func (g *kafkaGroup) leaderID() string {
	if g.leader == nil {
		return ""
	}
	return g.leader.request.ID
}

func (m *kafkaMember) failWaiting(err error) {
	reply(&m.joining, KafkaJoined{}, err)
	reply(&m.syncing, KafkaSynced{}, err)
}

func (m *kafkaMember) sameProtocols(r KafkaJoin) bool {
	return slices.EqualFunc(m.request.Protocols, r.Protocols, func(a, b KafkaProtocol) bool {
		return a.Name == b.Name && bytes.Equal(a.Metadata, b.Metadata)
	})
}

// rebalance begins a round of joining unless one is under way, and ends the round once every member has joined.
func (g *kafkaGroup) rebalance(now time.Time) {
	if g.state != KafkaJoining {
		g.state, g.deadline = KafkaJoining, now.Add(g.rebalanceTimeout())
		for _, m := range g.members {
			if m.syncing != nil {
				m.expires = now.Add(m.request.Session)
				reply(&m.syncing, KafkaSynced{}, ErrRebalancing)
			}
		}
	}
	for _, m := range g.members {
		if m.joining == nil {
			return
		}
	}
	if len(g.pendingIDs) == 0 || len(g.members) == 0 {
		g.endJoining(now)
	}
}

func (g *kafkaGroup) rebalanceTimeout() (longest time.Duration) {
	for _, m := range g.members {
		longest = max(longest, m.request.Rebalance)
	}
	return longest
}

func (g *kafkaGroup) endJoining(now time.Time) {
	g.generation++
	if len(g.members) == 0 {
		g.state, g.protocol = KafkaEmpty, ""
		return
	}
	members := g.ranked()
	g.state, g.deadline = KafkaSyncing, now.Add(g.rebalanceTimeout())
	g.leader = cmp.Or(g.leader, members[0])
	g.protocol = elect(members)
	for _, m := range members {
		m.assignment, m.expires = nil, now.Add(m.request.Session)
		reply(&m.joining, g.joined(m), nil)
	}
}

// elect gives the protocol that most members prefer, of those that all support.
func elect(members []*kafkaMember) (elected string) {
	votes := map[string]int{}
	for _, p := range members[0].request.Protocols {
		if !slices.ContainsFunc(members, func(m *kafkaMember) bool { return !m.request.supports(p.Name) }) {
			votes[p.Name] = 0
		}
	}
	most := 0
	for _, m := range members {
		for _, p := range m.request.Protocols {
			if _, common := votes[p.Name]; common {
				votes[p.Name]++
				if votes[p.Name] > most {
					elected, most = p.Name, votes[p.Name]
				}
				break
			}
		}
	}
	return elected
}

func (g *kafkaGroup) joined(m *kafkaMember) KafkaJoined {
	j := KafkaJoined{ID: m.request.ID, Generation: g.generation, Protocol: g.protocol, Leader: g.leader.request.ID}
	if m == g.leader {
		j.Members = g.describeMembers()
	}
	return j
}

func (g *kafkaGroup) sync(m *kafkaMember, assignments map[string][]byte, now time.Time) <-chan answer[KafkaSynced] {
	waiting := make(chan answer[KafkaSynced], 1)
	reply(&m.syncing, KafkaSynced{}, ErrRebalancing)
	m.syncing, m.expires = waiting, now.Add(m.request.Session)
	switch {
	case g.state == KafkaJoining:
		reply(&m.syncing, KafkaSynced{}, ErrRebalancing)
	case g.state == KafkaStable:
		reply(&m.syncing, KafkaSynced{g.protocolType, g.protocol, m.assignment}, nil)
	case m == g.leader:
		g.state = KafkaStable
		for id, m := range g.members {
			m.assignment, m.expires = assignments[id], now.Add(m.request.Session)
			reply(&m.syncing, KafkaSynced{g.protocolType, g.protocol, m.assignment}, nil)
		}
	}
	return waiting
}

func (g *kafkaGroup) remove(m *kafkaMember) {
	m.failWaiting(ErrNoMember)
	delete(g.members, m.request.ID)
	delete(g.instances, m.request.Instance)
	if g.leader == m {
		g.leader = nil
	}
}

// expire removes the members whose sessions have run out, and ends a round that is past its deadline.
func (g *kafkaGroup) expire(now time.Time) {
	if g == nil || now.Sub(g.checked).Abs() < checkEvery {
		return
	}
	g.checked = now
	rebalancing := g.state == KafkaJoining || g.state == KafkaSyncing
	overdue := rebalancing && !now.Before(g.deadline)
	maps.DeleteFunc(g.pendingIDs, func(_ string, expires time.Time) bool { return overdue || !now.Before(expires) })
	before := len(g.members)
	for _, m := range g.members {
		isWaiting := m.joining != nil || m.syncing != nil
		timedOut := overdue || !now.Before(m.expires)
		if timedOut && !isWaiting {
			g.remove(m)
		}
	}
	if len(g.members) < before || g.state == KafkaJoining {
		g.rebalance(now)
	}
}
