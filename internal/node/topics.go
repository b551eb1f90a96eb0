package node

import (
	"context"
	"errors"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/service/api"
	"github.com/weir/weir/internal/spelling"
	"github.com/weir/weir/internal/status"
)

// defaultMaxSize limits the events of a topic that no file declares.
const defaultMaxSize = 1 << 20

// topics is where a namespace's topics and settings are kept.
type topics interface {
	log.Log
	// Resolve finds a topic as an outside client names it.
	Resolve(name string) (log.Topic, error)
	list() ([]log.Topic, error)
	Size(topic string, partition int32) int64
	Holders(topic string) ([]status.Holder, error)
	Positions(topic string, start hub.Start) ([]log.Position, error)
	DeleteTopic(name string) error
	PublishWith(topic string, events []event.Event, o hub.PublishOptions) (hub.Published, error)
	// setKeys has what is published routed as a plan says. Old may be nil.
	setKeys(old, next *plan.Plan)
	Setting(name string) ([]byte, error)
	SetSetting(name string, value []byte) error
}

// ownTopics is those of a hub.
type ownTopics struct{ *hub.Namespace }

func (t ownTopics) list() ([]log.Topic, error) { return t.Topics(), nil }

func (t ownTopics) setKeys(old, next *plan.Plan) {
	if old != nil {
		for name := range old.Topics {
			if next.Topics[name] == nil {
				t.SetKey(name, nil)
			}
		}
	}
	for name, topic := range next.Topics {
		t.SetKey(name, keyFunction(topic))
	}
}

func checkTopicName(name string) error {
	if err := plan.CheckTopicName(name); err != nil {
		return api.Errorf(api.Invalid, "%v", err)
	}
	return nil
}

// find looks up a topic for an outsider.
func (ns *namespace) find(name string) (log.Topic, error) {
	topic, err := ns.topics.Resolve(name)
	if !errors.Is(err, log.ErrNoTopic) {
		return topic, classify(err)
	}
	var known []string
	all, _ := ns.topics.list() // only for a hint
	for _, topic := range all {
		known = append(known, topic.Name)
	}
	return topic, api.Errorf(api.NotFound, "there is no topic %q%s", name, spelling.Suggest(name, known))
}

func (ns *namespace) describe(topic log.Topic) (api.Topic, error) {
	described := api.Topic{
		Name: topic.Name, MaxSize: topic.MaxSize, Compact: topic.Compact,
		Retention: topic.Retention.Seconds(), RetentionSize: topic.RetentionSize,
	}
	for partition := range topic.Partitions {
		first, next, err := ns.topics.Bounds(topic.Name, partition)
		if err != nil {
			return described, classify(err)
		}
		described.Partitions = append(described.Partitions, api.Partition{First: first, Next: next})
		described.Events += next - first
		described.Bytes += ns.topics.Size(topic.Name, partition)
	}
	var err error
	described.HeldBy, err = ns.topics.Holders(topic.Name)
	return described, classify(err)
}

func (ns *namespace) describeAll() ([]api.Topic, error) {
	listed, err := ns.topics.list()
	if err != nil {
		return nil, classify(err)
	}
	all := []api.Topic{}
	for _, topic := range listed {
		described, err := ns.describe(topic)
		if err != nil {
			return nil, err
		}
		all = append(all, described)
	}
	return all, nil
}

func (ns *namespace) Topics(ctx context.Context) ([]api.Topic, error) {
	_, done, err := ns.node.enter(ctx)
	if err != nil {
		return nil, err
	}
	defer done()
	return ns.describeAll()
}

func (ns *namespace) Topic(ctx context.Context, name string) (api.Topic, error) {
	_, done, err := ns.node.enter(ctx)
	if err != nil {
		return api.Topic{}, err
	}
	defer done()
	topic, err := ns.find(name)
	if err != nil {
		return api.Topic{}, err
	}
	return ns.describe(topic)
}

func (ns *namespace) CreateTopic(ctx context.Context, topic api.NewTopic) error {
	_, done, err := ns.node.enter(ctx)
	if err != nil {
		return err
	}
	defer done()
	if err := checkTopicName(topic.Name); err != nil {
		return err
	}
	if topic.Partitions < 1 || topic.Partitions > log.MaxPartitions {
		return api.Errorf(api.Invalid, "a topic has 1 to %d partitions, not %d", log.MaxPartitions, topic.Partitions)
	}
	if err := ns.checkNewTopic(topic.Name); err != nil {
		return err
	}
	if _, err := ns.topics.Resolve(topic.Name); err == nil {
		return api.Errorf(api.Conflict, "the topic %q exists already", topic.Name)
	}
	return classify(ns.topics.Declare(log.TopicConfig{Name: topic.Name, Partitions: topic.Partitions, MaxSize: defaultMaxSize}))
}

func (ns *namespace) DeleteTopic(ctx context.Context, name string) error {
	_, done, err := ns.node.enter(ctx)
	if err != nil {
		return err
	}
	defer done()
	ns.changing.Lock()
	defer ns.changing.Unlock()
	topic, err := ns.find(name)
	if err != nil {
		return err
	}
	p, err := ns.defined()
	if err != nil {
		return err
	}
	if p != nil && p.Topics[topic.Name] != nil {
		return api.Errorf(api.Conflict, "the topic %q is in the file that was last run here: run the file without it first", name)
	}
	return classify(ns.topics.DeleteTopic(topic.Name))
}

func (ns *namespace) Publish(ctx context.Context, name string, events []event.Event) (api.Receipt, error) {
	return ns.PublishWith(ctx, name, events, api.PublishOptions{})
}

// PublishWith takes no context, as a commit cannot be called back.
func (ns *namespace) PublishWith(_ context.Context, name string, events []event.Event, o api.PublishOptions) (api.Receipt, error) {
	receipt := api.Receipt{Count: len(events), Offsets: api.Cursor{}}
	if err := ns.node.count(); err != nil {
		return receipt, err
	}
	defer ns.node.calls.Done()
	topic, err := ns.find(name)
	if err != nil || len(events) == 0 {
		return receipt, err
	}
	if _, err := ns.defined(); err != nil { // for the topic's key
		return receipt, err
	}
	written, err := ns.topics.PublishWith(topic.Name, events, hub.PublishOptions(o))
	if err != nil {
		return receipt, classify(err)
	}
	receipt.Arrived, receipt.Duplicate = written.Arrived.UTC(), written.Duplicate
	for _, start := range written.Starts {
		receipt.Offsets[start.Partition] = start.Offset
	}
	return receipt, nil
}
