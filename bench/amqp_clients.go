package main

import (
	"context"
	"errors"
	"strconv"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
)

func eventHubsConnection(port string) string {
	return "Endpoint=sb://127.0.0.1:" + port + "/;" +
		"SharedAccessKeyName=bench;SharedAccessKey=bench-key;UseDevelopmentEmulator=true"
}

// sendAMQP fills each batch, and waits until it is accepted before it begins the next.
func sendAMQP(ctx context.Context, port string, partition int, bodies [][]byte) error {
	producer, err := azeventhubs.NewProducerClientFromConnectionString(eventHubsConnection(port), "events", nil)
	if err != nil {
		return err
	}
	defer producer.Close(ctx)
	for len(bodies) > 0 {
		options := &azeventhubs.EventDataBatchOptions{PartitionID: new(strconv.Itoa(partition))}
		batch, err := producer.NewEventDataBatch(ctx, options)
		for err == nil && len(bodies) > 0 {
			if err = batch.AddEventData(&azeventhubs.EventData{Body: bodies[0]}, nil); err == nil {
				bodies = bodies[1:]
			}
		}
		if err == nil || errors.Is(err, azeventhubs.ErrEventDataTooLarge) {
			err = producer.SendEventDataBatch(ctx, batch, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func receiveAMQP(ctx context.Context, port string, partition, count int, take func([]byte)) error {
	consumer, err := azeventhubs.NewConsumerClientFromConnectionString(eventHubsConnection(port),
		"events", azeventhubs.DefaultConsumerGroup, nil)
	if err != nil {
		return err
	}
	defer consumer.Close(ctx)
	reader, err := consumer.NewPartitionClient(strconv.Itoa(partition), &azeventhubs.PartitionClientOptions{
		StartPosition: azeventhubs.StartPosition{Earliest: new(true)},
	})
	for err == nil && count > 0 {
		var events []*azeventhubs.ReceivedEventData
		events, err = reader.ReceiveEvents(ctx, min(count, 100), nil)
		for _, e := range events {
			take(e.Body)
		}
		count -= len(events)
	}
	return err
}

func franzClient(port string, options ...kgo.Opt) (*kgo.Client, error) {
	login := plain.Auth{User: "bench", Pass: "bench-key"}.AsMechanism()
	return kgo.NewClient(append(options, kgo.SeedBrokers("127.0.0.1:"+port), kgo.SASL(login))...)
}

// sendKafka has the client's defaults, under which several batches are on their way at once, but no compression.
func sendKafka(ctx context.Context, port string, partition int, bodies [][]byte) error {
	client, err := franzClient(port,
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()))
	if err != nil {
		return err
	}
	defer client.Close()
	first := kgo.AbortingFirstErrPromise(client)
	for _, body := range bodies {
		client.Produce(ctx, &kgo.Record{Topic: "events", Partition: int32(partition), Value: body}, first.Promise())
	}
	return first.Err()
}

func receiveKafka(ctx context.Context, port string, partition, count int, take func([]byte)) error {
	start := map[string]map[int32]kgo.Offset{"events": {int32(partition): kgo.NewOffset().AtStart()}}
	client, err := franzClient(port, kgo.ConsumePartitions(start))
	if err != nil {
		return err
	}
	defer client.Close()
	for err == nil && count > 0 {
		fetches := client.PollFetches(ctx)
		fetches.EachRecord(func(r *kgo.Record) { take(r.Value) })
		count, err = count-fetches.NumRecords(), fetches.Err()
	}
	return err
}
