package kafka_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"net"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/gateway/kafka"
	"github.com/weir/weir/internal/log"
)

func packed(codec kgo.CompressionCodec) func(*kmsg.RecordBatch) {
	return func(b *kmsg.RecordBatch) {
		records, kind := must(kgo.DefaultCompressor(codec)).Compress(new(bytes.Buffer), b.Records)
		b.Records, b.Attributes = records, int16(kind)
	}
}

func codecs() []kgo.CompressionCodec {
	return []kgo.CompressionCodec{kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()}
}

func TestABadBatchGetsItsCodeAndStoresNothing(t *testing.T) {
	r := newRig(t)
	w := r.dial()
	edited := func(edit func(*kmsg.RecordBatch)) []byte { return batch("x y", edit) }
	refused := map[error][][]byte{
		kerr.CorruptMessage: {
			append(batch("x")[:68], 1), batch("x")[:65], batch("x")[:20],
			edited(func(b *kmsg.RecordBatch) { b.Attributes = 7 }),
		},
		kerr.InvalidRecord: {
			nil, batch(""), append(batch("x"), batch("y")...), edited(from(1, 0, -1)),
			edited(func(b *kmsg.RecordBatch) { b.Magic = 1 }),
			edited(func(b *kmsg.RecordBatch) { b.Attributes = 0x20 }),
			edited(func(b *kmsg.RecordBatch) { b.LastOffsetDelta = 9 }),
			edited(func(b *kmsg.RecordBatch) { b.NumRecords, b.LastOffsetDelta = 1, 0 }),
			edited(func(b *kmsg.RecordBatch) { b.NumRecords, b.LastOffsetDelta = math.MaxInt32, math.MaxInt32-1 }),
		},
		kerr.InvalidTimestamp: {edited(func(b *kmsg.RecordBatch) { b.FirstTimestamp = math.MaxInt64 })},
		kerr.MessageTooLarge:  {batch(strings.Repeat("x", 1<<20+1))},
	}
	for _, codec := range codecs() {
		swollen := batch("x", func(b *kmsg.RecordBatch) { b.Records = make([]byte, log.MaxExpanded+1) }, packed(codec))
		cut := batch(strings.Repeat("x ", 99), packed(codec), func(b *kmsg.RecordBatch) { b.Records = b.Records[:len(b.Records)/2] })
		refused[kerr.MessageTooLarge], refused[kerr.CorruptMessage] = append(refused[kerr.MessageTooLarge], swollen), append(refused[kerr.CorruptMessage], cut)
	}
	for want, batches := range refused {
		for i, b := range batches {
			if got := w.produce(b); !errors.Is(kerr.ErrorForCode(got.ErrorCode), want) {
				t.Errorf("batch %d of %v got %v", i, want, kerr.ErrorForCode(got.ErrorCode))
			}
		}
	}
	r.equal(w.produce(batch("good")).BaseOffset, int64(0))
}

func TestABadFrameEndsOnlyItsConnection(t *testing.T) {
	r := newRig(t)
	bystander := r.dial()
	crowded := produceRequest("a", nil)
	crowded.Topics[0].Partitions = make([]kmsg.ProduceRequestTopicPartition, kafka.MaxEntries+1)
	silent := produceRequest("none", batch("x"))
	silent.Acks = 0
	for _, bad := range [][]byte{
		[]byte("GET / HTTP/1.1\r\n\r\n"), {0xff, 0xff, 0xff, 0xff}, {0, 0, 0, 0}, {0, 0, 0, 2, 0, 3},
		{0, 0, 0, 10, 0x7f, 0, 0, 0, 0, 0, 0, 0, 0, 0},                      // no such request
		{0, 0, 0, 14, 0, 3, 0, 1, 0, 0, 0, 0, 0, 0, 0x7f, 0xff, 0xff, 0xff}, // two billion topics
		framed(&kmsg.MetadataRequest{Version: 12}), framed(&kmsg.LeaderAndISRRequest{}), framed(crowded), framed(silent),
		framed(&kmsg.DeleteGroupsRequest{Groups: make([]string, kafka.MaxRequestSize)}),
	} {
		w := r.dial()
		_, _ = w.Write(bad) // the door may hang up first
		if !w.closed() {
			t.Errorf("still connected after %.20q", bad)
		}
	}
	must(bystander.Write(framed(&kmsg.ApiVersionsRequest{Version: 99})))
	r.code(answer[*kmsg.ApiVersionsResponse](bystander, &kmsg.ApiVersionsRequest{}).ErrorCode, kerr.UnsupportedVersion)
	r.code(bystander.produce(batch("x")).ErrorCode, nil)
}

func TestClientsWhoStallCannotStarveOthers(t *testing.T) {
	r := newRig(t)
	start := append(binary.BigEndian.AppendUint32(nil, kafka.MaxProduceSize), make([]byte, kafka.MaxGreetingSize)...)
	dropped := make(chan bool, 5)
	for range cap(dropped) {
		w := r.dial()
		must(w.Write(start))
		go func() { dropped <- w.closed() }()
	}
	r.code(r.dial().produce(batch("x")).ErrorCode, nil)
	r.equal(<-dropped, true)
}

// samples gives requests of every kind, in the oldest and newest versions, without their lengths.
func (r *rig) samples() [][]byte {
	all := [][]byte{framed(produceRequest("a", batch("x y")))[4:], framed(fetchRequest("a", 0, time.Second))[4:]}
	for _, offered := range ask[*kmsg.ApiVersionsResponse](r.dial(), &kmsg.ApiVersionsRequest{}).ApiKeys {
		for _, version := range []int16{0, offered.MaxVersion} {
			request := kmsg.RequestForKey(offered.ApiKey)
			fill(reflect.ValueOf(request).Elem())
			request.SetVersion(version)
			all = append(all, framed(request)[4:])
		}
	}
	return all
}

// survives fails if the door meets a bug, which it logs, or leaves a connection open that the client has ended.
func (r *rig) survives(t *testing.T, request []byte) {
	c := must(net.Dial("tcp", r.address)).(*net.TCPConn)
	defer c.Close() //nolint:errcheck // the door has closed its end
	_, _ = c.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(request))), request...))
	_, _ = c.CloseWrite(), c.SetDeadline(time.Now().Add(patience))
	if _, err := io.Copy(io.Discard, c); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("the connection hangs after %q", request)
	}
}

func TestMangledRequestsDoNoHarm(t *testing.T) {
	r, random := newRig(t), rand.New(rand.NewPCG(1, 2))
	for _, sample := range r.samples() {
		for range 20 {
			request := bytes.Clone(sample)
			for range 1 + random.IntN(2) {
				request[random.IntN(len(request))] = []byte{0, 1, 2, 0x7f, 0x80, 0xff}[random.IntN(6)]
			}
			r.survives(t, request)
		}
	}
	r.code(r.dial().produce(batch("x")).ErrorCode, nil)
}

func FuzzRequests(f *testing.F) {
	r := newRig(f)
	for _, sample := range r.samples() {
		f.Add(sample)
	}
	f.Fuzz(r.survives)
}

// fill gives every list one entry and every name a topic's, so that a seed gets past the first checks.
func fill(v reflect.Value) {
	switch {
	case !v.CanSet():
	case v.Kind() == reflect.String:
		v.SetString("wide")
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case v.Kind() == reflect.Int32:
		v.SetInt(1)
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			fill(v.Field(i))
		}
	}
}

// FuzzAnAcceptedBatchCanBeRead holds the check of a batch to the hub's own decoder and to a client's.
func FuzzAnAcceptedBatchCanBeRead(f *testing.F) {
	f.Add(batch("x y"))
	for _, codec := range codecs() {
		f.Add(batch(strings.Repeat("x ", 9), packed(codec)))
	}
	f.Fuzz(func(t *testing.T, sent []byte) {
		if sent = bytes.Clone(sent); len(sent) > 21 {
			binary.BigEndian.PutUint32(sent[8:], uint32(len(sent)-12))
			resum(sent)
		}
		p, err := log.Produce(sent, 0, log.ProduceRules{Measure: func(int) {}})
		if err != nil {
			return
		}
		b := must(log.ParseBatch("a", 0, p.Events.Batches()[0].Stamp(0, 1, 0).Marshal()))
		events := must(b.Events(nil))
		served := &kmsg.FetchResponseTopicPartition{RecordBatches: must(b.AppendKafka(nil))}
		read, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{}, served, kgo.DefaultDecompressor(), nil)
		if read.Err != nil || len(read.Records) != len(events) {
			t.Fatalf("a client reads %d of %d events: %v", len(read.Records), len(events), read.Err)
		}
		for i, record := range read.Records {
			if !bytes.Equal(record.Key, events[i].Key) || !bytes.Equal(record.Value, events[i].Body) {
				t.Errorf("event %d differs", i)
			}
		}
	})
}
