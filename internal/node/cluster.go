package node

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/kafkalog"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/service/api"
)

// settingPrefix starts the names of the notes that are a namespace's settings.
const settingPrefix = "setting/"

// cluster is a namespace's topics on Kafka.
//
// The brokers may have many others, which this process's login could reach.
// Clients get only those of the file, and those created through the namespace.
// Until a file has been run there are no clients but commands, which get all.
type cluster struct {
	*kafkalog.Log // nil until the brokers have been reached
	namespace     *namespace
	kafka         *plan.Kafka
	options       engine.Options
	shared        *engine.Shared
	creating      atomic.Pointer[plan.Plan] // the last that the engine was given

	mu      sync.Mutex
	keyed   *plan.Plan
	routers map[uint64]*hub.Router // by topic id
}

func (c *cluster) context() context.Context { return c.namespace.node.aborting }

func (c *cluster) replicas(topic string) int16 {
	if p := c.creating.Load(); p != nil && p.Topics[topic] != nil && p.Topics[topic].Replicas > 0 {
		return p.Topics[topic].Replicas
	}
	return c.kafka.Replicas
}

func (c *cluster) adopt(p *plan.Plan) error { return c.shared.Adopt(p) }

// plan is nil also if this program cannot restore it, which does not keep it from reading.
func (c *cluster) plan() *plan.Plan {
	p, _ := c.namespace.defined()
	return p
}

func (c *cluster) names() ([]string, error) {
	if p := c.plan(); p != nil {
		return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(c.Created(), maps.Keys(p.Topics))))), nil
	}
	return c.TopicNames(c.context())
}

// known gives a topic with the file's settings, which the brokers have only some of.
func (c *cluster) known(name string) (log.Topic, error) {
	t, err := c.Topic(name)
	if p := c.plan(); err == nil && p != nil && p.Topics[name] != nil {
		partitions := t.Partitions
		t.TopicConfig = p.Topics[name].TopicConfig
		t.Partitions = partitions
	}
	return t, err
}

func (c *cluster) Resolve(name string) (log.Topic, error) {
	if p := c.plan(); p != nil && p.Topics[name] != nil {
		return c.known(name)
	}
	names, err := c.names()
	if err != nil {
		return log.Topic{}, err
	}
	i := slices.Index(names, name)
	if i < 0 {
		i = slices.IndexFunc(names, func(known string) bool { return strings.EqualFold(known, name) })
	}
	if i < 0 {
		return log.Topic{}, fmt.Errorf("%w: %q", log.ErrNoTopic, name)
	}
	return c.known(names[i])
}

func (c *cluster) list() (all []log.Topic, err error) {
	names, err := c.names()
	for _, name := range names {
		if t, err := c.known(name); err == nil {
			all = append(all, t)
		} else if !errors.Is(err, log.ErrNoTopic) {
			return nil, err
		}
	}
	return all, err
}

// Size is not known: only an administrator of the brokers may ask.
func (*cluster) Size(string, int32) int64 { return 0 }

func (c *cluster) Positions(topic string, start hub.Start) (positions []log.Position, err error) {
	var offsets []int64
	if at, is := start.Time(); is {
		offsets, err = c.OffsetsAt(c.context(), topic, at)
	} else {
		var extents map[string][]log.Extent
		extents, err = c.Extents(c.context(), topic)
		for _, extent := range extents[topic] {
			offsets = append(offsets, start.Within(extent))
		}
	}
	for partition, offset := range offsets {
		positions = append(positions, log.Position{Topic: topic, Partition: int32(partition), Offset: offset})
	}
	return positions, err
}

func (c *cluster) setKeys(_, next *plan.Plan) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.keyed, c.routers = next, nil
}

func (c *cluster) router(t log.Topic) *hub.Router {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.routers == nil {
		c.routers = map[uint64]*hub.Router{}
	}
	router, made := c.routers[t.ID]
	if !made {
		var key func(*event.Event) []byte
		if c.keyed != nil && c.keyed.Topics[t.Name] != nil {
			key = keyFunction(c.keyed.Topics[t.Name])
		}
		router = &hub.Router{}
		router.SetKey(key)
		c.routers[t.ID] = router
	}
	return router
}

func (c *cluster) PublishWith(name string, events []event.Event, o hub.PublishOptions) (none hub.Published, err error) {
	if o.IdempotencyKey != "" {
		return none, needsHub(api.IdempotencyHeader, "Leave it out and dedupe in a pipeline, or use an idempotent Kafka producer")
	}
	if err := c.namespace.node.hub.unreachable(); err != nil {
		return none, err
	}
	t, err := c.known(name)
	if err != nil {
		return none, err
	}
	routed, _, err := c.router(t).Route(t.TopicConfig, events, o.Together)
	if err != nil {
		return none, err
	}
	draft := log.NewDraft("")
	lane := draft.Topic(name)
	for i := range routed {
		if t.Compact && routed[i].Key == nil {
			return none, api.Errorf(api.Invalid, "event %d has no key, which Kafka needs in the compacted topic %q", i+1, name)
		}
		lane.Add(routed[i].Partition, &routed[i])
	}
	receipt, err := c.Commit(log.Commit{Events: draft.Seal()}).Wait()
	return hub.Published{Receipt: receipt}, err
}

func (c *cluster) Setting(name string) ([]byte, error) {
	value, _ := c.Posted(settingPrefix + name)
	return value, nil
}

func (c *cluster) Settings(prefix string) (map[string][]byte, error) {
	settings := map[string][]byte{}
	if c.Log != nil {
		for name, value := range c.Posts(settingPrefix + prefix) {
			settings[strings.TrimPrefix(name, settingPrefix)] = value
		}
	}
	return settings, nil
}

func (c *cluster) SetSetting(name string, value []byte) error {
	if len(value) == 0 {
		value = nil
	}
	_, err := c.Post(c.context(), settingPrefix+name, value)
	return err
}

// checkNewTopic refuses a name that Kafka does not allow, or that is another's topic there.
func (ns *namespace) checkNewTopic(name string) error {
	if ns.cluster == nil {
		return nil
	}
	if err := ns.cluster.kafka.CheckTopicName(name); err != nil {
		return api.Errorf(api.Invalid, "the topic %q cannot be on Kafka: %v", name, err)
	}
	switch _, err := ns.cluster.Topic(name); {
	case err == nil:
		return api.Errorf(api.Conflict, "the topic %q exists already on the brokers", name)
	case !errors.Is(err, log.ErrNoTopic):
		return classify(err)
	}
	return nil
}

// place names where the topics are, for a message.
func (ns *namespace) place() string {
	if ns.cluster != nil {
		return ns.cluster.kafka.String()
	}
	return string(ns.node.folder)
}
