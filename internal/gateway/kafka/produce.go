package kafka

import (
	"cmp"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/log"
)

// checkedProduce is a Produce request between the check of its batches and their commits.
type checkedProduce struct {
	response *kmsg.ProduceResponse
	batches  []log.Produced
	accepted []acceptedBatch // one for each batch
	load     access.Load
	expanded int
	refusal  error // the first
}

type acceptedBatch struct {
	answer     *kmsg.ProduceResponseTopicPartition
	topic      string
	load       access.Load
	appendTime bool
}

// produce queues the batches. Finish waits for them, and gives nil if the client wants no answer.
func (c *conn) produce(r *kmsg.ProduceRequest) (finish func() kmsg.Response) {
	p := c.checkBatches(r)
	var pending []log.Pending
	if len(p.batches) > 0 {
		c.reading.start() // a client over its quota may wait, but not with memory that others need
		debt, err := c.grant.Borrow(c.ctx, p.load)
		c.reading.stop()
		if err != nil {
			return func() kmsg.Response {
				c.disconnect(nil)
				return nil
			}
		}
		p.response.ThrottleMillis = millis(debt)
		pending = c.namespace.Transactions.Produce(p.batches)
	}
	grant, topics := c.grant, c.namespace.Log
	return func() kmsg.Response {
		for i, a := range p.accepted {
			receipt, err := pending[i].Wait()
			a.answer.LogStartOffset, _, _ = topics.Bounds(a.topic, a.answer.Partition)
			grant.Settle(a.load, receipt.Seq != 0)
			if err != nil {
				p.refuse(a.answer, err)
				continue
			}
			a.answer.BaseOffset = receipt.Starts[0].Offset
			if a.appendTime {
				a.answer.LogAppendTime = log.Millis(receipt.Arrived)
			}
		}
		if r.Acks != 0 {
			return p.response
		}
		if p.refusal != nil { // with no answer to send, disconnecting is the only way to tell the client
			c.disconnect(p.refusal)
		}
		return nil
	}
}

func (c *conn) checkBatches(r *kmsg.ProduceRequest) *checkedProduce {
	c.door.decompressing <- struct{}{}
	defer func() { <-c.door.decompressing }()
	p := &checkedProduce{response: &kmsg.ProduceResponse{Topics: make([]kmsg.ProduceResponseTopic, len(r.Topics))}}
	for i, t := range r.Topics {
		answers := make([]kmsg.ProduceResponseTopicPartition, len(t.Partitions))
		p.response.Topics[i] = kmsg.ProduceResponseTopic{Topic: t.Topic, Partitions: answers}
		for j, sent := range t.Partitions {
			answers[j].Default()
			answers[j].Partition, answers[j].BaseOffset = sent.Partition, -1
			if err := c.checkBatch(p, r, t.Topic, sent, &answers[j]); err != nil {
				p.refuse(&answers[j], err)
			}
		}
	}
	return p
}

// checkBatch checks one partition's batch, and adds it to p.
func (c *conn) checkBatch(
	p *checkedProduce, r *kmsg.ProduceRequest, name string,
	sent kmsg.ProduceRequestTopicPartition, answer *kmsg.ProduceResponseTopicPartition,
) error {
	t, err := c.partition(access.Send, name, sent.Partition)
	switch {
	case err != nil:
		return err
	case r.Version < 3:
		return refuse(kerr.UnsupportedVersion, "Produce is served from version 3, which came with Kafka 0.11")
	case r.Acks < -1 || r.Acks > 1:
		return kerr.InvalidRequiredAcks
	case r.Version < 7 && log.UsesZstd(sent.Records):
		return kerr.UnsupportedCompressionType
	case p.expanded > MaxProduceExpanded:
		return refuse(kerr.RecordListTooLarge, "the batches of one request take up to %d MB once decompressed",
			MaxProduceExpanded>>20)
	}
	a := acceptedBatch{answer: answer, topic: t.Name, appendTime: t.Kafka[timestampType] == appendTime}
	batch, err := log.Produce(sent.Records, sent.Partition, log.ProduceRules{
		TopicConfig: t.TopicConfig, AppendTime: a.appendTime, Measure: a.load.Add,
	})
	p.expanded += batch.Expanded
	if err != nil {
		if bad, ok := errors.AsType[*log.RecordError](err); ok {
			answer.ErrorRecords = []kmsg.ProduceResponseTopicPartitionErrorRecord{
				{RelativeOffset: int32(bad.Index), ErrorMessage: message(err)},
			}
			answer.LogStartOffset, _, _ = c.namespace.Log.Bounds(t.Name, sent.Partition)
		}
		return err
	}
	if batch.Transactional && r.TransactionID == nil {
		return kerr.TransactionalIDAuthorizationFailed
	}
	p.batches = append(p.batches, batch)
	p.accepted = append(p.accepted, a)
	p.load.Events += a.load.Events
	p.load.Bytes += a.load.Bytes
	return nil
}

func (p *checkedProduce) refuse(answer *kmsg.ProduceResponseTopicPartition, err error) {
	answer.ErrorCode, answer.ErrorMessage = code(err), message(err)
	p.refusal = cmp.Or(p.refusal, err)
}
