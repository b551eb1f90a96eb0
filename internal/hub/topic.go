package hub

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/hub/layout"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/store"
)

// Topic is a handle on one topic. Its exported fields never change. A topic that is deleted and created again
// has another handle and another ID.
type Topic struct {
	ID         uint64
	Name       string
	Partitions []*Partition

	namespace *Namespace
	created   event.Time
	config    log.TopicConfig // under Namespace.mu
	deleted   atomic.Bool     // set by the store's commit loop

	router  Router
	batcher batcher
}

// Deleted reports whether the topic's deletion has been staged, after which it takes no commits.
func (t *Topic) Deleted() bool { return t.deleted.Load() }

func (n *Namespace) newTopic(id uint64, c log.TopicConfig, created event.Time) *Topic {
	t := &Topic{namespace: n, ID: id, Name: c.Name, created: created, config: c}
	for number := range c.Partitions {
		t.Partitions = append(t.Partitions, &Partition{Topic: t, Number: number})
	}
	return t
}

func (n *Namespace) loadTopics() error {
	prefix := n.id.Key(layout.KindTopic)
	return n.hub.store.Scan(prefix, prefix, func(i store.Item) (bool, error) {
		value, err := i.Value()
		if err != nil {
			return false, err
		}
		f := layout.Fields(i.Key()[len(prefix):])
		id := f.U64()
		if len(value) == 0 {
			n.deleted = append(n.deleted, id)
			return true, nil
		}
		var r layout.TopicRecord
		if err := json.Unmarshal(value, &r); err != nil {
			return false, err
		}
		t := n.newTopic(id, log.TopicConfig(r.ConfigRecord), r.Created)
		n.topics[strings.ToLower(t.Name)] = t
		n.partitions += len(t.Partitions)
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
		return fmt.Errorf("%w: the topic %q exists already", ErrConflict, t.Name)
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
		present = &log.Topic{TopicConfig: t.config, ID: t.ID}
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
		return fmt.Errorf("%w: the topics of a namespace hold %d partitions in all, so there is no room for %q",
			ErrLimit, MaxPartitions, c.Name)
	case t == nil:
		t = n.newTopic(0, c, event.TimeOf(n.hub.now()))
	}
	value, err := json.Marshal(layout.TopicRecord{ConfigRecord: layout.ConfigRecord(c), Created: t.created})
	if err != nil {
		return err
	}
	return n.hub.store.Do(store.Job{
		Weight: store.EntryWeight + store.Record(n.id.Key(layout.KindTopic).U64(0), value).Weight(),
		Prepare: func(entries []store.Entry) ([]store.Entry, error) {
			if t.ID == 0 {
				n.staged.Topics++
				t.ID = n.staged.Topics
			}
			return append(entries, n.headRecord(), store.Record(n.id.Key(layout.KindTopic).U64(t.ID), value)), nil
		},
		Done: n.whenDurable(func() {
			t.config = c
			n.topics[strings.ToLower(c.Name)] = t
			if present == nil {
				n.partitions += len(t.Partitions)
			}
			n.hub.declarations.Add(1)
		}),
	})
}

// DeleteTopic removes a topic and all positions in it. Whoever had one there is fenced.
func (n *Namespace) DeleteTopic(name string) error {
	n.declaring.Lock()
	defer n.declaring.Unlock()
	t, err := n.FindTopic(name)
	if err != nil {
		return err
	}
	if err := n.forgetPositions(name); err != nil {
		return err
	}
	err = n.hub.store.Do(store.Job{
		Entries: []store.Entry{store.Record(n.id.Key(layout.KindTopic).U64(t.ID), nil)},
		Prepare: func(entries []store.Entry) ([]store.Entry, error) {
			t.deleted.Store(true)
			return entries, nil
		},
		Done: n.whenDurable(func() {
			delete(n.topics, strings.ToLower(name))
			n.partitions -= len(t.Partitions)
			n.deleted = append(n.deleted, t.ID)
			n.hub.garbage.Add(t.size())
			n.hub.declarations.Add(1)
		}),
	})
	if err != nil {
		return err
	}
	n.watchers.Notify(name)
	return n.extension.ForgetTopic(t)
}

// size is the bytes in all partitions. The caller holds Namespace.mu.
func (t *Topic) size() (bytes int64) {
	for _, p := range t.Partitions {
		bytes += p.visible.Size
	}
	return bytes
}

// Config gives the topic's present configuration.
func (t *Topic) Config() log.TopicConfig {
	t.namespace.mu.RLock()
	defer t.namespace.mu.RUnlock()
	return t.config
}

func (t *Topic) configAndSize() (log.TopicConfig, int64) {
	t.namespace.mu.RLock()
	defer t.namespace.mu.RUnlock()
	return t.config, t.size()
}

// topic finds a topic by its exact name. The caller holds Namespace.mu.
func (n *Namespace) topic(name string) (*Topic, error) {
	t := n.topics[strings.ToLower(name)]
	if t == nil || t.Name != name {
		return nil, fmt.Errorf("%w: %q", log.ErrNoTopic, name)
	}
	return t, nil
}

// FindTopic finds a topic by its exact name, or gives log.ErrNoTopic.
func (n *Namespace) FindTopic(name string) (*Topic, error) {
	n.mu.RLock()
	defer n.mu.RUnlock()
	return n.topic(name)
}

func (n *Namespace) allTopics() []*Topic {
	n.mu.RLock()
	defer n.mu.RUnlock()
	all := make([]*Topic, 0, len(n.topics))
	for _, t := range n.topics {
		all = append(all, t)
	}
	slices.SortFunc(all, func(a, b *Topic) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

// TopicsByID lists all topics, with Weir's own.
func (n *Namespace) TopicsByID() TopicIndex {
	topics := TopicIndex{}
	for _, t := range n.allTopics() {
		topics[t.ID] = t
	}
	return topics
}

// WithTopicsFixed runs do while no topic is being declared or deleted.
func (n *Namespace) WithTopicsFixed(do func() error) error {
	n.declaring.Lock()
	defer n.declaring.Unlock()
	return do()
}

// TopicByID gives nil for a topic that has been deleted.
func (n *Namespace) TopicByID(id uint64) *Topic {
	n.mu.RLock()
	defer n.mu.RUnlock()
	for _, t := range n.topics {
		if t.ID == id {
			return t
		}
	}
	return nil
}

// Topic implements log.Log.
func (n *Namespace) Topic(name string) (log.Topic, error) {
	t, err := n.FindTopic(name)
	if err != nil {
		return log.Topic{}, err
	}
	return log.Topic{TopicConfig: t.Config(), ID: t.ID}, nil
}

// Created gives the time at which a topic was first declared.
func (n *Namespace) Created(name string) (event.Time, error) {
	t, err := n.FindTopic(name)
	if err != nil {
		return 0, err
	}
	return t.created, nil
}

// Resolve finds a topic as an outside client names it: in any case, and never one of Weir's own.
func (n *Namespace) Resolve(name string) (log.Topic, error) {
	n.mu.RLock()
	defer n.mu.RUnlock()
	t := n.topics[strings.ToLower(name)]
	if t == nil || IsInternal(t.Name) {
		return log.Topic{}, fmt.Errorf("%w: %q", log.ErrNoTopic, name)
	}
	return log.Topic{TopicConfig: t.config, ID: t.ID}, nil
}

// Topics lists the topics by name, without Weir's own.
func (n *Namespace) Topics() []log.Topic {
	var listed []log.Topic
	for _, t := range n.allTopics() {
		if !IsInternal(t.Name) {
			listed = append(listed, log.Topic{TopicConfig: t.Config(), ID: t.ID})
		}
	}
	return listed
}

// IsInternal reports whether a topic is one of Weir's own, which outside clients never see.
func IsInternal(topic string) bool { return strings.HasPrefix(topic, log.InternalPrefix) }

// Ends gives the namespace's next Seq and each partition's next offset, all at one moment.
func (t *Topic) Ends() (seq uint64, offsets []int64) {
	n := t.namespace
	n.mu.RLock()
	defer n.mu.RUnlock()
	for _, p := range t.Partitions {
		offsets = append(offsets, p.visible.Next)
	}
	return n.head, offsets
}
