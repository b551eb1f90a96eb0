package hub

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/store"
)

type topic struct {
	namespace  *Namespace
	id         uint64
	name       string
	created    event.Time
	partitions []*partition

	config  log.TopicConfig // under Hub.mu
	deleted bool            // belongs to the store's loop

	router Router
	joiner joiner
}

type topicRecord struct {
	configRecord
	Created event.Time `json:"created,omitempty"`
}

// configRecord is the stored form of log.TopicConfig.
type configRecord struct {
	Name               string            `json:"name"`
	Partitions         int32             `json:"partitions"`
	Hash               log.Hash          `json:"hash,omitempty"`
	Retention          time.Duration     `json:"retention,omitempty"`
	RetentionIsDefault bool              `json:"retention_is_default,omitempty"`
	RetentionSize      int64             `json:"retention_size,omitempty"`
	Compact            bool              `json:"compact,omitempty"`
	LookedUpBy         []string          `json:"looked_up_by,omitempty"`
	MaxSize            int               `json:"max_size,omitempty"`
	Kafka              map[string]string `json:"kafka,omitempty"`
}

func (n *Namespace) newTopic(id uint64, c log.TopicConfig, created event.Time) *topic {
	t := &topic{namespace: n, id: id, name: c.Name, created: created, config: c}
	for number := range c.Partitions {
		t.partitions = append(t.partitions, &partition{topic: t, number: number})
	}
	return t
}

func (n *Namespace) loadTopics() error {
	prefix := n.key(kindTopic)
	return n.hub.store.Scan(prefix, prefix, func(i store.Item) (bool, error) {
		value, err := i.Value()
		if err != nil {
			return false, err
		}
		f := fields(i.Key()[len(prefix):])
		id := f.u64()
		if len(value) == 0 {
			n.deleted = append(n.deleted, id)
			return true, nil
		}
		var r topicRecord
		if err := json.Unmarshal(value, &r); err != nil {
			return false, err
		}
		t := n.newTopic(id, log.TopicConfig(r.configRecord), r.Created)
		n.topics[strings.ToLower(t.name)] = t
		n.partitions += len(t.partitions)
		return true, t.loadPartitions()
	})
}

// Declare implements log.Log.
func (n *Namespace) Declare(c log.TopicConfig) error {
	n.declaring.Lock()
	defer n.declaring.Unlock()
	return n.declare(c)
}

// CreateTopic is Declare for an outside client, and gives ErrConflict if the name is taken in any case.
func (n *Namespace) CreateTopic(c log.TopicConfig) error {
	n.declaring.Lock()
	defer n.declaring.Unlock()
	if t := n.topics[strings.ToLower(c.Name)]; t != nil {
		return fmt.Errorf("%w: the topic %q exists already", ErrConflict, t.name)
	}
	return n.declare(c)
}

// AlterTopic changes the settings of a topic that exists, unless change fails.
func (n *Namespace) AlterTopic(name string, change func(*log.TopicConfig) error) error {
	n.declaring.Lock()
	defer n.declaring.Unlock()
	t, err := n.Topic(name)
	if err != nil {
		return err
	}
	before := t.Retention
	if err := change(&t.TopicConfig); err != nil {
		return err
	}
	t.RetentionIsDefault = t.RetentionIsDefault && t.Retention == before
	return n.declare(t.TopicConfig)
}

func (n *Namespace) declare(c log.TopicConfig) error {
	c.LookedUpBy = append([]string(nil), c.LookedUpBy...)
	t := n.topics[strings.ToLower(c.Name)]
	var present *log.Topic
	if t != nil {
		present = &log.Topic{TopicConfig: t.config, ID: t.id}
	}
	if t != nil && t.config.IsLasting() && c.RetentionIsDefault {
		c.Retention = 0
	}
	switch err := c.Check(present); {
	case err != nil:
		return err
	case t != nil && reflect.DeepEqual(t.config, c):
		return nil
	case t == nil && len(n.topics) >= MaxTopics:
		return fmt.Errorf("%w: a namespace holds %d topics", ErrLimit, MaxTopics)
	case t == nil && n.partitions+int(c.Partitions) > MaxPartitions:
		return fmt.Errorf("%w: the topics of a namespace hold %d partitions in all, so there is no room for %q", ErrLimit, MaxPartitions, c.Name)
	case t == nil:
		t = n.newTopic(0, c, event.TimeOf(n.hub.now()))
	}
	value, err := json.Marshal(topicRecord{configRecord(c), t.created})
	if err != nil {
		return err
	}
	return n.hub.store.Do(store.Job{
		Weight: store.EntryWeight + store.Record(n.key(kindTopic).u64(0), value).Weight(),
		Prepare: func(entries []store.Entry) ([]store.Entry, error) {
			if t.id == 0 {
				n.staged.topics++
				t.id = n.staged.topics
			}
			return append(entries, n.headRecord(), store.Record(n.key(kindTopic).u64(t.id), value)), nil
		},
		Done: n.hub.show(func() {
			if t.config, n.topics[strings.ToLower(c.Name)] = c, t; present == nil {
				n.partitions += len(t.partitions)
			}
			n.hub.declarations.Add(1)
		}),
	})
}

// show gives a job's Done that makes a durable change visible.
func (h *Hub) show(change func()) func(error) {
	return func(err error) {
		if err == nil {
			h.mu.Lock()
			defer h.mu.Unlock()
			change()
		}
	}
}

// DeleteTopic removes a topic and all positions in it. Whoever had one there is fenced.
func (n *Namespace) DeleteTopic(name string) error {
	n.declaring.Lock()
	defer n.declaring.Unlock()
	t, err := n.findTopic(name)
	if err != nil {
		return err
	}
	if err := n.forgetPositions(name); err != nil {
		return err
	}
	err = n.hub.store.Do(store.Job{
		Entries: []store.Entry{store.Record(n.key(kindTopic).u64(t.id), nil)},
		Prepare: func(entries []store.Entry) ([]store.Entry, error) {
			t.deleted = true
			return entries, nil
		},
		Done: n.hub.show(func() {
			delete(n.topics, strings.ToLower(name))
			n.partitions -= len(t.partitions)
			n.deleted = append(n.deleted, t.id)
			n.hub.litter.Add(t.size())
			n.hub.declarations.Add(1)
		}),
	})
	if err != nil {
		return err
	}
	n.watchers.Notify(name)
	return n.forgetGroupOffsets(t)
}

// size is the bytes in all partitions. The caller holds Hub.mu.
func (t *topic) size() (bytes int64) {
	for _, p := range t.partitions {
		bytes += p.size
	}
	return bytes
}

// settings gives the topic's present configuration.
func (t *topic) settings() log.TopicConfig {
	t.namespace.hub.mu.RLock()
	defer t.namespace.hub.mu.RUnlock()
	return t.config
}

func (t *topic) settingsAndSize() (log.TopicConfig, int64) {
	t.namespace.hub.mu.RLock()
	defer t.namespace.hub.mu.RUnlock()
	return t.config, t.size()
}

// topic finds a topic by its exact name. The caller holds Hub.mu.
func (n *Namespace) topic(name string) (*topic, error) {
	t := n.topics[strings.ToLower(name)]
	if t == nil || t.name != name {
		return nil, fmt.Errorf("%w: %q", log.ErrNoTopic, name)
	}
	return t, nil
}

func (n *Namespace) findTopic(name string) (*topic, error) {
	n.hub.mu.RLock()
	defer n.hub.mu.RUnlock()
	return n.topic(name)
}

func (n *Namespace) allTopics() []*topic {
	n.hub.mu.RLock()
	defer n.hub.mu.RUnlock()
	all := make([]*topic, 0, len(n.topics))
	for _, t := range n.topics {
		all = append(all, t)
	}
	slices.SortFunc(all, func(a, b *topic) int { return cmp.Compare(a.name, b.name) })
	return all
}

func (n *Namespace) topicsByID() map[uint64]*topic {
	topics := map[uint64]*topic{}
	for _, t := range n.allTopics() {
		topics[t.id] = t
	}
	return topics
}

// topicByID gives nil for a topic that has been deleted.
func (n *Namespace) topicByID(id uint64) *topic {
	n.hub.mu.RLock()
	defer n.hub.mu.RUnlock()
	for _, t := range n.topics {
		if t.id == id {
			return t
		}
	}
	return nil
}

// Topic implements log.Log.
func (n *Namespace) Topic(name string) (log.Topic, error) {
	t, err := n.findTopic(name)
	if err != nil {
		return log.Topic{}, err
	}
	return log.Topic{TopicConfig: t.settings(), ID: t.id}, nil
}

// Created gives the time at which a topic was first declared.
func (n *Namespace) Created(name string) (event.Time, error) {
	t, err := n.findTopic(name)
	if err != nil {
		return 0, err
	}
	return t.created, nil
}

// Resolve finds a topic as an outside client names it: in any case, and never one of Weir's own.
func (n *Namespace) Resolve(name string) (log.Topic, error) {
	n.hub.mu.RLock()
	defer n.hub.mu.RUnlock()
	t := n.topics[strings.ToLower(name)]
	if t == nil || isInternal(t.name) {
		return log.Topic{}, fmt.Errorf("%w: %q", log.ErrNoTopic, name)
	}
	return log.Topic{TopicConfig: t.config, ID: t.id}, nil
}

// Topics lists the topics by name, without Weir's own.
func (n *Namespace) Topics() []log.Topic {
	var listed []log.Topic
	for _, t := range n.allTopics() {
		if !isInternal(t.name) {
			listed = append(listed, log.Topic{TopicConfig: t.settings(), ID: t.id})
		}
	}
	return listed
}

func isInternal(topic string) bool { return strings.HasPrefix(topic, log.InternalPrefix) }
