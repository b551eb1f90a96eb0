package capture

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/jsonline"
)

const avroSchema = `{"type": "record", "name": "EventData", "namespace": "Microsoft.ServiceBus.Messaging", "fields": [
	{"name": "SequenceNumber", "type": "long"},
	{"name": "Offset", "type": "string"},
	{"name": "EnqueuedTimeUtc", "type": "string"},
	{"name": "SystemProperties", "type": {"type": "map", "values": ["long", "double", "string", "bytes"]}},
	{"name": "Properties", "type": {"type": "map", "values": ["long", "double", "string", "bytes"]}},
	{"name": "Body", "type": ["null", "bytes"]}]}`

// The system properties. Those of Weir hold what the schema has no exact place for.
const (
	keyProperty      = "x-opt-partition-key"
	kafkaKeyProperty = "x-opt-kafka-key"     // of an event that came to Event Hubs through its Kafka endpoint
	enqueuedProperty = "x-opt-enqueued-time" // in milliseconds
	timeProperty     = "weir-time"           // in nanoseconds, as is the next
	arrivedProperty  = "weir-arrived"
	seqProperty      = "weir-seq"
	headersProperty  = "weir-headers"
)

const enqueuedLayout = "1/2/2006 3:04:05 PM"

type eventData struct {
	SequenceNumber   int64
	Offset           string
	Enqueued         string `avro:"EnqueuedTimeUtc"`
	SystemProperties map[string]any
	Properties       map[string]any
	Body             *[]byte
}

// The branches of the schema's unions.
const (
	longValue, stringValue, bytesValue = 0, 2, 3
	nullBody, bytesBody                = 0, 1
)

// avroEncoder spells out its one kind of record, which is several times faster than reflection over maps.
type avroEncoder struct {
	file     *ocf.Writer
	record   datum
	arrived  event.Time
	enqueued []byte // arrived, as text
}

func newAvroEncoder(w io.Writer, _ int) (encoder, error) {
	file, err := ocf.NewWriter(w, avro.MustParse(avroSchema))
	return &avroEncoder{file: file, arrived: event.MinTime}, err
}

func (a *avroEncoder) add(e *event.Event) (int, error) {
	if e.Arrived != a.arrived {
		a.arrived, a.enqueued = e.Arrived, e.Arrived.UTC().AppendFormat(a.enqueued[:0], enqueuedLayout)
	}
	var digits [20]byte
	d := a.record[:0].long(e.Offset).bytes(strconv.AppendInt(digits[:0], e.Offset, 10)).bytes(a.enqueued)

	d = d.long(4).number(enqueuedProperty, e.Arrived.UTC().UnixMilli()).number(arrivedProperty, int64(e.Arrived))
	d = d.number(timeProperty, int64(e.Time)).number(seqProperty, int64(e.Seq))
	if e.Key != nil {
		d = d.long(1).text(keyProperty, e.Key)
	}
	if !fitAMap(e.Headers) {
		d = d.long(1).text(headersProperty, jsonline.AppendExactHeaders(nil, e.Headers))
	}
	d = d.long(0)

	for _, h := range e.Headers {
		if utf8.ValidString(h.Name) {
			d = d.long(1).text(h.Name, h.Value)
		}
	}
	if d = d.long(0); e.Body == nil {
		a.record = d.long(nullBody)
	} else {
		a.record = d.long(bytesBody).bytes(e.Body)
	}
	return a.file.Write(a.record)
}

// fitAMap reports whether headers come back from a map, sorted by name, as they are.
func fitAMap(headers []event.Header) bool {
	for i, h := range headers {
		if !utf8.ValidString(h.Name) || i > 0 && headers[i-1].Name >= h.Name {
			return false
		}
	}
	return true
}

// datum is Avro's binary form. A map is runs of entries, each after its count, and then a 0.
type datum []byte

func (d datum) long(n int64) datum     { return binary.AppendVarint(d, n) }
func (d datum) bytes(b []byte) datum   { return append(d.long(int64(len(b))), b...) }
func (d datum) name(name string) datum { return append(d.long(int64(len(name))), name...) }

func (d datum) number(name string, n int64) datum { return d.name(name).long(longValue).long(n) }

func (d datum) text(name string, b []byte) datum {
	if utf8.Valid(b) {
		return d.name(name).long(stringValue).bytes(b)
	}
	return d.name(name).long(bytesValue).bytes(b)
}

func (a *avroEncoder) finish() error { return a.file.Close() }

type avroDecoder struct{ *ocf.Reader }

func newAvroDecoder(file *io.SectionReader, memory, maxSize int) (decoder, error) {
	limit := int64(maxRecord(maxSize))
	r, err := ocf.NewReader(bufio.NewReaderSize(file, int(min(int64(memory), file.Size()))), ocf.WithMaxBlockBytes(limit), ocf.WithMaxDecompressedBlockBytes(limit))
	return avroDecoder{r}, err
}

func (d avroDecoder) next() (e event.Event, err error) {
	var r eventData
	if err := d.Decode(&r); err != nil {
		return e, err
	}
	system := r.SystemProperties
	e.Offset, e.Key = r.SequenceNumber, propertyBytes(system[kafkaKeyProperty])
	if e.Key == nil {
		e.Key = propertyBytes(system[keyProperty])
	}
	if r.Body != nil {
		e.Body = *r.Body
	}
	if e.Arrived, err = r.arrival(); err != nil {
		return e, badRecord{err}
	}
	seq, _ := system[seqProperty].(int64)
	e.Time, e.Seq = e.Arrived, uint64(seq)
	if at, ok := system[timeProperty].(int64); ok {
		e.Time = event.Time(at)
	}
	if exact, ok := system[headersProperty].(string); ok {
		if e.Headers, err = jsonline.ParseExactHeaders([]byte(exact)); err != nil {
			return e, badRecord{err}
		}
		return e, nil
	}
	for _, name := range slices.Sorted(maps.Keys(r.Properties)) {
		e.Headers = append(e.Headers, event.Header{Name: name, Value: propertyBytes(r.Properties[name])})
	}
	return e, nil
}

// arrival takes the most exact of the times that a record may have.
func (r *eventData) arrival() (event.Time, error) {
	if nanos, ok := r.SystemProperties[arrivedProperty].(int64); ok {
		return event.Time(nanos), nil
	}
	if millis, ok := r.SystemProperties[enqueuedProperty].(int64); ok {
		return event.TimeOf(time.UnixMilli(millis)), nil
	}
	at, err := time.Parse(enqueuedLayout, r.Enqueued)
	if err != nil {
		return 0, fmt.Errorf("its EnqueuedTimeUtc, %.40q, is not a time like %q", r.Enqueued, enqueuedLayout)
	}
	return event.TimeOf(at), nil
}

func propertyBytes(value any) []byte {
	switch value := value.(type) {
	case nil:
		return nil
	case []byte:
		return value
	}
	return fmt.Append([]byte{}, value)
}
