package kafka

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/log"
)

// addPartitionsToTxn adds all or none.
func (c *conn) addPartitionsToTxn(r *kmsg.AddPartitionsToTxnRequest) *kmsg.AddPartitionsToTxnResponse {
	response := kmsg.NewPtrAddPartitionsToTxnResponse()
	refused := c.allowTransactions()
	var (
		partitions []log.Position
		outcomes   []*int16
		outcome    error
	)
	for _, t := range r.Topics {
		answers := make([]kmsg.AddPartitionsToTxnResponseTopicPartition, len(t.Partitions))
		for i, number := range t.Partitions {
			known, err := c.partition(access.Send, t.Topic, number)
			answers[i].Partition, answers[i].ErrorCode = number, code(cmp.Or(refused, err))
			if answers[i].ErrorCode != 0 {
				outcome = kerr.OperationNotAttempted
				continue
			}
			partitions = append(partitions, log.Position{Topic: known.Name, Partition: number})
			outcomes = append(outcomes, &answers[i].ErrorCode)
		}
		response.Topics = append(response.Topics, kmsg.AddPartitionsToTxnResponseTopic{
			Topic: t.Topic, Partitions: answers,
		})
	}
	if outcome == nil && len(partitions) > 0 {
		who := c.txnClient(r.TransactionalID, r.ProducerID, r.ProducerEpoch)
		outcome = c.namespace.Transactions.AddPartitions(who, partitions)
	}
	for _, o := range outcomes {
		*o = transactionCode(outcome, r.Version >= 2)
	}
	return response
}
