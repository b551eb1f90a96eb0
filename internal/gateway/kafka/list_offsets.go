package kafka

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/hub"
)

// Timestamps that name a place.
const (
	latest       = -1
	earliest     = -2
	greatestTime = -3
)

func (c *conn) listOffsets(r *kmsg.ListOffsetsRequest) *kmsg.ListOffsetsResponse {
	response := kmsg.NewPtrListOffsetsResponse()
	for _, t := range r.Topics {
		topic := kmsg.ListOffsetsResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			at, err := c.findOffset(t.Topic, p, hub.Isolation(r.IsolationLevel))
			answer := kmsg.NewListOffsetsResponseTopicPartition()
			answer.Partition, answer.ErrorCode = p.Partition, code(err)
			if err == nil && at != hub.NotFound() {
				answer.Offset, answer.Timestamp, answer.LeaderEpoch = at.Offset, at.Millis, leaderEpoch
				answer.OldStyleOffsets = []int64{at.Offset}
			}
			topic.Partitions = append(topic.Partitions, answer)
		}
		response.Topics = append(response.Topics, topic)
	}
	return response
}

func (c *conn) findOffset(name string, p kmsg.ListOffsetsRequestTopicPartition, level hub.Isolation) (hub.Timed, error) {
	t, err := c.visibleTopic(name)
	if err = cmp.Or(err, checkEpoch(p.CurrentLeaderEpoch), c.ctx.Err()); err != nil {
		return hub.NotFound(), err
	}
	switch offsets, err := c.namespace.Log.Offsets(t.Name, p.Partition); {
	case err != nil || p.Timestamp == latest:
		return hub.Timed{Offset: offsets.End(level), Millis: -1}, err
	case p.Timestamp == earliest:
		return hub.Timed{Offset: offsets.First, Millis: -1}, nil
	case p.Timestamp == greatestTime:
		return c.namespace.Log.Newest(t.Name, p.Partition)
	case p.Timestamp < 0:
		return hub.NotFound(), kerr.UnsupportedVersion
	}
	return c.namespace.Log.FirstSince(t.Name, p.Partition, p.Timestamp, level)
}
