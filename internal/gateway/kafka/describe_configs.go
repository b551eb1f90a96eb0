package kafka

import (
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/hub/txn"
)

func (c *conn) describeConfigs(r *kmsg.DescribeConfigsRequest) *kmsg.DescribeConfigsResponse {
	response := kmsg.NewPtrDescribeConfigsResponse()
	for i, asked := range r.Resources {
		settings, err := c.settings(asked.ResourceType, asked.ResourceName)
		if i >= MaxEntries {
			settings, err = nil, kerr.InvalidRequest
		}
		answer := kmsg.DescribeConfigsResponseResource{
			ResourceType: asked.ResourceType, ResourceName: asked.ResourceName, ErrorCode: code(err), ErrorMessage: message(err),
		}
		for _, s := range settings {
			if len(asked.ConfigNames) == 0 || slices.Contains(asked.ConfigNames, s.name) {
				answer.Configs = append(answer.Configs, kmsg.DescribeConfigsResponseResourceConfig{
					Name: s.name, Value: &s.value, Source: s.source, IsDefault: s.source == kmsg.ConfigSourceDefaultConfig,
					ReadOnly: asked.ResourceType != kmsg.ConfigResourceTypeTopic,
				})
			}
		}
		response.Resources = append(response.Resources, answer)
	}
	return response
}

func (c *conn) settings(kind kmsg.ConfigResourceType, name string) ([]setting, error) {
	switch kind {
	case kmsg.ConfigResourceTypeTopic:
		t, err := c.visibleTopic(name)
		if err != nil {
			return nil, err
		}
		return settingsOf(t.TopicConfig), nil
	case kmsg.ConfigResourceTypeBroker:
		return brokerSettings(), nil
	default:
		return nil, refuse(kerr.InvalidRequest, "only topics and the broker have configs")
	}
}

// brokerSettings is those that tools and frameworks look at.
func brokerSettings() (all []setting) {
	for _, pair := range [][2]string{
		{"auto.create.topics.enable", "true"},
		{"default.replication.factor", "1"},
		{"delete.topic.enable", "true"},
		{"log.cleanup.policy", defaults[cleanupPolicy]},
		{"log.message.timestamp.type", defaults[timestampType]},
		{"log.retention.bytes", defaults[retentionBytes]},
		{"log.retention.ms", defaults[retentionMs]},
		{"message.max.bytes", defaults[maxMessage]},
		{"min.insync.replicas", "1"},
		{"num.partitions", strconv.Itoa(defaultPartitions)},
		{"transaction.max.timeout.ms", strconv.FormatInt(txn.MaxTimeout.Milliseconds(), 10)},
	} {
		all = append(all, setting{pair[0], pair[1], kmsg.ConfigSourceDefaultConfig})
	}
	return all
}
