package backend

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/kafkalog"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/service"
	"github.com/weir/weir/internal/service/api"
)

// settingPrefix starts the names of the notes that are a namespace's settings.
const settingPrefix = "setting/"

// Kafka is a namespace whose topics are on Kafka. Only Replicas and Settings may be called before Attach.
//
// The brokers may have many other topics, which this process's login could reach.
// Clients get only those of the file, and those created through the namespace.
// Until a file has been run there are no clients but commands, which get all.
type Kafka struct {
	*kafkalog.Log // nil until Attach

	options   KafkaOptions
	engine    SharedEngine
	namespace *service.Namespace
	guarding  sync.Once // starts guardRetention

	mu      sync.Mutex
	keys    map[string]service.KeyFunc
	routers map[uint64]*hub.Router // by topic id
}

// KafkaOptions is what a namespace on Kafka knows of its process.
type KafkaOptions struct {
	Cluster *plan.Kafka
	Calls   *service.Calls
	// Engine is for the namespace's engine. Attach sets its Log.
	Engine engine.Options
	// Outage says why some cluster of the process would take no events now, or gives nil.
	Outage func() error
}

// NewKafka does not reach the brokers.
func NewKafka(o KafkaOptions) *Kafka { return &Kafka{options: o} }

// Storage gives k as each of the contracts.
func (k *Kafka) Storage() service.Storage {
	return service.Storage{Log: k, Topics: k, State: k, Membership: k, Place: k.options.Cluster.String()}
}

// Engine gives the namespace's engine, which can be used after Attach.
func (k *Kafka) Engine() *SharedEngine { return &k.engine }

// Attach takes the log once the brokers have been reached, and makes the engine.
func (k *Kafka) Attach(opened *kafkalog.Log, namespace *service.Namespace) {
	k.Log, k.namespace = opened, namespace
	shared := engine.SharedOptions{Options: k.options.Engine, Cluster: opened, Restore: namespace.Restore}
	shared.Log = opened
	k.engine.Shared = engine.NewShared(shared)
}

// Attached reports whether the brokers have been reached.
func (k *Kafka) Attached() bool { return k.Log != nil }

// WatchSettings signals when any process changes a setting whose name has the prefix.
func (k *Kafka) WatchSettings(prefix string) (changed <-chan struct{}, stop func()) {
	return k.Changes(settingPrefix + prefix)
}

// Replicas says how many copies a new topic gets.
func (k *Kafka) Replicas(topic string) int16 {
	if p := k.engine.loading.Load(); p != nil && p.Topics[topic] != nil && p.Topics[topic].Replicas > 0 {
		return p.Topics[topic].Replicas
	}
	return k.options.Cluster.Replicas
}

// SetKeys implements [service.Topics].
func (k *Kafka) SetKeys(keys map[string]service.KeyFunc) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.keys, k.routers = keys, nil
}

// CheckNew refuses a name that Kafka does not allow, or that another's topic has there.
func (k *Kafka) CheckNew(name string) error {
	if err := k.options.Cluster.CheckTopicName(name); err != nil {
		return api.Errorf(api.Invalid, "the topic %q cannot be on Kafka: %v", name, err)
	}
	_, err := k.Topic(name)
	switch {
	case err == nil:
		return api.Errorf(api.Conflict, "the topic %q exists already on the brokers", name)
	case !errors.Is(err, log.ErrNoTopic):
		return service.Classify(err)
	}
	return nil
}

// plan is nil also if this program cannot restore the stored one. Topics can be read all the same.
func (k *Kafka) plan() *plan.Plan {
	p, _ := k.namespace.Defined()
	return p
}

// names lists the topics that clients may use.
func (k *Kafka) names() ([]string, error) {
	if p := k.plan(); p != nil {
		names := slices.Concat(k.Created(), slices.Collect(maps.Keys(p.Topics)))
		slices.Sort(names)
		return slices.Compact(names), nil
	}
	return k.TopicNames(k.options.Calls.Aborted())
}

// topicWithConfig gives a topic with the file's settings, which the brokers have only some of.
func (k *Kafka) topicWithConfig(name string) (log.Topic, error) {
	t, err := k.Topic(name)
	if p := k.plan(); err == nil && p != nil && p.Topics[name] != nil {
		partitions := t.Partitions
		t.TopicConfig = p.Topics[name].TopicConfig
		t.Partitions = partitions
	}
	return t, err
}

// Resolve implements [service.Topics].
func (k *Kafka) Resolve(name string) (log.Topic, error) {
	if p := k.plan(); p != nil && p.Topics[name] != nil {
		return k.topicWithConfig(name)
	}
	names, err := k.names()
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
	return k.topicWithConfig(names[i])
}

// List implements [service.Topics].
func (k *Kafka) List() (all []log.Topic, err error) {
	names, err := k.names()
	for _, name := range names {
		t, err := k.topicWithConfig(name)
		if errors.Is(err, log.ErrNoTopic) {
			continue
		}
		if err != nil {
			return nil, err
		}
		all = append(all, t)
	}
	return all, err
}

// Size is not known: only an administrator of the brokers may ask.
func (*Kafka) Size(string, int32) int64 { return 0 }

// Positions implements [service.Topics].
func (k *Kafka) Positions(topic string, start hub.Start) (positions []log.Position, err error) {
	var offsets []int64
	if at, is := start.Time(); is {
		offsets, err = k.OffsetsAt(k.options.Calls.Aborted(), topic, at)
	} else {
		var extents map[string][]log.Extent
		extents, err = k.Extents(k.options.Calls.Aborted(), topic)
		for _, extent := range extents[topic] {
			offsets = append(offsets, start.Within(extent))
		}
	}
	for partition, offset := range offsets {
		positions = append(positions, log.Position{Topic: topic, Partition: int32(partition), Offset: offset})
	}
	return positions, err
}

func (k *Kafka) router(t log.Topic) *hub.Router {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.routers == nil {
		k.routers = map[uint64]*hub.Router{}
	}
	router, made := k.routers[t.ID]
	if !made {
		router = &hub.Router{}
		router.SetKey(k.keys[t.Name])
		k.routers[t.ID] = router
	}
	return router
}

// PublishWith implements [service.Topics].
func (k *Kafka) PublishWith(name string, events []event.Event, o hub.PublishOptions) (none hub.Published, err error) {
	if o.IdempotencyKey != "" {
		return none, service.NeedsHub(api.IdempotencyHeader,
			"Leave it out and dedupe in a pipeline, or use an idempotent Kafka producer")
	}
	if err := k.options.Outage(); err != nil {
		return none, err
	}
	t, err := k.topicWithConfig(name)
	if err != nil {
		return none, err
	}
	routed, _, err := k.router(t).Route(t.TopicConfig, events, o.Together)
	if err != nil {
		return none, err
	}
	draft := log.NewDraft("")
	batches := draft.Topic(name)
	for i := range routed {
		if t.Compact && routed[i].Key == nil {
			return none, api.Errorf(api.Invalid, "event %d has no key, which Kafka needs in the compacted topic %q",
				i+1, name)
		}
		batches.Add(routed[i].Partition, &routed[i])
	}
	receipt, err := k.Commit(log.Commit{Events: draft.Seal()}).Wait()
	return hub.Published{Receipt: receipt}, err
}

// Setting implements [service.State].
func (k *Kafka) Setting(name string) ([]byte, error) {
	value, _ := k.Posted(settingPrefix + name)
	return value, nil
}

// Settings gives those whose names have the prefix. There are none before Attach.
func (k *Kafka) Settings(prefix string) (map[string][]byte, error) {
	settings := map[string][]byte{}
	if k.Log != nil {
		for name, value := range k.Posts(settingPrefix + prefix) {
			settings[strings.TrimPrefix(name, settingPrefix)] = value
		}
	}
	return settings, nil
}

// SetSetting implements [service.State].
func (k *Kafka) SetSetting(name string, value []byte) error {
	if len(value) == 0 {
		value = nil
	}
	_, err := k.Post(k.options.Calls.Aborted(), settingPrefix+name, value)
	return err
}
