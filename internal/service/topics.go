package service

import (
	"context"
	"errors"
	"sync"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/service/api"
	"github.com/weir/weir/internal/spelling"
)

// defaultMaxSize limits the events of a topic that no file declares.
const defaultMaxSize = 1 << 20

func checkTopicName(name string) error {
	if err := plan.CheckTopicName(name); err != nil {
		return api.Errorf(api.Invalid, "%v", err)
	}
	return nil
}

// find looks up a topic by the name that a client gives, and suggests the nearest if there is none.
func (ns *Namespace) find(name string) (log.Topic, error) {
	topic, err := ns.storage.Topics.Resolve(name)
	if !errors.Is(err, log.ErrNoTopic) {
		return topic, Classify(err)
	}
	var known []string
	all, _ := ns.storage.Topics.List() // only for a hint
	for _, topic := range all {
		known = append(known, topic.Name)
	}
	return topic, api.Errorf(api.NotFound, "there is no topic %q%s", name, spelling.Suggest(name, known))
}

func (ns *Namespace) describe(topic log.Topic) (api.Topic, error) {
	described := api.Topic{
		Name: topic.Name, MaxSize: topic.MaxSize, Compact: topic.Compact,
		Retention: topic.Retention.Seconds(), RetentionSize: topic.RetentionSize,
	}
	for partition := range topic.Partitions {
		first, next, err := ns.storage.Log.Bounds(topic.Name, partition)
		if err != nil {
			return described, Classify(err)
		}
		described.Partitions = append(described.Partitions, api.Partition{First: first, Next: next})
		described.Events += next - first
		described.Bytes += ns.storage.Topics.Size(topic.Name, partition)
	}
	var err error
	described.HeldBy, err = ns.storage.Membership.Holders(topic.Name)
	return described, Classify(err)
}

func (ns *Namespace) describeAll() ([]api.Topic, error) {
	listed, err := ns.storage.Topics.List()
	if err != nil {
		return nil, Classify(err)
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

// Topics implements [api.Topics].
func (ns *Namespace) Topics(ctx context.Context) ([]api.Topic, error) {
	_, done, err := ns.calls.Begin(ctx)
	if err != nil {
		return nil, err
	}
	defer done()
	return ns.describeAll()
}

// Topic implements [api.Topics].
func (ns *Namespace) Topic(ctx context.Context, name string) (api.Topic, error) {
	_, done, err := ns.calls.Begin(ctx)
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

// CreateTopic implements [api.Topics].
func (ns *Namespace) CreateTopic(ctx context.Context, topic api.NewTopic) error {
	_, done, err := ns.calls.Begin(ctx)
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
	if err := ns.storage.Topics.CheckNew(topic.Name); err != nil {
		return err
	}
	if _, err := ns.storage.Topics.Resolve(topic.Name); err == nil {
		return api.Errorf(api.Conflict, "the topic %q exists already", topic.Name)
	}
	return Classify(ns.storage.Log.Declare(log.TopicConfig{
		Name: topic.Name, Partitions: topic.Partitions, MaxSize: defaultMaxSize,
	}))
}

// DeleteTopic implements [api.Topics].
func (ns *Namespace) DeleteTopic(ctx context.Context, name string) error {
	_, done, err := ns.calls.Begin(ctx)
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
	p, err := ns.Defined()
	if err != nil {
		return err
	}
	if p != nil && p.Topics[topic.Name] != nil {
		return api.Errorf(api.Conflict,
			"the topic %q is in the file that was last run here: run the file without it first", name)
	}
	return Classify(ns.storage.Topics.DeleteTopic(topic.Name))
}

// Publish implements [api.Writer].
func (ns *Namespace) Publish(ctx context.Context, name string, events []event.Event) (api.Receipt, error) {
	return ns.PublishWith(ctx, name, events, api.PublishOptions{})
}

// PublishWith ignores its context, as a commit cannot be canceled.
func (ns *Namespace) PublishWith(
	_ context.Context, name string, events []event.Event, o api.PublishOptions,
) (api.Receipt, error) {
	receipt := api.Receipt{Count: len(events), Offsets: api.Cursor{}}
	if err := ns.calls.add(); err != nil {
		return receipt, err
	}
	defer ns.calls.done()
	topic, err := ns.find(name)
	if err != nil || len(events) == 0 {
		return receipt, err
	}
	if _, err := ns.Defined(); err != nil { // the plan has the topic's key expression
		return receipt, err
	}
	written, err := ns.storage.Topics.PublishWith(topic.Name, events, hub.PublishOptions(o))
	if err != nil {
		return receipt, Classify(err)
	}
	receipt.Arrived, receipt.Duplicate = written.Arrived.UTC(), written.Duplicate
	for _, start := range written.Starts {
		receipt.Offsets[start.Partition] = start.Offset
	}
	return receipt, nil
}

// keyFunction gives no key where the expression fails, as a topic refuses no event for its content.
func keyFunction(topic *plan.Topic) func(*event.Event) []byte {
	if topic.Key == nil {
		return nil
	}
	rows := sync.Pool{New: func() any { return topic.KeyLayout.NewRow() }}
	return func(e *event.Event) []byte {
		row, _ := rows.Get().(*event.Row)
		defer rows.Put(row)
		row.Load(e)
		key, err := topic.Key.Eval(row)
		if err != nil {
			return nil
		}
		return key.Bytes()
	}
}
