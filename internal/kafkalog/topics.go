package kafkalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/clients/kafkaclient"
	"github.com/weir/weir/internal/log"
)

const (
	// propagationDelay is how long some brokers may not know of a topic that others do.
	propagationDelay = 3 * time.Second
	// describeInterval is how soon it shows that a topic in use has gained partitions, or has been made anew.
	describeInterval = 10 * time.Second
)

// topic is what is known of a Kafka topic. It is replaced, and never changed.
type topic struct {
	log.Topic
	kafka      string
	uuid       [16]byte // zero if the brokers have no topic ids
	leaders    []int32
	validUntil time.Time // of leaders, unless a request to one fails
	settings   settings
	declared   bool
	since      time.Time
}

func noTopic(name string) error { return permanent{fmt.Errorf("%w: %q", log.ErrNoTopic, name)} }

func (t *topic) check(partition int32) error {
	if partition < 0 || int(partition) >= len(t.leaders) {
		return noPartition(t.Name, partition)
	}
	return nil
}

func (l *Log) cached(name string) *topic {
	l.topicsMu.Lock()
	defer l.topicsMu.Unlock()
	return l.topics[name]
}

// update changes what is known of a topic, if anything is.
func (l *Log) update(name string, change func(*topic)) {
	l.topicsMu.Lock()
	defer l.topicsMu.Unlock()
	if t := l.topics[name]; t != nil {
		changed := *t
		change(&changed)
		l.topics[name] = &changed
	}
}

func (l *Log) forget(name string) {
	l.topicsMu.Lock()
	defer l.topicsMu.Unlock()
	delete(l.topics, name)
}

// invalidate has a topic's leaders looked up before they are next used.
func (l *Log) invalidate(name string) { l.update(name, func(t *topic) { t.validUntil = time.Time{} }) }

// locate makes one attempt to give a topic with its leaders.
func (l *Log) locate(ctx context.Context, name string) (*topic, error) {
	known := l.cached(name)
	if known != nil && time.Now().Before(known.validUntil) {
		return known, nil
	}
	found, _, err := l.describe(ctx, name)
	switch {
	case err != nil:
		return nil, err
	case found[name] != nil:
		return found[name], nil
	case known != nil && time.Since(known.since) < propagationDelay:
		return nil, kerr.UnknownTopicOrPartition
	}
	l.forget(name)
	return nil, noTopic(name)
}

// describe asks about some topics, and gives those that exist and the number of brokers.
func (l *Log) describe(ctx context.Context, names ...string) (map[string]*topic, int, error) {
	request, byKafka := kmsg.NewPtrMetadataRequest(), map[string]string{}
	for _, name := range names {
		kafka := l.names.topic(name)
		byKafka[kafka] = name
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &kafka})
	}
	response, err := request.RequestWith(ctx, l.client)
	if err != nil {
		return nil, 0, err
	}
	found, fresh := map[string]*topic{}, []*topic(nil)
	for _, m := range response.Topics {
		switch err := kerr.ErrorForCode(m.ErrorCode); {
		case m.Topic == nil || errors.Is(err, kerr.UnknownTopicOrPartition):
			continue
		case err != nil:
			return nil, 0, fmt.Errorf("topic %q: %w", *m.Topic, err)
		}
		name := byKafka[*m.Topic]
		t := &topic{kafka: *m.Topic, uuid: m.TopicID, since: time.Now()}
		if known := l.cached(name); known != nil && known.uuid == t.uuid {
			*t = *known
		} else {
			t.Name, t.ID = name, xxhash.Sum64(append(t.uuid[:], t.kafka...))
			fresh = append(fresh, t)
		}
		slices.SortFunc(m.Partitions, func(a, b kmsg.MetadataResponseTopicPartition) int {
			return cmp.Compare(a.Partition, b.Partition)
		})
		t.Partitions, t.leaders, t.validUntil = int32(len(m.Partitions)), nil, time.Now().Add(describeInterval)
		for _, p := range m.Partitions {
			t.leaders = append(t.leaders, p.Leader)
		}
		found[name] = t
	}
	if err := l.readSettings(ctx, fresh); err != nil {
		return nil, 0, err
	}
	l.topicsMu.Lock()
	defer l.topicsMu.Unlock()
	for name, t := range found {
		if known := l.topics[name]; known != nil && known.declared && known.uuid == t.uuid {
			t.TopicConfig, t.settings, t.declared = known.TopicConfig, known.settings, true
		}
		l.topics[name] = t
	}
	return found, len(response.Brokers), nil
}

func (l *Log) readSettings(ctx context.Context, topics []*topic) error {
	var names []string
	for _, t := range topics {
		names = append(names, t.kafka)
	}
	described, err := kadm.NewClient(l.client).DescribeTopicConfigs(ctx, names...)
	if _, denied := errors.AsType[*kadm.AuthError](err); denied {
		return nil // one may have the right to use a topic, and not to see its settings
	} else if err != nil {
		return err
	}
	for _, t := range topics {
		resource, err := described.On(t.kafka, nil)
		err = cmp.Or(err, resource.Err)
		if err != nil {
			return fmt.Errorf("the settings of topic %q: %w", t.kafka, err)
		}
		t.settings = settings{}
		for _, c := range resource.Configs {
			if slices.Contains(settingNames(), c.Key) {
				t.settings[c.Key] = c.MaybeValue()
			}
		}
		t.settings.describe(&t.TopicConfig)
	}
	return nil
}

func (l *Log) topic(name string) (t *topic, err error) {
	if known := l.cached(name); known != nil {
		return known, nil
	}
	err = l.retry(l.running, func(ctx context.Context) error {
		t, err = l.locate(ctx, name)
		return err
	})
	return t, err
}

// Topic gives the config last declared here, or else what the brokers say.
func (l *Log) Topic(name string) (log.Topic, error) {
	t, err := l.topic(name)
	if err != nil {
		return log.Topic{}, err
	}
	return t.Topic, nil
}

// TopicNames lists the topics that have the prefix, but for those that any namespace keeps for itself.
func (l *Log) TopicNames(ctx context.Context) ([]string, error) {
	names, err := l.prefixed(ctx)
	hasHiddenPrefix := func(name string) bool { return strings.HasPrefix(name, kafkaclient.HiddenPrefix) }
	return slices.DeleteFunc(names, hasHiddenPrefix), err
}

// Created lists the topics that were created through this namespace, but for its hidden ones.
func (l *Log) Created() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(l.metadata.list(createdKey, ""))), isHidden)
}

func (l *Log) prefixed(ctx context.Context) (names []string, err error) {
	err = l.retry(ctx, func(ctx context.Context) error {
		response, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, l.client)
		if err != nil {
			return err
		}
		for _, t := range response.Topics {
			if t.Topic == nil || t.IsInternal {
				continue
			}
			if name, ours := strings.CutPrefix(*t.Topic, l.names.users); ours {
				names = append(names, name)
			}
		}
		return nil
	})
	slices.Sort(names)
	return names, err
}

// DeleteTopic implements [log.Cluster]. A topic that does not exist is no error.
func (l *Log) DeleteTopic(name string) error {
	defer l.forget(name)
	err := l.retry(l.running, func(ctx context.Context) error {
		_, err := kadm.NewClient(l.client).DeleteTopic(ctx, l.names.topic(name))
		if errors.Is(err, kerr.UnknownTopicOrPartition) {
			return nil
		}
		return err
	})
	if err != nil || isHidden(name) {
		return err
	}
	return l.writeMetadata(l.running, l.metadata.record(createdKey+name, nil))
}

// Trim implements [log.Cluster].
func (l *Log) Trim(ctx context.Context, before log.Position) error {
	defer l.poller.invalidate()
	return l.askLeader(ctx, before, func(ctx context.Context, t *topic) error {
		request := kmsg.NewPtrDeleteRecordsRequest()
		request.Topics = []kmsg.DeleteRecordsRequestTopic{{
			Topic:      t.kafka,
			Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: before.Partition, Offset: before.Offset}},
		}}
		response, err := request.RequestWith(ctx, l.client.Broker(int(t.leaders[before.Partition])))
		if err != nil {
			return err
		}
		if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
			return errNoAnswer
		}
		return kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
	})
}

var errNoAnswer = errors.New("the broker's answer leaves out the partition")

// askLeader retries a request about one partition, and follows its leader.
func (l *Log) askLeader(ctx context.Context, at log.Position, ask func(context.Context, *topic) error) error {
	return l.retry(ctx, func(ctx context.Context) error { return l.askLeaderOnce(ctx, at, ask) })
}

func (l *Log) askLeaderOnce(ctx context.Context, at log.Position, ask func(context.Context, *topic) error) error {
	t, err := l.locate(ctx, at.Topic)
	if err != nil {
		return err
	}
	if err := t.check(at.Partition); err != nil {
		return err
	}
	err = kerr.LeaderNotAvailable
	if t.leaders[at.Partition] >= 0 {
		err = ask(ctx, t)
	}
	if err != nil {
		l.invalidate(at.Topic)
		return fmt.Errorf("partition %d of topic %q: %w", at.Partition, t.kafka, err)
	}
	return nil
}
