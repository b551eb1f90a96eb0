package kafka

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/access"
)

// addOffsetsToTxn only opens the transaction, as the offsets are stored in it and not with their group.
func (c *conn) addOffsetsToTxn(r *kmsg.AddOffsetsToTxnRequest) *kmsg.AddOffsetsToTxnResponse {
	err := cmp.Or(c.allowTransactions(), c.allowGroup(access.Listen, r.Group))
	if err == nil {
		err = c.namespace.Transactions.AddPartitions(c.txnClient(r.TransactionalID, r.ProducerID, r.ProducerEpoch), nil)
	}
	return &kmsg.AddOffsetsToTxnResponse{ErrorCode: transactionCode(err, r.Version >= 2)}
}
