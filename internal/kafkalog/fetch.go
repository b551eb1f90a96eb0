package kafkalog

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
)

const (
	defaultFetch = 1 << 20
	maxFetch     = 32 << 20
)

var decompressor = kgo.DefaultDecompressor()

// fetchOptions is how much to fetch, how long the broker may wait for any, and where to put it.
type fetchOptions struct {
	maxBytes int
	wait     time.Duration
	spent    []event.Event
}

// Fetch implements [log.Cluster].
func (l *Log) Fetch(ctx context.Context, from log.Position, maxBytes int, spent []event.Event) (f log.Fetched, err error) {
	err = l.askLeader(ctx, from, func(ctx context.Context, t *topic) error {
		f, err = l.fetch(ctx, l.client, t, from, fetchOptions{maxBytes: maxBytes, spent: spent})
		return err
	})
	return f, err
}

// fetch makes one attempt, and passes over what retention has removed.
func (l *Log) fetch(
	ctx context.Context, client *kgo.Client, t *topic, from log.Position, o fetchOptions,
) (log.Fetched, error) {
	f, err := fetchAt(ctx, client, t, from, o)
	if !errors.Is(err, kerr.OffsetOutOfRange) {
		return f, err
	}
	offsets, err := l.offsets(ctx, []string{t.Name}, firstOffset)
	if err != nil {
		return f, err
	}
	first := offsets[t.Name][from.Partition]
	if first <= from.Offset {
		return f, permanent{fmt.Errorf("%w: it ends before offset %d, so it has been created anew or has lost events",
			log.ErrCorrupt, from.Offset)}
	}
	expired := first - from.Offset
	from.Offset = first
	f, err = l.fetch(ctx, client, t, from, o)
	f.Expired += expired
	return f, err
}

func fetchAt(
	ctx context.Context, client *kgo.Client, t *topic, from log.Position, o fetchOptions,
) (f log.Fetched, err error) {
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.Partition, partition.FetchOffset = from.Partition, from.Offset
	partition.PartitionMaxBytes = int32(min(max(o.maxBytes, 1), maxFetch))
	request := kmsg.NewPtrFetchRequest()
	request.MaxWaitMillis = int32(o.wait.Milliseconds())
	request.MinBytes, request.MaxBytes = 1, partition.PartitionMaxBytes
	request.IsolationLevel = readCommitted
	request.SessionEpoch = -1 // no fetch session
	request.Topics = []kmsg.FetchRequestTopic{
		{Topic: t.kafka, TopicID: t.uuid, Partitions: []kmsg.FetchRequestTopicPartition{partition}},
	}
	response, err := request.RequestWith(ctx, client.Broker(int(t.leaders[from.Partition])))
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		return f, err
	}
	if len(response.Topics) == 0 || len(response.Topics[0].Partitions) == 0 {
		return log.Fetched{Next: from.Offset}, nil // as a broker answers a client that is over its quota
	}
	answer := &response.Topics[0].Partitions[0]
	if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
		return f, err
	}
	records := arenas.Get().(*arena)
	defer records.release()
	parsed, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{
		Offset: from.Offset, IsolationLevel: kgo.ReadCommitted(), Partition: from.Partition, Pools: []kgo.Pool{records},
	}, answer, decompressor, nil)
	if parsed.Err != nil {
		return f, permanent{fmt.Errorf("%w: %w", log.ErrCorrupt, parsed.Err)}
	}
	f.Events, f.Writers = eventsOf(parsed.Records, t.Name, o.spent)
	f.Next = next
	return f, nil
}
