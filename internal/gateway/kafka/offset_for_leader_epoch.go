package kafka

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// offsetForLeaderEpoch gives the end, since nothing that was ever read is taken back.
func (c *conn) offsetForLeaderEpoch(r *kmsg.OffsetForLeaderEpochRequest) *kmsg.OffsetForLeaderEpochResponse {
	response := kmsg.NewPtrOffsetForLeaderEpochResponse()
	for _, t := range r.Topics {
		topic := kmsg.OffsetForLeaderEpochResponseTopic{Topic: t.Topic}
		known, refused := c.visibleTopic(t.Topic)
		for _, p := range t.Partitions {
			answer := kmsg.OffsetForLeaderEpochResponseTopicPartition{
				Partition: p.Partition, LeaderEpoch: -1, EndOffset: -1,
			}
			offsets, err := c.namespace.Log.Offsets(known.Name, p.Partition)
			answer.ErrorCode = code(cmp.Or(refused, err, checkEpoch(p.CurrentLeaderEpoch)))
			if answer.ErrorCode == 0 && p.LeaderEpoch == leaderEpoch {
				answer.LeaderEpoch, answer.EndOffset = leaderEpoch, offsets.Next
			}
			topic.Partitions = append(topic.Partitions, answer)
		}
		response.Topics = append(response.Topics, topic)
	}
	return response
}
