package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/log"
)

func (c *conn) initProducerID(r *kmsg.InitProducerIDRequest) *kmsg.InitProducerIDResponse {
	producer, err := c.newProducer(r)
	if err != nil {
		producer = log.Producer{ID: log.NoProducer, Epoch: -1}
	}
	return &kmsg.InitProducerIDResponse{ErrorCode: transactionCode(err, r.Version >= 4), ProducerID: producer.ID, ProducerEpoch: producer.Epoch}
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
		return c.hub.NewProducer()
	}
	return c.hub.ClaimTransactor(transactor(*r.TransactionalID, r.ProducerID, r.ProducerEpoch), duration(r.TransactionTimeoutMillis))
}

func transactor(name string, id int64, epoch int16) hub.Transactor {
	return hub.Transactor{Name: name, Producer: log.Producer{ID: id, Epoch: epoch}}
}
