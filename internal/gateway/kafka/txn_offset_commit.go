package kafka

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/hub/group"
)

func (c *conn) txnOffsetCommit(r *kmsg.TxnOffsetCommitRequest) *kmsg.TxnOffsetCommitResponse {
	response := kmsg.NewPtrTxnOffsetCommitResponse()
	commits := offsetCommits{conn: c, refusal: cmp.Or(c.allowTransactions(), c.allowGroup(access.Listen, r.Group))}
	for _, t := range r.Topics {
		answers := make([]kmsg.TxnOffsetCommitResponseTopicPartition, len(t.Partitions))
		for i, p := range t.Partitions {
			answers[i].Partition = p.Partition
			commits.add(kafkaOffset(t.Topic, p.Partition, p.Offset, p.LeaderEpoch, p.Metadata), &answers[i].ErrorCode)
		}
		response.Topics = append(response.Topics, kmsg.TxnOffsetCommitResponseTopic{
			Topic: t.Topic, Partitions: answers,
		})
	}
	commits.commit(func(offsets []group.KafkaOffset) error {
		who := c.txnClient(r.TransactionalID, r.ProducerID, r.ProducerEpoch)
		return c.namespace.Transactions.CommitOffsets(who, member(r.Group, r.MemberID, r.InstanceID, r.Generation), offsets)
	})
	return response
}
