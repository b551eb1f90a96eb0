package access

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/plan"
)

// What may follow a topic in a path, each with a name or number after it.
const (
	Publishers = "publishers"
	Partitions = "partitions"
	Groups     = "consumergroups"
)

// Grant is what one client may do in one namespace. It never changes, and is
// safe for concurrent use.
//
// A grant ends when its token expires, its publisher is revoked, or a reload
// takes away its key or alters its policy's rights or topics. Every check looks
// at that first, so a door may keep a grant for as long as it likes.
type Grant struct {
	namespace *Namespace
	policy    *plan.Policy // nil where there are none
	anonymous bool
	key       string
	scope     []string // the path that a token is limited to
	publisher string   // if set, scope is its topic
	expires   time.Time
}

// Owner gives a grant with every right, no quota and no meter, for whoever has the data folder.
func Owner() *Grant { return &Grant{namespace: newNamespace("", nil, time.Now)} }

// Namespace is the name of the grant's namespace.
func (g *Grant) Namespace() string { return g.namespace.name }

// Publisher is the only name that the grant may publish under, or empty.
func (g *Grant) Publisher() string { return g.publisher }

// LocalOnly reports whether nothing guards the namespace but that the client is on this machine.
func (g *Grant) LocalOnly() bool { return g.policy == nil && !g.anonymous }

// Err says why the grant has ended, or is nil.
func (g *Grant) Err() error {
	n := g.namespace
	switch {
	case !g.isStillGivenBy(n.rules.Load()):
		return refuse(ErrUnauthenticated, "the namespace's keys or rights have changed")
	case !g.expires.IsZero() && !n.now().Before(g.expires):
		return refuse(ErrUnauthenticated, "the token expired at %s", g.expires.UTC().Format(time.RFC3339))
	case g.publisher != "" && n.isRevoked(g.scope[0], g.publisher):
		return refuse(ErrRevoked, "the publisher %q has been revoked", g.publisher)
	}
	return nil
}

func (g *Grant) isStillGivenBy(rules *Rules) bool {
	old := g.policy
	if old == nil {
		return len(rules.Policies) == 0 && (rules.Anonymous || !g.anonymous)
	}
	now := rules.policy(old.Name)
	if now == old {
		return true
	}
	if now == nil {
		return false
	}
	sameRights := now.Send == old.Send && now.Listen == old.Listen && now.Manage == old.Manage
	return sameRights && slices.Contains(now.Keys, g.key) && slices.Equal(now.Topics, old.Topics)
}

func hasRight(p *plan.Policy, right Right) bool {
	switch right {
	case Send:
		return p.Send || p.Manage
	case Listen:
		return p.Listen || p.Manage
	}
	return p.Manage
}

// Allow checks a right on a path: nothing for the whole namespace, a topic, or
// something in one, as in ("gps", Groups, "billing"). Case does not matter.
func (g *Grant) Allow(right Right, path ...string) error {
	if err := g.Err(); err != nil {
		return err
	}
	p := g.policy
	switch {
	case g.publisher != "" && right != Send:
		return refuse(ErrForbidden, "a publisher's token can only send")
	case len(g.scope) > len(path) || !slices.EqualFunc(g.scope, path[:len(g.scope)], strings.EqualFold):
		return refuse(ErrForbidden, "the token is only for %q", strings.Join(g.scope, "/"))
	case p == nil:
		return nil
	case !hasRight(p, right):
		return refuse(ErrForbidden, "the policy %q does not have the right %s", p.Name, right)
	case len(p.Topics) == 0:
		return nil
	case len(path) == 0:
		return refuse(ErrForbidden, "the policy %q is for some topics, and not for the whole namespace", p.Name)
	case !slices.ContainsFunc(p.Topics, func(topic string) bool { return strings.EqualFold(topic, path[0]) }):
		return refuse(ErrForbidden, "the policy %q is not for the topic %q", p.Name, path[0])
	}
	return nil
}

// AsPublisher narrows the grant to sending to a topic under one name.
func (g *Grant) AsPublisher(topic, name string) (*Grant, error) {
	if err := g.Allow(Send, topic); err != nil {
		return nil, err
	}
	if err := CheckPublisher(name); err != nil {
		return nil, err
	}
	if g.publisher != "" && fold(g.publisher) != fold(name) {
		return nil, refuse(ErrForbidden, "the token is for the publisher %q, and not %q", g.publisher, name)
	}
	narrowed := *g
	narrowed.scope, narrowed.publisher = []string{topic}, name
	return checked(&narrowed)
}

// Publish calls store if the grant may send the events to the topic and the
// quota has room, else gives a refusal or [*Throttled]. It first gives a
// publisher's events its name as their key. An event's Partition is -1 unless
// the client chose one. Events that store does not take are not charged for.
func (g *Grant) Publish(topic string, events []event.Event, store func() (stored bool, err error)) error {
	load, err := g.Charge(topic, events)
	if err != nil {
		return err
	}
	stored, err := store()
	g.Settle(load, stored && err == nil)
	return err
}

// Charge is the first half of Publish, for a door that stores several requests
// together. Unless it refuses, call [Grant.Settle] afterwards.
func (g *Grant) Charge(topic string, events []event.Event) (Load, error) {
	if err := g.allowEvents(topic, events); err != nil {
		return Load{}, err
	}
	n, load := g.namespace, Measure(events)
	if err := n.quota.take(n.now(), load); err != nil {
		n.meters.add(g, Meter{Throttled: 1})
		return Load{}, err
	}
	return load, nil
}

func (g *Grant) allowEvents(topic string, events []event.Event) error {
	if len(g.scope) > 1 { // a token for one partition
		for i := range events {
			if err := g.Allow(Send, topic, Partitions, strconv.Itoa(int(events[i].Partition))); err != nil {
				return err
			}
		}
		return nil
	}
	if err := g.Allow(Send, topic); err != nil || g.publisher == "" {
		return err
	}
	if err := CheckPublisher(g.publisher); err != nil {
		return err
	}
	key := []byte(g.publisher)
	for i := range events {
		e := &events[i]
		hasOtherKey := e.Key != nil && string(e.Key) != g.publisher
		if e.Partition >= 0 || hasOtherKey {
			return refuse(ErrInvalid, "event %d names a partition or another key, "+
				"but a publisher's events have its name, %q, as their key", i+1, g.publisher)
		}
		e.Key = key
	}
	return nil
}
