// Package kafka is the sink that mirrors a topic to another Kafka cluster.
package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/clients/kafkaclient"
	"github.com/weir/weir/internal/clients/message"
)

const (
	// These bound what is sent at once, and so a transaction.
	maxGathered, maxGatheredBytes = 10_000, 4 << 20
	// gatherFor is the least time between sends that are not full. Without it, a
	// distant cluster would get only a small part of a backlog for each round trip.
	gatherFor = 20 * time.Millisecond
	// requestRoom is for what a request holds beside one batch. With the default
	// max_size, a request stays below the 1,046,528 bytes that Event Hubs takes.
	requestRoom = 16 << 10
)

type sink struct {
	kafkaclient.Cluster
	Topic       string    `key:"topic" required:"true" doc:"The topic to write to. It must exist."`
	ExactlyOnce bool      `key:"exactly_once" doc:"Writes in transactions, so that a read_committed consumer sees no event twice."`
	Partition   string    `key:"partition" default:"key" enum:"key,same" doc:"With key, an event that has a key goes where Kafka's Java client would put it. Any other event keeps its partition's number, modulo the count there."`
	Compression string    `key:"compression" default:"none" enum:"none,gzip,snappy,lz4,zstd" doc:"How batches are compressed."`
	MaxSize     flow.Size `key:"max_size" default:"1000KB" min:"1KB" max:"100MB" doc:"The largest batch to send, and so the largest event. Keep it within the topic's max.message.bytes."`
}

// Sink declares the kafka sink.
func Sink() flow.Part {
	return flow.NewSink(flow.Spec{
		Name: "kafka",
		Doc: "Mirrors a topic to another Kafka cluster, or to Event Hubs, with its keys, headers and times.\n\n" +
			"Each event is delivered **at least once**, or **exactly once** with `exactly_once`. " +
			"See [Kafka and Event Hubs](connectors/kafka.md).",
		Example: "kafka:\n  brokers: kafka-1:9092\n  topic: alerts\n  exactly_once: true",
	}, func(s sink, c flow.Checker) flow.Sink {
		s.Check(c.Errorf)
		kafkaclient.CheckTopic(c, "topic", s.Topic)
		return s
	})
}

func (s sink) Open(ctx context.Context, outlet flow.Outlet) (_ flow.Writer, err error) {
	codecs := map[string]kgo.CompressionCodec{
		"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
		"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	}
	options := []kgo.Opt{
		kgo.DefaultProduceTopic(s.Topic), kgo.RecordPartitioner(kgo.BasicConsistentPartitioner(s.partitioner)),
		kgo.ProducerBatchCompression(codecs[s.Compression]),
		kgo.ProducerBatchMaxBytes(int32(s.MaxSize)), kgo.BrokerMaxWriteBytes(int32(s.MaxSize) + requestRoom),
		// Nothing leaves until all is queued, so no record can overtake one that is refused with its batch.
		kgo.ManualFlushing(), kgo.MaxBufferedRecords(maxGathered),
	}
	w := &writer{sink: s, outlet: outlet}
	if s.ExactlyOnce {
		w.transactor = newTransactor(outlet, s.Topic)
		options = append(options, w.transactor.options(s.Timeout)...)
	}
	if w.client, err = s.Connect(options...); err != nil {
		return nil, err
	}
	err = s.Within(ctx, func(ctx context.Context) error {
		if _, err := kafkaclient.Describe(ctx, w.client, s.Topic); err != nil || w.transactor == nil {
			return err
		}
		return w.transactor.open(ctx, w.client)
	})
	if err != nil {
		w.client.Close()
		return nil, err
	}
	return w, nil
}

func (s sink) partitioner(topic string) func(*kgo.Record, int) int {
	byKey := kgo.StickyKeyPartitioner(nil).ForTopic(topic)
	return func(record *kgo.Record, partitions int) int {
		if s.Partition == "key" && record.Key != nil {
			return byKey.Partition(record, partitions)
		}
		return int(record.Partition) % partitions
	}
}

// writer gathers events, and has the cluster acknowledge all of them before it sends more.
type writer struct {
	sink       sink
	client     *kgo.Client
	outlet     flow.Outlet
	transactor *transactor // nil unless exactly once

	gathered []outgoing
	size     int
	flushed  time.Time
}

// outgoing is an event on its way.
type outgoing struct {
	event event.Event
	at    flow.Position
	err   error // of the last try
}

func (w *writer) Write(ctx context.Context, events []event.Event) error {
	for i, e := range events {
		o := outgoing{event: e, at: w.outlet.Position(i)}
		if w.transactor != nil && w.transactor.alreadySettled(o) {
			continue
		}
		w.gathered = append(w.gathered, o)
		w.size += e.Size()
		if len(w.gathered) == maxGathered || w.size >= maxGatheredBytes {
			if err := w.Flush(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *writer) Commit(ctx context.Context) ([]byte, error) {
	if time.Since(w.flushed) >= gatherFor {
		if err := w.Flush(ctx); err != nil {
			return nil, err
		}
	}
	if w.transactor == nil {
		return nil, nil
	}
	return w.transactor.cursor()
}

func (w *writer) Kept() []flow.Kept {
	lanes := map[int32]flow.Kept{}
	for _, o := range slices.Backward(w.gathered) {
		lanes[o.at.Lane] = flow.Kept{Position: o.at, Count: lanes[o.at.Lane].Count + 1}
	}
	return slices.Collect(maps.Values(lanes))
}

func (w *writer) Flush(ctx context.Context) error {
	if len(w.gathered) == 0 {
		return nil
	}
	batch := slices.DeleteFunc(w.gathered, func(o outgoing) bool {
		o.err = message.CheckSize(o.event.Size(), int(w.sink.MaxSize), "sink")
		if o.err != nil {
			w.reject(o)
		}
		return o.err != nil
	})
	err := w.deliver(ctx, batch)
	clear(batch)
	w.gathered = batch[:0]
	w.size = 0
	w.flushed = time.Now()
	return err
}

// deliver sends a batch. A broker refuses many records for the fault of one, so
// what it has not taken is sent again in halves, until that one stands alone.
func (w *writer) deliver(ctx context.Context, batch []outgoing) error {
	if len(batch) == 0 {
		return nil
	}
	err := w.sink.Within(ctx, func(ctx context.Context) error {
		if w.transactor != nil {
			return w.transactor.transact(ctx, batch, w.produce)
		}
		return w.produce(ctx, batch)
	})
	switch {
	case !errors.Is(err, errRefused):
		return err
	case len(batch) == 1:
		w.reject(batch[0])
		return nil
	case w.transactor == nil:
		batch = slices.DeleteFunc(batch, func(o outgoing) bool { return o.err == nil })
	}
	if err := w.deliver(ctx, batch[:len(batch)/2]); err != nil {
		return err
	}
	return w.deliver(ctx, batch[len(batch)/2:])
}

var errRefused = errors.New("the cluster refused a record")

// produce gives errRefused if the fault lies with some of the records.
func (w *writer) produce(ctx context.Context, batch []outgoing) error {
	records := make([]kgo.Record, len(batch))
	outcomes := make([]error, len(batch)) // not in batch, for they may come after a failed Flush
	for i, o := range batch {
		record := &records[i]
		*record = kgo.Record{Key: o.event.Key, Value: o.event.Body, Timestamp: o.event.Time.UTC(), Partition: o.event.Partition}
		if len(o.event.Body) == 0 {
			record.Value = nil // a tombstone there as here
		}
		for _, h := range o.event.Headers {
			record.Headers = append(record.Headers, kgo.RecordHeader{Key: h.Name, Value: h.Value})
		}
		w.client.Produce(ctx, record, func(_ *kgo.Record, err error) { outcomes[i] = err })
	}
	if err := w.client.Flush(ctx); err != nil {
		return err
	}
	var failure error
	for i, err := range outcomes {
		batch[i].err = err
		if isRefusal(err) {
			failure = errRefused
		} else if err != nil && failure == nil {
			failure = fmt.Errorf("writing to %q: %w", w.sink.Topic, err)
		}
	}
	return failure
}

func isRefusal(err error) bool {
	return errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge) ||
		errors.Is(err, kerr.InvalidRecord) || errors.Is(err, kerr.InvalidTimestamp)
}

func (w *writer) reject(o outgoing) {
	w.outlet.Reject(o.event, o.err)
	if w.transactor != nil {
		w.transactor.noteRejection(o.at)
	}
}

func (w *writer) Close() error {
	w.client.Close()
	return nil
}
