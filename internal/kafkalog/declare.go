package kafkalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/log"
)

const safeReplicas = 3

// Declare implements [log.Log].
func (l *Log) Declare(c log.TopicConfig) error { return l.DeclareAll(c) }

// DeclareAll creates the topics that are missing. It brings the settings of
// those that Weir created up to date, and only warns about the others.
func (l *Log) DeclareAll(configs ...log.TopicConfig) error {
	if len(configs) == 0 {
		return nil
	}
	configs, notes := l.keepLasting(configs)
	var names []string
	for _, c := range configs {
		if err := c.Check(nil); err != nil {
			return err
		}
		names = append(names, c.Name)
	}
	var found map[string]*topic
	created := map[string]bool{}
	err := l.retry(l.running, func(ctx context.Context) (err error) {
		var brokers int
		found, brokers, err = l.describe(ctx, names...)
		if err != nil {
			return err
		}
		request := kmsg.NewPtrCreateTopicsRequest()
		for i, c := range configs {
			if found[c.Name] == nil && slices.Index(names, c.Name) == i {
				request.Topics = append(request.Topics, l.creation(c, l.wanted(c, configs), brokers))
			}
		}
		if len(request.Topics) == 0 {
			return nil
		}
		return cmp.Or(l.create(ctx, request, created), errors.New("the brokers do not show the new topics yet"))
	})
	if err != nil {
		return err
	}
	for _, c := range configs {
		t := found[c.Name]
		if err := c.Check(&t.Topic); err != nil {
			return err
		}
		if created[t.kafka] && !isHidden(c.Name) {
			notes = append(notes, l.metadata.record(createdKey+c.Name, t.identity()))
		}
		now := l.adjust(t, l.wanted(c, configs), created[t.kafka])
		l.update(c.Name, func(t *topic) { t.TopicConfig, t.settings, t.declared = c, now, true })
	}
	return l.writeMetadata(l.running, notes...)
}

func (t *topic) identity() []byte { return strconv.AppendUint(nil, t.ID, 16) }

// wanted gives the settings for c. The topics in its LookedUpBy may be in beside, and not exist yet.
func (l *Log) wanted(c log.TopicConfig, beside []log.TopicConfig) settings {
	var versions time.Duration
	for _, name := range c.LookedUpBy {
		if i := slices.IndexFunc(beside, func(c log.TopicConfig) bool { return c.Name == name }); i >= 0 {
			versions = max(versions, cmp.Or(beside[i].Retention, forever))
		} else if t, err := l.topic(name); err == nil {
			versions = max(versions, cmp.Or(t.Retention, forever))
		}
	}
	if l.Held(c.Name) != nil {
		c.Retention = 0
	}
	return settingsOf(c, versions)
}

func (l *Log) creation(c log.TopicConfig, s settings, brokers int) kmsg.CreateTopicsRequestTopic {
	t := kmsg.CreateTopicsRequestTopic{Topic: l.names.topic(c.Name), NumPartitions: c.Partitions}
	if l.options.Replicas != nil {
		t.ReplicationFactor = l.options.Replicas(c.Name)
	}
	t.ReplicationFactor = cmp.Or(t.ReplicationFactor, int16(min(brokers, safeReplicas)))
	s["message.timestamp.type"] = "LogAppendTime"
	if t.ReplicationFactor >= safeReplicas {
		s.set("min.insync.replicas", 2)
	}
	if isHidden(c.Name) && c.Compact {
		s.set("segment.bytes", smallSegment)
	} else if isHidden(c.Name) {
		s.set("segment.bytes", 8*smallSegment) // so that trimming frees the disk
	}
	for name, value := range s {
		t.Configs = append(t.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	return t
}

// create notes which topics it made. Another process may have been quicker.
func (l *Log) create(ctx context.Context, request *kmsg.CreateTopicsRequest, created map[string]bool) error {
	response, err := request.RequestWith(ctx, l.client)
	if err != nil {
		return err
	}
	for _, t := range response.Topics {
		switch refusal := kerr.ErrorForCode(t.ErrorCode); {
		case refusal == nil:
			created[t.Topic] = true
		case errors.Is(refusal, kerr.TopicAlreadyExists):
		case t.ErrorMessage != nil && !isRetriable(refusal):
			err = permanent{fmt.Errorf("cannot create the Kafka topic %q: %s", t.Topic, *t.ErrorMessage)}
		default:
			err = fmt.Errorf("cannot create the Kafka topic %q: %w", t.Topic, refusal)
		}
	}
	return err
}

// adjust changes a topic's settings if Weir created it, and gives those that it has afterwards.
func (l *Log) adjust(t *topic, wanted settings, isNew bool) settings {
	var changes []kadm.AlterConfig
	for name, value := range wanted {
		if t.settings[name] != value {
			changes = append(changes, kadm.AlterConfig{Op: kadm.SetConfig, Name: name, Value: &value})
		}
	}
	if isNew || len(changes) == 0 {
		return wanted
	}
	if t.settings == nil {
		return nil
	}
	if !l.owns(t) {
		if !t.declared {
			for _, name := range t.settings.shortfall(wanted) {
				l.options.Logger.Warn("a Kafka topic differs from the file, and is left as it is because Weir did not create it",
					"topic", t.kafka, "setting", name, "is", t.settings[name], "wanted", wanted[name])
			}
		}
		return t.settings
	}
	if err := l.alter(l.running, t, changes...); err != nil {
		l.options.Logger.Warn("cannot change the settings of a Kafka topic", "topic", t.kafka, "cause", err)
		return t.settings
	}
	return wanted
}
