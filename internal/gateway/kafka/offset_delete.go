package kafka

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/hub"
)

func (c *conn) offsetDelete(r *kmsg.OffsetDeleteRequest) *kmsg.OffsetDeleteResponse {
	_, missing := c.namespace.Groups.Status(r.Group)
	response := &kmsg.OffsetDeleteResponse{ErrorCode: groupCode(cmp.Or(c.allowGroup(access.Manage, r.Group), missing))}
	if response.ErrorCode != 0 {
		return response
	}
	for _, t := range r.Topics {
		topic := kmsg.OffsetDeleteResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			known, err := c.partition(access.Manage, t.Topic, p.Partition)
			if err == nil {
				err = c.namespace.Groups.DeleteOffset(r.Group, known.Name, p.Partition)
			}
			topic.Partitions = append(topic.Partitions, kmsg.OffsetDeleteResponseTopicPartition{
				Partition: p.Partition, ErrorCode: groupCode(err, errorCode{hub.ErrConflict, kerr.GroupSubscribedToTopic}),
			})
		}
		response.Topics = append(response.Topics, topic)
	}
	return response
}
