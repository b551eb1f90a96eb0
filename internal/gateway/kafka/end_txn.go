package kafka

import "github.com/twmb/franz-go/pkg/kmsg"

func (c *conn) endTxn(r *kmsg.EndTxnRequest) *kmsg.EndTxnResponse {
	err := c.allowTransactions()
	if err == nil {
		err = c.namespace.Transactions.End(c.txnClient(r.TransactionalID, r.ProducerID, r.ProducerEpoch), r.Commit)
	}
	return &kmsg.EndTxnResponse{ErrorCode: transactionCode(err, r.Version >= 2)}
}
