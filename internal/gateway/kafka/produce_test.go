package kafka_test

import (
	"bytes"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/snappy/xerial"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/weir/weir/engine/event"
)

func TestAnEventCrossesDoorsUnchanged(t *testing.T) {
	r := newRig(t)
	at := time.UnixMilli(1_700_000_000_123)
	body := append([]byte{0, 0xff}, bytes.Repeat([]byte("weir"), 300)...)
	events := []event.Event{
		{Key: []byte("k\x00"), Body: body, Headers: []event.Header{{Name: "h", Value: []byte{1}}, {Name: "h"}, {Name: "é", Value: []byte{}}}},
		{Key: []byte{}, Body: []byte{}},
		{},
	}
	var senders []*kgo.Client
	for _, codec := range []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()} {
		senders = append(senders, r.client(kgo.ProducerBatchCompression(codec)))
	}
	senders = append(senders, r.client(kgo.MaxVersions(kversion.V0_11_0())), r.client(kgo.RequiredAcks(kgo.LeaderAck()), kgo.DisableIdempotentWrite()))
	var records []kgo.Record
	for i, e := range events {
		events[i].Time, events[i].HasTime = event.TimeOf(at), true
		records = append(records, kgo.Record{Key: e.Key, Value: e.Body, Timestamp: at})
		for _, h := range e.Headers {
			records[i].Headers = append(records[i].Headers, kgo.RecordHeader{Key: h.Name, Value: h.Value})
		}
	}
	for _, c := range senders {
		r.ok(c.ProduceSync(r.ctx, new(records[0]), new(records[1]), new(records[2])).FirstErr())
	}
	must(r.Publish("a", events))
	r.restart()

	total := len(events) * (len(senders) + 1)
	stored := drain(r.reader("a"))
	r.equal(len(stored), total)
	for i, got := range r.poll(r.client(kgo.ConsumeTopics("a")), total) {
		e, want := stored[i], records[i%len(events)]
		r.equal(event.Event{Key: e.Key, Body: e.Body, Headers: e.Headers, Time: e.Time, HasTime: e.HasTime}, events[i%len(events)])
		r.equal([]any{got.Offset, got.Key, got.Value, got.Timestamp.UnixMilli()}, []any{int64(i), want.Key, want.Value, at.UnixMilli()})
		r.equal(append([]kgo.RecordHeader(nil), got.Headers...), want.Headers)
	}
}

func TestAnEventWithNoTimeHasItsArrival(t *testing.T) {
	r := newRig(t)
	alone := must(r.Publish("a", []event.Event{{}}))
	mixed := must(r.Publish("a", []event.Event{{Time: 5e9, HasTime: true}, {}}))
	var times []int64
	for _, record := range r.poll(r.client(kgo.ConsumeTopics("a")), 3) {
		times = append(times, record.Timestamp.UnixMilli())
	}
	r.equal(times, []int64{alone.Arrived.UTC().UnixMilli(), 5000, mixed.Arrived.UTC().UnixMilli()})
}

func TestABatchIsServedAsItWasSent(t *testing.T) {
	r := newRig(t)
	w := r.dial()
	sent := batch("x y", func(b *kmsg.RecordBatch) {
		b.Attributes, b.MaxTimestamp, b.Records = 2, 1000, xerial.Encode(nil, b.Records)
	})
	r.code(w.produce(sent).ErrorCode, nil)
	r.equal(ask[*kmsg.FetchResponse](w, fetchRequest("a", 1, 0)).Topics[0].Partitions[0].RecordBatches, sent)
	r.yields(r.reader("a"), "x y")
}

func TestPipelinedRequestsShareSyncsAndKeepTheirOrder(t *testing.T) {
	const count = 500
	r := newRig(t)
	w, before := r.dial(), r.syncs.Load()
	var all []byte
	for i := range count {
		request := produceRequest("a", batch("x"))
		request.Acks = int16(i % 2) // the even ones want no answer
		all = append(all, framed(request)...)
	}
	fetch := fetchRequest("a", count, 0)
	must(w.Write(append(all, framed(fetch)...)))
	for i := int64(1); i < count; i += 2 {
		r.equal(answer[*kmsg.ProduceResponse](w, produceRequest("a", nil)).Topics[0].Partitions[0].BaseOffset, i)
	}
	r.equal(answer[*kmsg.FetchResponse](w, fetch).Topics[0].Partitions[0].HighWatermark, int64(count))
	if syncs := r.syncs.Load() - before; syncs >= count {
		t.Errorf("%d requests took %d syncs", count, syncs)
	}
}

func TestIdempotenceOutlastsARestart(t *testing.T) {
	r := newRig(t)
	newID := func() int64 {
		return ask[*kmsg.InitProducerIDResponse](r.dial(), &kmsg.InitProducerIDRequest{}).ProducerID
	}
	id := newID()
	for i, step := range []struct {
		epoch    int16
		sequence int32
		words    string
		offset   int64
		err      error
	}{
		{0, math.MaxInt32 - 1, "a", 0, nil},
		{0, math.MaxInt32, "b c", 1, nil},
		{0, math.MaxInt32 - 1, "a", 0, nil},
		{0, 2, "gap", -1, kerr.OutOfOrderSequenceNumber},
		{0, 1, "d", 3, nil},
		{1, 2, "unreset", -1, kerr.OutOfOrderSequenceNumber},
		{1, 0, "e", 4, nil},
		{0, 2, "zombie", -1, kerr.InvalidProducerEpoch},
		{1, 0, "e", 4, nil},
	} {
		if i%2 == 0 {
			r.restart()
		}
		got := r.dial().produce(batch(step.words, from(id, step.epoch, step.sequence)))
		r.code(got.ErrorCode, step.err)
		r.equal(got.BaseOffset, step.offset)
	}
	r.yields(r.reader("a"), "a b c d e")
	r.equal(newID(), id+1)
}

func TestFetchWaitsForEventsAndKeepsToItsLimits(t *testing.T) {
	r := newRig(t)
	w, waiting := r.dial(), fetchRequest("a", 0, time.Hour)
	must(w.Write(framed(waiting)))
	for range 3 {
		r.dial().produce(batch("x"))
	}
	r.equal(len(answer[*kmsg.FetchResponse](w, waiting).Topics[0].Partitions[0].RecordBatches) > 0, true)

	tight := fetchRequest("a", 0, 0)
	tight.MaxBytes = 1
	r.equal(len(ask[*kmsg.FetchResponse](w, tight).Topics[0].Partitions[0].RecordBatches), len(batch("x")))
	r.code(ask[*kmsg.FetchResponse](w, fetchRequest("a", 4, time.Hour)).Topics[0].Partitions[0].ErrorCode, kerr.OffsetOutOfRange)
	r.code(ask[*kmsg.FetchResponse](w, fetchRequest("none", 0, time.Hour)).Topics[0].Partitions[0].ErrorCode, kerr.UnknownTopicOrPartition)
}

func TestOffsetsAreFoundByTheEventsOwnTimes(t *testing.T) {
	r := newRig(t)
	c := r.client(kgo.ProducerBatchCompression(kgo.NoCompression()))
	times := []int64{50, 10, 20, 70, 30, 90, 40, 90, 60, 80}
	for _, millis := range times { // large enough to span several entries of the index
		r.ok(c.ProduceSync(r.ctx, &kgo.Record{Value: []byte(strings.Repeat("x", 400<<10)), Timestamp: time.UnixMilli(millis)}).FirstErr())
	}
	admin := kadm.NewClient(c)
	at := func(listed kadm.ListedOffsets, err error) string {
		r.ok(err)
		return fmt.Sprint(listed["a"][0].Offset, "@", listed["a"][0].Timestamp)
	}
	for millis, want := range map[int64]string{0: "0@50", 51: "3@70", 71: "5@90", 91: "10@-1"} {
		r.equal(at(admin.ListOffsetsAfterMilli(r.ctx, millis, "a")), want)
	}
	r.equal(at(admin.ListMaxTimestampOffsets(r.ctx, "a")), "5@90")

	cut := kadm.Offsets{}
	cut.AddOffset("a", 0, 8, -1)
	r.ok(must(admin.DeleteRecords(r.ctx, cut)).Error())
	r.pass(0)
	r.equal(at(admin.ListStartOffsets(r.ctx, "a")), "8@-1")
	r.equal(at(admin.ListOffsetsAfterMilli(r.ctx, 0, "a")), "8@60")
	r.equal(at(admin.ListMaxTimestampOffsets(r.ctx, "a")), "9@80")
}
