package kafka

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/hub/group"
	"github.com/weir/weir/internal/log"
)

// offsetCommits gathers the offsets of a request that pass their checks, to be committed together.
type offsetCommits struct {
	conn    *conn
	refusal error // of them all
	offsets []group.KafkaOffset
	codes   []*int16 // where the outcome goes
}

func (b *offsetCommits) add(o group.KafkaOffset, outcome *int16) {
	t, err := b.conn.partition(access.Listen, o.Topic, o.Partition)
	if err == nil && len(o.Text) > group.MaxOffsetMetadata {
		err = kerr.OffsetMetadataTooLarge
	}
	*outcome = groupCode(cmp.Or(b.refusal, err))
	if *outcome == 0 {
		o.Topic = t.Name
		b.offsets = append(b.offsets, o)
		b.codes = append(b.codes, outcome)
	}
}

func (b *offsetCommits) commit(store func([]group.KafkaOffset) error) {
	if len(b.offsets) == 0 {
		return
	}
	result := groupCode(store(b.offsets))
	for _, outcome := range b.codes {
		*outcome = result
	}
}

func kafkaOffset(topic string, partition int32, offset int64, epoch int32, metadata *string) group.KafkaOffset {
	return group.KafkaOffset{
		Position:       log.Position{Topic: topic, Partition: partition, Offset: offset},
		OffsetMetadata: group.OffsetMetadata{LeaderEpoch: epoch, Text: text(metadata)},
	}
}

func (c *conn) offsetCommit(r *kmsg.OffsetCommitRequest) *kmsg.OffsetCommitResponse {
	response := kmsg.NewPtrOffsetCommitResponse()
	commits := offsetCommits{conn: c, refusal: c.allowGroup(access.Listen, r.Group)}
	for _, t := range r.Topics {
		answers := make([]kmsg.OffsetCommitResponseTopicPartition, len(t.Partitions))
		for i, p := range t.Partitions {
			answers[i].Partition = p.Partition
			commits.add(kafkaOffset(t.Topic, p.Partition, p.Offset, p.LeaderEpoch, p.Metadata), &answers[i].ErrorCode)
		}
		response.Topics = append(response.Topics, kmsg.OffsetCommitResponseTopic{Topic: t.Topic, Partitions: answers})
	}
	commits.commit(func(offsets []group.KafkaOffset) error {
		return c.namespace.Groups.CommitKafka(member(r.Group, r.MemberID, r.InstanceID, r.Generation), offsets)
	})
	return response
}
