package amqp

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/weir/weir/interop/internal/harness"
)

func (h *hub) producer(topic string) *azeventhubs.ProducerClient {
	p, err := azeventhubs.NewProducerClientFromConnectionString(h.connection(), topic, &azeventhubs.ProducerClientOptions{RetryOptions: noRetries()})
	harness.Must(h.t, err)
	h.t.Cleanup(func() { _ = p.Close(context.Background()) }) // the hub may have been killed
	return p
}

func (h *hub) kafkaClient(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(h.kafka), kgo.SASL(plain.Auth{User: "$ConnectionString", Pass: h.connection()}.AsMechanism()))...)
	harness.Must(h.t, err)
	h.t.Cleanup(client.Close)
	return client
}

func sendBatch(ctx context.Context, p *azeventhubs.ProducerClient, key string, events ...*azeventhubs.EventData) error {
	batch, err := p.NewEventDataBatch(ctx, &azeventhubs.EventDataBatchOptions{PartitionKey: optional(key)})
	for i := 0; i < len(events) && err == nil; i++ {
		err = batch.AddEventData(events[i], nil)
	}
	if err != nil {
		return err
	}
	return p.SendEventDataBatch(ctx, batch, nil)
}

// first reads so many events from partition 0.
func (h *hub) first(topic string, count int) []*azeventhubs.ReceivedEventData {
	ctx, cancel := context.WithTimeout(h.t.Context(), harness.Patience)
	defer cancel()
	consumer, err := azeventhubs.NewConsumerClientFromConnectionString(h.connection(), topic, azeventhubs.DefaultConsumerGroup, nil)
	harness.Must(h.t, err)
	defer consumer.Close(ctx)
	partition, err := consumer.NewPartitionClient("0", &azeventhubs.PartitionClientOptions{StartPosition: azeventhubs.StartPosition{Earliest: new(true)}})
	harness.Must(h.t, err)
	events, err := partition.ReceiveEvents(ctx, count, nil)
	harness.Must(h.t, err)
	return events
}

func TestEventsCrossTheDoorsAndAPipelineUnchanged(t *testing.T) {
	t.Parallel()
	h := startHub(t, `
topics: {in: {}, mirror: {}}
pipelines:
  copy: {from: in, steps: [filter: $key != "none"], to: copied}
  shape: {from: in, steps: [filter: $key == "amqp", map: {twice: n * 2, unit: $headers.unit, count: $headers.count}], to: shaped}`)
	kafka := h.kafkaClient(kgo.ConsumeTopics("in"))

	sent := []azeventhubs.EventData{
		{
			Body: []byte(`{"n": 21}`), MessageID: new("m-1"), ContentType: new("application/json"), CorrelationID: uint64(9),
			Properties: map[string]any{"unit": "km", "count": int16(7), "at": time.UnixMilli(1_700_000_000_123).UTC(), "raw": []byte{0xff, 0}, "none": nil},
		},
		{Body: []byte{0xff, 0, '\n'}, Properties: map[string]any{"unit": "m", "raw": []byte{0xfe}}},
		{Body: []byte("plain text"), Properties: map[string]any{"Unit": "mi"}},
	}
	keys := []string{"amqp", "kafka", "http"}
	harness.Must(t, sendBatch(t.Context(), h.producer("in"), keys[0], &sent[0]))
	harness.Must(t, kafka.ProduceSync(t.Context(), &kgo.Record{
		Topic: "in", Key: []byte(keys[1]), Value: sent[1].Body, Headers: []kgo.RecordHeader{{Key: "unit", Value: []byte("m")}, {Key: "raw", Value: []byte{0xfe}}},
	}).FirstErr())
	h.ask("POST", "/in/messages", "plain text", "BrokerProperties", `{"PartitionKey":"http"}`, "Unit", "mi")

	// A Kafka client reads them, and writes them to another topic as a mirror would.
	var records []*kgo.Record
	for len(records) < len(sent) {
		fetches := kafka.PollFetches(t.Context())
		harness.Must(t, fetches.Err())
		records = append(records, fetches.Records()...)
	}
	for i, r := range records {
		equal(t, "over Kafka", []string{string(r.Key), string(r.Value)}, []string{keys[i], string(sent[i].Body)})
		harness.Must(t, kafka.ProduceSync(t.Context(), &kgo.Record{Topic: "mirror", Key: r.Key, Value: r.Value, Headers: r.Headers}).FirstErr())
	}
	equal(t, "a number over Kafka", slices.ContainsFunc(records[0].Headers, func(h kgo.RecordHeader) bool { return h.Key == "count" && string(h.Value) == "7" }), true)

	for _, topic := range []string{"in", "mirror", "copied"} {
		for i, e := range h.first(topic, len(sent)) {
			if at, ok := e.Properties["at"].(time.Time); ok {
				e.Properties["at"] = at.UTC()
			}
			equal(t, "an event of "+topic, e.EventData, sent[i])
			equal(t, "its key", *e.PartitionKey, keys[i])
		}
	}
	shaped := h.first("shaped", 1)[0]
	equal(t, "a pipeline's row", []any{string(shaped.Body), shaped.Properties["count"]}, []any{`{"twice":42,"unit":"km","count":"7"}`, int16(7)})

	var overHTTP harness.Event
	harness.Must(t, json.NewDecoder(bytes.NewReader(h.ask("GET", "/api/v1/topics/in/events?from=earliest", ""))).Decode(&overHTTP))
	equal(t, "over HTTP", []string{overHTTP.Key, string(overHTTP.Body), overHTTP.Headers["unit"], overHTTP.Headers["at"], overHTTP.Headers["weir-amqp-message-id"]},
		[]string{"amqp", `{"n": 21}`, "km", "2023-11-14T22:13:20.123Z", "m-1"})
}

func TestReadersSeeOnlyWhatKafkaTransactionsCommit(t *testing.T) {
	t.Parallel()
	h := startHub(t, "topics: {gps: {}}")
	kafka := h.kafkaClient(kgo.TransactionalID("writer"), kgo.DefaultProduceTopic("gps"))
	for i, outcome := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit, kgo.TryAbort, kgo.TryCommit, kgo.TryAbort} {
		harness.Must(t, kafka.BeginTransaction())
		harness.Must(t, kafka.ProduceSync(t.Context(), kgo.StringRecord(strconv.Itoa(i))).FirstErr())
		harness.Must(t, kafka.EndTransaction(t.Context(), outcome))
	}
	events := h.first("gps", 2)
	equal(t, "the events", string(events[0].Body)+string(events[1].Body), "13")
	p, err := h.producer("gps").GetPartitionProperties(t.Context(), "0", nil)
	harness.Must(t, err)
	equal(t, "the last enqueued", p.LastEnqueuedSequenceNumber, events[1].SequenceNumber)
}

func TestNoAcceptedEventIsLostToSIGKILL(t *testing.T) {
	t.Parallel()
	const senders, batchSize, kills = 4, 5, 3
	h := startHub(t, "topics: {gps: {partitions: 4}}")
	var (
		numbers, accepted atomic.Int64
		acceptedBatches   sync.Map
	)
	for range kills {
		var sending sync.WaitGroup
		for range senders {
			p := h.producer("gps")
			sending.Go(func() {
				for {
					number := strconv.FormatInt(numbers.Add(1), 10)
					if sendBatch(t.Context(), p, "", slices.Repeat([]*azeventhubs.EventData{{Body: []byte(number)}}, batchSize)...) != nil {
						return
					}
					acceptedBatches.Store(number, true)
					accepted.Add(1)
				}
			})
		}
		enough := accepted.Load() + 100
		harness.Eventually(t, func() error {
			if n := accepted.Load(); n < enough {
				return fmt.Errorf("%d batches are accepted", n)
			}
			return nil
		})
		h.Kill()
		sending.Wait()
		h.Start()
	}
	stored := map[string]int{}
	for _, e := range h.Events("gps") {
		stored[string(e.Body)]++
	}
	for number, count := range stored {
		equal(t, "the events of batch "+number, count, batchSize)
	}
	for number := range acceptedBatches.Range {
		equal(t, fmt.Sprint("the accepted batch ", number), stored[number.(string)], batchSize)
	}
}
