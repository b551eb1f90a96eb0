package archivereader

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/twmb/avro/ocf"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/clients/archive"
	"github.com/weir/weir/internal/jsonline"
)

type eventData struct {
	SequenceNumber   int64
	Offset           string
	Enqueued         string `avro:"EnqueuedTimeUtc"`
	SystemProperties map[string]any
	Properties       map[string]any
	Body             *[]byte
}

type avroDecoder struct{ *ocf.Reader }

func newAvroDecoder(file *io.SectionReader, memory, maxSize int) (Decoder, error) {
	limit := int64(maxRecord(maxSize))
	r, err := ocf.NewReader(bufio.NewReaderSize(file, int(min(int64(memory), file.Size()))),
		ocf.WithMaxBlockBytes(limit), ocf.WithMaxDecompressedBlockBytes(limit))
	return avroDecoder{r}, err
}

func (d avroDecoder) Next() (e event.Event, err error) {
	var r eventData
	if err := d.Decode(&r); err != nil {
		return e, err
	}
	system := r.SystemProperties
	e.Offset, e.Key = r.SequenceNumber, propertyBytes(system[archive.KafkaKeyProperty])
	if e.Key == nil {
		e.Key = propertyBytes(system[archive.KeyProperty])
	}
	if r.Body != nil {
		e.Body = *r.Body
	}
	if e.Arrived, err = r.arrival(); err != nil {
		return e, BadRecordError{err}
	}
	seq, _ := system[archive.SeqProperty].(int64)
	e.Time, e.Seq = e.Arrived, uint64(seq)
	if at, ok := system[archive.TimeProperty].(int64); ok {
		e.Time = event.Time(at)
	}
	if exact, ok := system[archive.HeadersProperty].(string); ok {
		if e.Headers, err = jsonline.ParseExactHeaders([]byte(exact)); err != nil {
			return e, BadRecordError{err}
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
	if nanos, ok := r.SystemProperties[archive.ArrivedProperty].(int64); ok {
		return event.Time(nanos), nil
	}
	if millis, ok := r.SystemProperties[archive.EnqueuedProperty].(int64); ok {
		return event.TimeOf(time.UnixMilli(millis)), nil
	}
	at, err := time.Parse(archive.EnqueuedLayout, r.Enqueued)
	if err != nil {
		return 0, fmt.Errorf("its EnqueuedTimeUtc, %.40q, is not a time like %q", r.Enqueued, archive.EnqueuedLayout)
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
