package kafka

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/interop/internal/harness"
)

// repeat calls step until the function that it returns is called, or the test ends.
func repeat(t *testing.T, step func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		for ctx.Err() == nil {
			if err := step(ctx); err != nil && ctx.Err() == nil {
				t.Error(err)
				return
			}
		}
	})
	t.Cleanup(running.Wait)
	return func() { cancel(); running.Wait() }
}

// printAll writes what a consumer reads, as "key:value" lines.
func printAll(t *testing.T, consumer *kgo.Client, out io.Writer) (stop func()) {
	return repeat(t, func(ctx context.Context) error {
		fetches := consumer.PollFetches(ctx)
		for record := range fetches.RecordsAll() {
			fmt.Fprintf(out, "%s:%s\n", record.Key, record.Value)
		}
		return fetches.Err()
	})
}

func franzGo(*testing.T) client {
	codecs := map[string]kgo.CompressionCodec{
		"gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	}
	return client{
		codecs: allCodecs(),
		produce: func(t *testing.T, b *broker, codec string, events []string) {
			var records []*kgo.Record
			for _, event := range events {
				key, value, _ := strings.Cut(event, ":")
				records = append(records, kgo.KeyStringRecord(key, value))
			}
			producer := b.franz(t, kgo.DefaultProduceTopic(topic), kgo.ProducerBatchCompression(codecs[codec]), kgo.RecordDeliveryTimeout(harness.Patience))
			harness.Must(t, producer.ProduceSync(t.Context(), records...).FirstErr())
		},
		join: func(t *testing.T, b *broker, out io.Writer) func() {
			consumer := b.franz(t, kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.FetchMaxWait(200*time.Millisecond),
				kgo.AutoCommitInterval(100*time.Millisecond), kgo.HeartbeatInterval(200*time.Millisecond))
			stop := printAll(t, consumer, out)
			return func() { stop(); consumer.Close() }
		},
	}
}

func saramaClient(*testing.T) client {
	return client{
		codecs: allCodecs(),
		produce: func(t *testing.T, b *broker, codec string, events []string) {
			config := sarama.NewConfig()
			config.Producer.Return.Successes = true
			config.Net.MaxOpenRequests = 1 // else a retry may reorder
			harness.Must(t, config.Producer.Compression.UnmarshalText([]byte(codec)))
			producer, err := sarama.NewSyncProducer([]string{b.addr}, config)
			harness.Must(t, err)
			defer producer.Close()
			var messages []*sarama.ProducerMessage
			for _, event := range events {
				key, value, _ := strings.Cut(event, ":")
				messages = append(messages, &sarama.ProducerMessage{Topic: topic, Key: sarama.StringEncoder(key), Value: sarama.StringEncoder(value)})
			}
			harness.Must(t, producer.SendMessages(messages))
		},
		join: func(t *testing.T, b *broker, out io.Writer) func() {
			config := sarama.NewConfig()
			config.Consumer.Offsets.Initial = sarama.OffsetOldest
			config.Consumer.Offsets.AutoCommit.Interval = 100 * time.Millisecond
			config.Consumer.Group.Heartbeat.Interval = 200 * time.Millisecond
			consumer, err := sarama.NewConsumerGroup([]string{b.addr}, group, config)
			harness.Must(t, err)
			t.Cleanup(func() { consumer.Close() })
			stop := repeat(t, func(ctx context.Context) error { return consumer.Consume(ctx, []string{topic}, saramaPrinter{out}) })
			return func() { stop(); harness.Must(t, consumer.Close()) }
		},
	}
}

type saramaPrinter struct{ out io.Writer }

func (saramaPrinter) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (saramaPrinter) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (p saramaPrinter) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		fmt.Fprintf(p.out, "%s:%s\n", message.Key, message.Value)
		session.MarkMessage(message, "")
	}
	return nil
}
