package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/hub/txn"
	"github.com/weir/weir/internal/log"
)

func (c *conn) initProducerID(r *kmsg.InitProducerIDRequest) *kmsg.InitProducerIDResponse {
	producer, err := c.newProducer(r)
	if err != nil {
		producer = log.Producer{ID: log.NoProducer, Epoch: -1}
	}
	return &kmsg.InitProducerIDResponse{
		ErrorCode: transactionCode(err, r.Version >= 4), ProducerID: producer.ID, ProducerEpoch: producer.Epoch,
	}
}

func (c *conn) newProducer(r *kmsg.InitProducerIDRequest) (none log.Producer, err error) {
	switch err := c.allowTransactions(); {
	case err != nil && r.TransactionalID == nil:
		return none, kerr.ClusterAuthorizationFailed
	case err != nil:
		return none, err
	case (r.ProducerID < 0) != (r.ProducerEpoch < 0):
		return none, kerr.InvalidRequest
	case r.TransactionalID == nil:
		return c.namespace.Log.NewProducer()
	}
	who := c.txnClient(*r.TransactionalID, r.ProducerID, r.ProducerEpoch)
	return c.namespace.Transactions.InitProducer(who, duration(r.TransactionTimeoutMillis))
}

func (c *conn) txnClient(name string, id int64, epoch int16) txn.Client {
	may := func(right access.Right) func(string, int32) bool {
		return func(topic string, partition int32) bool {
			return c.grant.AllowPartition(right, topic, partition) == nil
		}
	}
	return txn.Client{
		Name: name, Producer: log.Producer{ID: id, Epoch: epoch}, MaySend: may(access.Send),
		MayRead: may(access.Listen),
	}
}
