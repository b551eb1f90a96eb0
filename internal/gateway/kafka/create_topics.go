package kafka

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
)

const defaultPartitions = 1

func checkTopicName(name string) error {
	if err := plan.CheckTopicName(name); err != nil {
		return refuse(kerr.InvalidTopicException, "%v", err)
	}
	return nil
}

func (c *conn) createTopics(r *kmsg.CreateTopicsRequest) *kmsg.CreateTopicsResponse {
	response := kmsg.NewPtrCreateTopicsResponse()
	times := map[string]int{}
	for _, t := range r.Topics {
		times[t.Topic]++
	}
	for _, t := range r.Topics {
		config, err := c.planTopic(t)
		switch {
		case times[t.Topic] == 0: // a repeat, which has been answered
			continue
		case times[t.Topic] > 1 || len(r.Topics) > MaxEntries:
			err = refuse(kerr.InvalidRequest, "a request names up to %d topics, each once", MaxEntries)
		case err == nil && !r.ValidateOnly:
			err = c.namespace.Log.CreateTopic(config)
		}
		delete(times, t.Topic)
		answer := kmsg.NewCreateTopicsResponseTopic()
		answer.Topic = t.Topic
		answer.ErrorCode = code(err, errorCode{hub.ErrConflict, kerr.TopicAlreadyExists})
		answer.ErrorMessage = message(err)
		if err == nil {
			answer.NumPartitions, answer.ReplicationFactor = config.Partitions, 1
			for _, s := range settingsOf(config) {
				answer.Configs = append(answer.Configs, kmsg.CreateTopicsResponseTopicConfig{
					Name: s.name, Value: &s.value, Source: int8(s.source),
				})
			}
		}
		response.Topics = append(response.Topics, answer)
	}
	return response
}

func (c *conn) planTopic(t kmsg.CreateTopicsRequestTopic) (config log.TopicConfig, err error) {
	if err := cmp.Or(c.grant.Allow(access.Manage, t.Topic), checkTopicName(t.Topic)); err != nil {
		return config, err
	}
	if known, err := c.namespace.Log.Resolve(t.Topic); err == nil {
		return config, refuse(kerr.TopicAlreadyExists, "the topic %q exists already", known.Name)
	}
	config = log.TopicConfig{Name: t.Topic, Partitions: t.NumPartitions}
	if t.NumPartitions == -1 {
		config.Partitions = cmp.Or(int32(len(t.ReplicaAssignment)), defaultPartitions)
	}
	elsewhere := func(a kmsg.CreateTopicsRequestTopicReplicaAssignment) bool {
		return !slices.Equal(a.Replicas, []int32{brokerID})
	}
	switch err := config.Check(nil); {
	case err != nil:
		return config, refuse(kerr.InvalidPartitions, "%v", err)
	case t.ReplicationFactor != 1 && t.ReplicationFactor != -1:
		return config, refuse(kerr.InvalidReplicationFactor,
			"Weir is one broker, so the replication factor is 1 and not %d", t.ReplicationFactor)
	case slices.ContainsFunc(t.ReplicaAssignment, elsewhere):
		return config, refuse(kerr.InvalidReplicaAssignment, "the only broker is %d", brokerID)
	}
	configs := map[string]string{}
	for _, s := range t.Configs {
		if s.Value == nil {
			return config, refuse(kerr.InvalidConfig, "the config %q has no value", s.Name)
		}
		configs[s.Name] = *s.Value
	}
	err = configure(&config, configs)
	return config, err
}
