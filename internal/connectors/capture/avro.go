package capture

import (
	"bufio"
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
	"github.com/weir/weir/internal/records"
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
	enqueuedProperty = "x-opt-enqueued-time" // in milliseconds
	timeProperty     = "weir-time"           // in nanoseconds, as is the next
	arrivedProperty  = "weir-arrived"
	seqProperty      = "weir-seq"
	headersProperty  = "weir-headers"
)

const (
	enqueuedLayout = "1/2/2006 3:04:05 PM"
	// avroOverhead is about what a record takes beside its event.
	avroOverhead = 130
)

type eventData struct {
	SequenceNumber   int64
	Offset           string
	Enqueued         string `avro:"EnqueuedTimeUtc"`
	SystemProperties map[string]any
	Properties       map[string]any
	Body             *[]byte
}

type avroEncoder struct {
	file   *ocf.Writer
	record eventData
}

func newAvroEncoder(w io.Writer, _ int) (encoder, error) {
	file, err := ocf.NewWriter(w, avro.MustParse(avroSchema))
	return &avroEncoder{file, eventData{SystemProperties: map[string]any{}, Properties: map[string]any{}}}, err
}

func (a *avroEncoder) add(e *event.Event) (int, error) {
	r, system := &a.record, a.record.SystemProperties
	r.SequenceNumber, r.Offset, r.Enqueued, r.Body = e.Offset, strconv.FormatInt(e.Offset, 10), e.Arrived.UTC().Format(enqueuedLayout), nil
	if e.Body != nil {
		r.Body = &e.Body
	}
	clear(system)
	clear(r.Properties)
	system[enqueuedProperty], system[arrivedProperty] = e.Arrived.UTC().UnixMilli(), int64(e.Arrived)
	system[timeProperty], system[seqProperty] = int64(e.Time), int64(e.Seq)
	if e.Key != nil {
		system[keyProperty] = textOrBytes(e.Key)
	}
	exact := true
	for i, h := range e.Headers {
		if exact = exact && utf8.ValidString(h.Name) && (i == 0 || e.Headers[i-1].Name < h.Name); utf8.ValidString(h.Name) {
			r.Properties[h.Name] = textOrBytes(h.Value)
		}
	}
	if !exact { // a map has no order, and no name twice
		system[headersProperty] = string(records.AppendExactHeaders(nil, e.Headers))
	}
	return eventSize(e) + avroOverhead, a.file.Encode(r)
}

func textOrBytes(b []byte) any {
	if utf8.Valid(b) {
		return string(b)
	}
	return b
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
	e.Offset, e.Key = r.SequenceNumber, propertyBytes(system[keyProperty])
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
		if e.Headers, err = records.ParseExactHeaders([]byte(exact)); err != nil {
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
