package kafka

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/hub/group"
	"github.com/weir/weir/internal/log"
)

func (c *conn) offsetFetch(r *kmsg.OffsetFetchRequest) *kmsg.OffsetFetchResponse {
	refused := c.allowGroup(access.Listen, r.Group)
	response := &kmsg.OffsetFetchResponse{ErrorCode: groupCode(refused)}
	if refused != nil && r.Version >= 2 {
		return response
	}
	all := c.namespace.Groups.KafkaOffsets(r.Group)
	stored := map[log.Position]group.KafkaOffset{}
	for _, o := range all {
		stored[log.Position{Topic: o.Topic, Partition: o.Partition}] = o
	}
	if r.Topics == nil {
		r.Topics = topicsOf(all)
	}
	answered := map[log.Position]bool{}
	for _, t := range r.Topics {
		topic := kmsg.OffsetFetchResponseTopic{Topic: t.Topic}
		known, _ := c.namespace.Log.Resolve(t.Topic)
		err := cmp.Or(refused, c.grant.Allow(access.Listen, t.Topic))
		for _, number := range t.Partitions {
			at := log.Position{Topic: known.Name, Partition: number}
			o, found := stored[at]
			answer := kmsg.OffsetFetchResponseTopicPartition{
				Partition: number, Offset: -1, LeaderEpoch: -1, Metadata: new(""), ErrorCode: groupCode(err),
			}
			switch {
			case err != nil || !found:
			case answered[at]: // repeats are dropped, or a small request could ask for a huge answer
				continue
			case o.Pending && r.RequireStable:
				answer.ErrorCode = kerr.UnstableOffsetCommit.Code
			default:
				answer.Offset, answer.LeaderEpoch, answer.Metadata = o.Offset, o.LeaderEpoch, &o.Text
				answered[at] = true
			}
			topic.Partitions = append(topic.Partitions, answer)
		}
		response.Topics = append(response.Topics, topic)
	}
	return response
}

func topicsOf(offsets []group.KafkaOffset) (topics []kmsg.OffsetFetchRequestTopic) {
	slices.SortFunc(offsets, func(a, b group.KafkaOffset) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	for i, o := range offsets {
		if i == 0 || o.Topic != offsets[i-1].Topic {
			topics = append(topics, kmsg.OffsetFetchRequestTopic{Topic: o.Topic})
		}
		last := &topics[len(topics)-1]
		last.Partitions = append(last.Partitions, o.Partition)
	}
	return topics
}
