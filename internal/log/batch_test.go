package log

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/engine/event"
)

// sample is a batch with every section.
func sample(events int) *Batch {
	d := NewDraft("pipeline/p")
	for i := range events {
		d.Topic("a").Add(0, &event.Event{
			Key: []byte("key"), Body: fmt.Appendf(nil, `{"n":%d}`, i), Headers: []event.Header{{Name: "h", Value: []byte("v")}},
			Time: event.Time(5e9 + i*1_000_001), HasTime: i != 2,
		})
		d.Topic("b").Add(0, &event.Event{})
	}
	return d.Seal().Batches()[0].Stamp(100, 1000, 7e9)
}

func decodeStored(stored []byte) ([]event.Event, error) {
	b, err := ParseBatch("a", 0, stored)
	if err != nil {
		return nil, err
	}
	return b.Events(nil)
}

func TestAKafkaClientCanReadTheRecords(t *testing.T) {
	plain, err := sample(2).plain()
	if err != nil {
		t.Fatal(err)
	}
	size, at := uvarint(plain, 1)
	raw, _ := take(plain, at, size)
	var batch kmsg.RecordBatch
	if err := batch.ReadFrom(raw); err != nil {
		t.Fatal(err)
	}
	if batch.Magic != 2 || int(batch.Length) != len(raw)-12 || uint32(batch.CRC) != checksum(raw[21:]) || batch.ProducerID != -1 ||
		batch.NumRecords != 2 || batch.LastOffsetDelta != 1 || batch.FirstTimestamp != 5000 || batch.MaxTimestamp != 5001 {
		t.Errorf("the batch is %+v", batch)
	}
	length, n := binary.Varint(batch.Records)
	var second kmsg.Record
	if err := second.ReadFrom(batch.Records[n+int(length):]); err != nil {
		t.Fatal(err)
	}
	if second.OffsetDelta != 1 || second.TimestampDelta64 != 1 || string(second.Key) != "key" || string(second.Value) != `{"n":1}` ||
		len(second.Headers) != 1 || second.Headers[0].Key != "h" {
		t.Errorf("the second record is %+v", second)
	}
}

func TestEveryFlippedByteAndEveryCutIsNoticed(t *testing.T) {
	for _, events := range []int{3, 60} {
		stored := sample(events).Marshal()
		if got, err := decodeStored(stored); err != nil || len(got) != events {
			t.Fatalf("the whole batch gave %d events and %v", len(got), err)
		}
		for i := range stored {
			flipped := bytes.Clone(stored)
			flipped[i] ^= 0x10
			for _, damaged := range [][]byte{flipped, stored[:i]} {
				if _, err := decodeStored(damaged); !errors.Is(err, ErrCorrupt) {
					t.Fatalf("damage at byte %d gave %v", i, err)
				}
			}
		}
	}
}

func TestAnUnknownSectionIsPassedOverOnlyIfItsTagIsOdd(t *testing.T) {
	for tag, readable := range map[uint64]bool{101: true, 100: false} {
		b := sample(3)
		b.payload = appendSection(b.payload, tag, []byte("later"))
		b.payloadSum = checksum(b.payload)
		if _, err := decodeStored(b.Marshal()); (err == nil) != readable {
			t.Errorf("tag %d gave %v", tag, err)
		}
	}
}

// FuzzBatch mends the checksums, so that the decoder behind them is reached.
func FuzzBatch(f *testing.F) {
	for _, events := range []int{1, 3, 60} {
		f.Add(sample(events).Marshal())
	}
	f.Fuzz(func(t *testing.T, stored []byte) {
		be := binary.BigEndian
		if stored = bytes.Clone(stored); len(stored) >= headerSize {
			end := min(headerSize+int(be.Uint32(stored[54:])), len(stored))
			be.PutUint32(stored[42:], be.Uint32(stored[42:])%(1<<20))
			be.PutUint32(stored[46:], uint32(len(stored)-end))
			be.PutUint32(stored[50:], checksum(stored[end:]))
			be.PutUint32(stored, checksum(stored[4:end]))
		}
		b, err := ParseBatch("a", 0, stored)
		var events []event.Event
		if err == nil {
			events, err = b.Events(nil)
		}
		if err != nil {
			if !errors.Is(err, ErrCorrupt) {
				t.Fatalf("the error %q is not marked as damage", err)
			}
			return
		}
		ranked, err := interleave(make([]event.Event, 0, b.Count), []piece{{batch: b}}, b.LastSeq)
		if err != nil {
			t.Fatal(err)
		}
		for i, e := range events {
			if e.Seq != ranked[i].Seq || e.Offset > b.LastOffset || i > 0 && e.Offset <= events[i-1].Offset {
				t.Fatalf("event %d is out of place: %+v", i, e)
			}
		}
	})
}

const benchEvents = 4800 // about one chunk

func benchDraft(bodies [][]byte) *Draft {
	d := NewDraft("")
	topic := d.Topic("flights")
	for i, body := range bodies {
		topic.Add(int32(i*7/3%4), &event.Event{Key: body[74:77], Body: body})
	}
	return d
}

func benchBodies() (bodies [][]byte) {
	for i := range benchEvents {
		bodies = append(bodies, fmt.Appendf(nil, `{"date":"2001-01-01T%02d:%02d:00Z","delay":%3d,"distance":%4d,"origin":"A%02d","destination":"B%02d"}`,
			i/3000, i/50%60, i*i%97, i*i%2003, i*i%61, i*i%53))
	}
	return bodies
}

func BenchmarkSeal(b *testing.B) {
	bodies := benchBodies()
	for b.Loop() {
		benchDraft(bodies).Seal()
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*benchEvents), "ns/event")
}

func BenchmarkEvents(b *testing.B) {
	chunk := Chunk{count: benchEvents}
	for _, batch := range benchDraft(benchBodies()).Seal().Batches() {
		chunk.pieces = append(chunk.pieces, piece{batch: batch.Stamp(0, 1, 0), to: benchEvents})
	}
	events := make([]event.Event, 0, benchEvents)
	for b.Loop() {
		if _, err := chunk.Events(events); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*benchEvents), "ns/event")
}
