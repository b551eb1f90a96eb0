package kafka

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/log"
)

func (c *conn) deleteRecords(r *kmsg.DeleteRecordsRequest) *kmsg.DeleteRecordsResponse {
	response := kmsg.NewPtrDeleteRecordsResponse()
	for _, t := range r.Topics {
		topic := kmsg.DeleteRecordsResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			first, err := c.deleteBefore(t.Topic, p)
			if err != nil {
				first = -1
			}
			topic.Partitions = append(topic.Partitions, kmsg.DeleteRecordsResponseTopicPartition{
				Partition: p.Partition, LowWatermark: first, ErrorCode: code(err),
			})
		}
		response.Topics = append(response.Topics, topic)
	}
	return response
}

func (c *conn) deleteBefore(name string, p kmsg.DeleteRecordsRequestTopicPartition) (first int64, err error) {
	t, err := c.partition(access.Manage, name, p.Partition)
	switch {
	case err != nil:
	case !strings.Contains(configsOf(t.TopicConfig).get(cleanupPolicy), "delete"):
		err = kerr.PolicyViolation
	case p.Offset == latest:
		_, p.Offset, err = c.namespace.Log.Bounds(t.Name, p.Partition)
	}
	if err != nil {
		return 0, err
	}
	return c.namespace.Log.DeleteBefore(log.Position{Topic: t.Name, Partition: p.Partition, Offset: p.Offset})
}
