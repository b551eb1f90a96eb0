package kafka_test

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"log/slog"
	"net"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/gateway/kafka"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/hub/broker"
	"github.com/weir/weir/internal/hub/group"
	"github.com/weir/weir/internal/log"
)

const patience = time.Minute

// rig is a hub with a door on loopback. It has the topics "a" and, with three partitions, "wide".
type rig struct {
	testing.TB
	*hub.Namespace
	Groups *group.Coordinator

	ctx     context.Context
	dir     string
	address string
	rules   access.Rules
	tls     *tls.Config
	ahead   atomic.Int64 // of the hub's clock
	syncs   atomic.Int64

	hub    *hub.Hub
	access *access.Namespace
	door   *kafka.Door
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func errorOf[T any](_ T, err error) error { return err }

func newRig(t testing.TB, options ...func(*rig)) *rig {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	r := &rig{TB: t, ctx: ctx, dir: t.TempDir(), address: "127.0.0.1:0"}
	for _, option := range options {
		option(r)
	}
	r.start()
	t.Cleanup(r.stop)
	r.ok(r.Declare(log.TopicConfig{Name: "a", Partitions: 1, MaxSize: 1 << 20}))
	r.ok(r.Declare(log.TopicConfig{Name: "wide", Partitions: 3}))
	return r
}

func (r *rig) start() {
	r.hub = must(broker.Open(r.dir, hub.Options{
		SweepEvery: -1, MinFree: 1, Committed: func(time.Duration) { r.syncs.Add(1) },
		Now: func() time.Time { return time.Now().Add(time.Duration(r.ahead.Load())) },
	}))
	r.Namespace = must(r.hub.Namespace("default"))
	b := broker.Of(r.Namespace)
	r.Groups = b.Groups
	r.access = must(access.Open("default", r.Namespace, time.Now))
	r.access.Configure(r.rules)
	listener := must(net.Listen("tcp", r.address))
	r.address = listener.Addr().String()
	r.door = kafka.Open(listener, kafka.Options{
		Gate: access.NewGate(true, r.access), TLS: r.tls,
		Logger: slog.New(slog.NewTextHandler(failer{r.TB}, &slog.HandlerOptions{Level: slog.LevelError})),
		Namespaces: map[string]kafka.Namespace{"default": {
			Log: b.Log, Groups: b.Groups, Transactions: b.Transactions,
			Declared: func(topic string) bool { return topic == "a" },
		}},
	})
}

// failer fails the test on whatever is logged.
type failer struct{ t testing.TB }

func (f failer) Write(line []byte) (int, error) {
	if _, fuzzing := f.t.(*testing.F); fuzzing {
		panic(string(line))
	}
	f.t.Errorf("%s", line)
	return len(line), nil
}

func (r *rig) stop() {
	r.door.Close()
	r.ok(r.hub.Close())
}

func (r *rig) restart() { r.stop(); r.start() }

func (r *rig) pass(d time.Duration) {
	r.ahead.Add(int64(d))
	r.ok(r.hub.Sweep())
}

func (r *rig) ok(err error) { r.Helper(); r.is(err, nil) }

func (r *rig) is(err, want error) {
	r.Helper()
	if !errors.Is(err, want) {
		r.Fatalf("got the error %v, want %v", err, want)
	}
}

func (r *rig) code(got int16, want error) { r.Helper(); r.is(kerr.ErrorForCode(got), want) }

func (r *rig) equal(got, want any) {
	r.Helper()
	if !reflect.DeepEqual(got, want) {
		r.Fatalf("got %+v, want %+v", got, want)
	}
}

func (r *rig) until(what string, holds func() bool) {
	r.Helper()
	for !holds() {
		select {
		case <-r.ctx.Done():
			r.Fatalf("waited in vain until %s", what)
		case <-time.After(5 * time.Millisecond):
		}
	}
}

func (r *rig) client(options ...kgo.Opt) *kgo.Client {
	c := must(kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(r.address), kgo.DefaultProduceTopic("a"), kgo.ProducerLinger(0),
		kgo.MetadataMinAge(10 * time.Millisecond), kgo.HeartbeatInterval(50 * time.Millisecond), kgo.FetchMaxWait(200 * time.Millisecond),
	}, options...)...))
	r.Cleanup(c.Close)
	return c
}

// send produces words, each a body or key=body.
func (r *rig) send(c *kgo.Client, words string) error {
	var records []*kgo.Record
	for word := range strings.FieldsSeq(words) {
		record := kgo.StringRecord(word)
		if key, body, keyed := strings.Cut(word, "="); keyed {
			record = kgo.KeyStringRecord(key, body)
		}
		records = append(records, record)
	}
	return c.ProduceSync(r.ctx, records...).FirstErr()
}

func (r *rig) poll(c *kgo.Client, count int) (records []*kgo.Record) {
	r.Helper()
	for len(records) < count {
		fetches := c.PollRecords(r.ctx, count-len(records))
		r.ok(fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}

func (r *rig) receives(c *kgo.Client, want string) {
	r.Helper()
	var bodies []string
	for _, record := range r.poll(c, len(strings.Fields(want))) {
		bodies = append(bodies, string(record.Value))
	}
	r.equal(strings.Join(bodies, " "), want)
}

// reader reads topics as pipelines, sinks, queues and the other doors do.
func (r *rig) reader(topics ...string) *log.Reader {
	var from []log.Position
	for _, topic := range topics {
		from = append(from, must(log.Oldest(r.Namespace, topic))...)
	}
	return log.NewReader(r.Namespace, from, log.ReadOptions{})
}

func drain(reader *log.Reader) (events []event.Event) {
	for chunk := must(reader.Next()); chunk != nil; chunk = must(reader.Next()) {
		events = must(chunk.Events(events))
	}
	return events
}

func (r *rig) yields(reader *log.Reader, want string) {
	r.Helper()
	var bodies []string
	for _, e := range drain(reader) {
		bodies = append(bodies, string(e.Body))
	}
	r.equal(strings.Join(bodies, " "), want)
}

// wire is a connection on which a test writes requests itself.
type wire struct{ net.Conn }

func (r *rig) dial() wire {
	c := must(net.Dial("tcp", r.address))
	r.Cleanup(func() { _ = c.Close() })
	r.ok(c.SetDeadline(time.Now().Add(patience)))
	return wire{c}
}

func framed(request kmsg.Request) []byte {
	return kmsg.NewRequestFormatter().AppendRequest(nil, request, 7)
}

func (w wire) frame() ([]byte, error) {
	var size int32
	if err := binary.Read(w, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(w, frame)
	return frame, err
}

func answer[R kmsg.Response](w wire, request kmsg.Request) R {
	body, response := must(w.frame())[4:], request.ResponseKind()
	if response.IsFlexible() && response.Key() != kmsg.ApiVersions.Int16() {
		body = body[1:]
	}
	if err := response.ReadFrom(body); err != nil {
		panic(fmt.Sprintf("%T: %v", response, err))
	}
	return response.(R)
}

func ask[R kmsg.Response](w wire, request kmsg.Request) R {
	must(w.Write(framed(request)))
	return answer[R](w, request)
}

func (w wire) closed() bool {
	_, err := w.frame()
	timeout, ok := errors.AsType[net.Error](err)
	return err != nil && (!ok || !timeout.Timeout())
}

// batch is one of plain records from no producer, unless edits say otherwise.
func batch(words string, edits ...func(*kmsg.RecordBatch)) []byte {
	b := kmsg.RecordBatch{Magic: 2, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1, FirstTimestamp: 1000, LastOffsetDelta: -1}
	for word := range strings.FieldsSeq(words) {
		record := kmsg.Record{OffsetDelta: b.NumRecords, Value: []byte(word)}
		record.Length = int32(len(record.AppendTo(nil)) - 1) // less the byte that a length of 0 takes
		b.Records, b.NumRecords, b.LastOffsetDelta = record.AppendTo(b.Records), b.NumRecords+1, b.NumRecords
	}
	for _, edit := range edits {
		edit(&b)
	}
	b.Length = int32(49 + len(b.Records))
	return resum(b.AppendTo(nil))
}

func resum(b []byte) []byte {
	binary.BigEndian.PutUint32(b[17:], crc32.Checksum(b[21:], crc32.MakeTable(crc32.Castagnoli)))
	return b
}

func from(producer int64, epoch int16, sequence int32) func(*kmsg.RecordBatch) {
	return func(b *kmsg.RecordBatch) { b.ProducerID, b.ProducerEpoch, b.FirstSequence = producer, epoch, sequence }
}

func produceRequest(topic string, records []byte) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Version: 9, Acks: -1, TransactionID: new("tx"), Topics: []kmsg.ProduceRequestTopic{
		{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: records}}},
	}}
}

func (w wire) produce(records []byte) kmsg.ProduceResponseTopicPartition {
	return ask[*kmsg.ProduceResponse](w, produceRequest("a", records)).Topics[0].Partitions[0]
}

func fetchRequest(topic string, offset int64, wait time.Duration) *kmsg.FetchRequest {
	return &kmsg.FetchRequest{Version: 11, MaxWaitMillis: int32(wait.Milliseconds()), MinBytes: 1, MaxBytes: 50 << 20, Topics: []kmsg.FetchRequestTopic{
		{Topic: topic, Partitions: []kmsg.FetchRequestTopicPartition{{FetchOffset: offset, PartitionMaxBytes: 50 << 20}}},
	}}
}
