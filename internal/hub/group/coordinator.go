// Package group is a namespace's consumer groups: their offsets, and three ways to read for one.
// Members get partitions from the hub, or assign them by Kafka's protocol, or read in the manner of Event Hubs.
package group

import (
	"errors"
	"fmt"
	"sync"
	"unicode/utf8"

	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/hub/layout"
	"github.com/weir/weir/internal/log"
)

// Errors of groups, beside those of packages hub and log.
var (
	// ErrNoGroup means that the consumer group does not exist.
	ErrNoGroup = errors.New("no such group")
	// ErrNoMember means that the member has left or timed out, and must join again.
	ErrNoMember = errors.New("no such member")
	// ErrOutranked means that a reader with an owner level has the partition.
	ErrOutranked = errors.New("another reader owns the partition")
)

// Log is what groups need of a namespace.
type Log interface {
	FindTopic(name string) (*hub.Topic, error)
	FindPartition(topic string, number int32) (*hub.Partition, error)
	TopicsByID() hub.TopicIndex
	Checkpoints() map[string]log.Checkpoint
	Watch(topics ...string) (changed <-chan struct{}, stop func())
}

// Coordinator has the consumer groups of one namespace. It is safe for concurrent use.
//
// mu guards every group. A change of offsets is made in memory and queued for the store under mu, so offsets
// reach the disk in the order in which they were accepted. The caller then waits for the disk without mu.
type Coordinator struct {
	log Log
	env hub.Env

	mu          sync.Mutex
	byName      map[string]*group
	pending     map[OffsetID]int // how many open transactions would move each offset
	memberQuota quota
	offsetQuota quota
}

// New gives a coordinator with no groups.
func New(l Log, env hub.Env) *Coordinator {
	return &Coordinator{log: l, env: env, byName: map[string]*group{}, pending: map[OffsetID]int{}}
}

// Load reads the stored offsets. It comes before any other call.
func (c *Coordinator) Load() error {
	topics := c.log.TopicsByID()
	return c.env.Store.Records(c.env.Keys.Key(layout.KindOffset), func(suffix, value []byte) error {
		k, f := layout.Fields(suffix), layout.Fields(value)
		name := k.Name()
		if p := topics.ReadPartition(&k); p != nil {
			o := ReadOffset(&f)
			c.ensure(name).set(p, o.Next, o.OffsetMetadata)
		}
		return nil
	})
}

// ensure gives a group whose offsets are stored already, and which therefore cannot be refused.
func (c *Coordinator) ensure(name string) *group {
	if c.byName[name] == nil {
		c.byName[name] = newGroup(name)
	}
	return c.byName[name]
}

// change runs do under c.mu, and then waits for what it has queued.
func (c *Coordinator) change(do func() (wait func() error, err error)) error {
	c.mu.Lock()
	wait, err := do()
	c.mu.Unlock()
	if err != nil {
		return err
	}
	return wait()
}

// Sweep ends the sessions that have run out, and forgets the groups that have nothing left.
func (c *Coordinator) Sweep() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, g := range c.byName {
		g.expire(c.env.Now())
		expectsMember := g.kafka != nil && len(g.kafka.pendingIDs) > 0
		if g.size()+len(g.offsets)+len(g.readerSets) == 0 && !expectsMember {
			delete(c.byName, name)
		}
	}
}

// Positions sets a group's offsets in a topic, by partition, for retention to wait for.
// It reports false, and sets nothing, if the group has no offset in any topic.
func (c *Coordinator) Positions(name string, t *hub.Topic, offsets []int64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	g := c.byName[name]
	if g == nil || len(g.offsets) == 0 {
		return false
	}
	for i, p := range t.Partitions {
		if offset, has := g.offsets[p]; has {
			offsets[i] = offset
		} else if hub.IsInternal(t.Name) { // a process on Kafka has internal topics of its own
			offsets[i] = hub.NeedsNothing
		}
	}
	return true
}

func checkGroupName(name string) error {
	if _, isPart := partRole(name); isPart {
		return fmt.Errorf("%w: the group %q belongs to a part of the Weir file, and only that part can move it",
			hub.ErrInvalid, name)
	}
	if !utf8.ValidString(name) { // listings and metrics could not tell two such apart
		return fmt.Errorf("%w: the name of the group %.40q is not UTF-8", hub.ErrInvalid, name)
	}
	return hub.CheckName("group", name)
}

// group finds a group, and ends the sessions in it that have run out. The caller holds c.mu.
func (c *Coordinator) group(name string, create bool) (*group, error) {
	if err := checkGroupName(name); err != nil {
		return nil, err
	}
	g := c.byName[name]
	switch {
	case g != nil:
		g.expire(c.env.Now())
	case !create:
		return nil, fmt.Errorf("%w: %q", ErrNoGroup, name)
	case len(c.byName) >= MaxGroups:
		return nil, fmt.Errorf("%w: a namespace holds %d groups", hub.ErrLimit, MaxGroups)
	default:
		g = newGroup(name)
		c.byName[name] = g
	}
	return g, nil
}

// member finds a member. The caller holds c.mu.
func (c *Coordinator) member(group, id string) (*group, *member, error) {
	if g := c.byName[group]; g != nil {
		g.expire(c.env.Now())
		if g.members[id] != nil {
			return g, g.members[id], nil
		}
	}
	return nil, nil, fmt.Errorf("%w: %.40q has left the group %.255q or timed out; join again", ErrNoMember, id, group)
}
