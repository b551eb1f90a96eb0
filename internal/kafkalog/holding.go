package kafkalog

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/log"
)

const (
	// minHoldingAge is the age from which an open transaction is reported. Every commit of Weir's own is a brief one.
	minHoldingAge = 2 * time.Second
	// holdingTimeout bounds a look at the transactions, which a status waits for.
	holdingTimeout = 2 * time.Second
)

var _ log.Transactional = (*Log)(nil)

// Holding implements [log.Transactional]. It goes by the offsets that Bounds last had.
func (l *Log) Holding(positions []log.Position) *log.OpenTransaction {
	ctx, cancel := context.WithTimeout(l.running, holdingTimeout)
	defer cancel()
	for _, at := range positions {
		extent, known := l.lastExtent(at)
		if !known || extent.Stable >= extent.Written || at.Offset < extent.Stable {
			continue
		}
		at.Offset = extent.Stable
		batch, err := l.uncommittedBatch(ctx, at)
		if err != nil {
			continue
		}
		since := time.UnixMilli(batch.MaxTimestamp)
		if time.Since(since).Abs() > minHoldingAge {
			id := l.transactionalID(ctx, batch.ProducerID)
			return &log.OpenTransaction{Position: at, ID: id, Producer: batch.ProducerID, Since: since}
		}
	}
	return nil
}

func (l *Log) lastExtent(at log.Position) (extent log.Extent, known bool) {
	l.poller.mu.Lock()
	defer l.poller.mu.Unlock()
	if extents := l.poller.bounds[at.Topic].extents; int(at.Partition) < len(extents) {
		return extents[at.Partition], true
	}
	return extent, false
}

// uncommittedBatch reads the batch at a position. Unlike DescribeProducers, that works with every broker.
func (l *Log) uncommittedBatch(ctx context.Context, at log.Position) (batch kmsg.RecordBatch, err error) {
	err = l.askLeaderOnce(ctx, at, func(ctx context.Context, t *topic) error {
		partition := kmsg.NewFetchRequestTopicPartition()
		partition.Partition, partition.FetchOffset = at.Partition, at.Offset
		partition.PartitionMaxBytes = 1 // a broker gives the first batch whole
		request := kmsg.NewPtrFetchRequest()
		request.MaxBytes, request.SessionEpoch = 1, -1
		request.Topics = []kmsg.FetchRequestTopic{
			{Topic: t.kafka, TopicID: t.uuid, Partitions: []kmsg.FetchRequestTopicPartition{partition}},
		}
		response, err := request.RequestWith(ctx, l.client.Broker(int(t.leaders[at.Partition])))
		if err != nil {
			return err
		}
		if len(response.Topics) == 0 || len(response.Topics[0].Partitions) == 0 {
			return errNoAnswer
		}
		return batch.ReadFrom(response.Topics[0].Partitions[0].RecordBatches)
	})
	return batch, err
}

// transactionalID is empty where the brokers list no transactions, or this client may not describe the producer's.
func (l *Log) transactionalID(ctx context.Context, producer int64) string {
	listed, _ := kadm.NewClient(l.client).ListTransactions(ctx, []int64{producer}, nil) // some brokers may have answered
	for id := range listed {
		return id
	}
	return ""
}
