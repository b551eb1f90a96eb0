package kafkalog

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
)

// A record's timestamp is its arrival, so that an old event does not expire at once.
// Headers carry the event's own time and its writer.
const (
	timeHeader   = "weir-time"
	writerHeader = "weir-writer"
	// namedWriters starts the names of the writers that a reader may ask for.
	namedWriters = "pipeline/"
	// syntheticKey starts the key of an event that has none in a compacted topic, where Kafka would refuse it.
	syntheticKey = "weir-no-key-"
)

// recordsOf gives the events of a commit as records, in the order of each partition.
func (l *Log) recordsOf(sealed *log.Sealed, now time.Time) ([]kgo.Record, error) {
	records := make([]kgo.Record, 0, sealed.Len())
	var events []event.Event
	for _, b := range sealed.Batches() {
		t, err := l.topic(b.Topic)
		if err == nil {
			err = t.check(b.Partition)
		}
		if err == nil {
			events, err = b.Events(events[:0])
		}
		if err != nil {
			return nil, err
		}
		var writer []byte
		if strings.HasPrefix(b.Writer, namedWriters) {
			writer = []byte(b.Writer)
		}
		limit, headers := t.settings.batchLimit(), headerMaker{writer: writer, events: len(events)}
		for i := range events {
			e := &events[i]
			switch size := e.Size(); {
			case size > limit:
				return nil, fmt.Errorf("an event of %d bytes is over the %s of the Kafka topic %q, which is %d",
					size, maxMessage, t.kafka, limit)
			case t.Compact && e.Key == nil:
				e.Key = []byte(syntheticKey + rand.Text())
			case t.Compact && len(e.Body) == 0:
				e.Body = nil // only this deletes a key in Kafka
			}
			records = append(records, kgo.Record{
				Topic: t.kafka, Partition: b.Partition, Key: e.Key, Value: e.Body, Headers: headers.of(e), Timestamp: now,
			})
		}
	}
	return records, nil
}

// headerMaker makes the headers of one batch in few allocations.
type headerMaker struct {
	writer []byte
	events int
	all    []kgo.RecordHeader
	times  []byte
}

func (m *headerMaker) of(e *event.Event) []kgo.RecordHeader {
	if m.all == nil && (e.HasTime || m.writer != nil) {
		m.all, m.times = make([]kgo.RecordHeader, 0, 2*m.events), make([]byte, 0, len(time.RFC3339)*m.events)
	}
	start := len(m.all)
	for _, h := range e.Headers {
		m.all = append(m.all, kgo.RecordHeader{Key: h.Name, Value: h.Value})
	}
	if e.HasTime {
		at := len(m.times)
		m.times = e.Time.UTC().AppendFormat(m.times, time.RFC3339Nano)
		m.all = append(m.all, kgo.RecordHeader{Key: timeHeader, Value: m.times[at:]})
	}
	if m.writer != nil {
		m.all = append(m.all, kgo.RecordHeader{Key: writerHeader, Value: m.writer})
	}
	return m.all[start:]
}

// eventsOf is the reverse of recordsOf. Keys and bodies stay where the fetch put them.
func eventsOf(records []*kgo.Record, topic string, spent []event.Event) (events []event.Event, writers []string) {
	events = slices.Grow(spent[:0], len(records))[:len(records)]
	var (
		headers []event.Header
		writer  string
		own     time.Time
	)
	for i, r := range records {
		e, arrived, start := &events[i], event.TimeOf(r.Timestamp), len(headers)
		e.Key, e.Body, e.Time, e.Arrived = r.Key, r.Value, arrived, arrived
		e.Topic, e.Partition, e.Offset = topic, r.Partition, r.Offset
		e.Seq, e.HasTime, e.Headers = 0, false, nil
		if bytes.HasPrefix(e.Key, []byte(syntheticKey)) {
			e.Key = nil
		}
		for _, h := range r.Headers {
			switch {
			case h.Key == timeHeader && own.UnmarshalText(h.Value) == nil && event.TimeOf(own).UTC().Equal(own):
				e.Time, e.HasTime = event.TimeOf(own), true
			case h.Key == writerHeader:
				if writers == nil {
					writers = make([]string, len(records))
				}
				if writer != string(h.Value) {
					writer = string(h.Value)
				}
				writers[i] = writer
			default:
				headers = append(headers, event.Header{Name: h.Key, Value: h.Value})
			}
		}
		if len(headers) > start {
			e.Headers = slices.Clip(headers[start:])
		}
	}
	return events, writers
}

// arena lends the client the records of one fetch, which are done with as soon as they are events.
type arena struct{ records []kgo.Record }

var arenas = sync.Pool{New: func() any { return new(arena) }}

func (a *arena) GetRecords(n int) []kgo.Record {
	if len(a.records)+n > cap(a.records) {
		a.records = make([]kgo.Record, 0, 2*cap(a.records)+n)
	}
	start := len(a.records)
	a.records = a.records[:start+n]
	return slices.Clip(a.records[start:])
}

func (*arena) PutRecords([]kgo.Record) {}

func (a *arena) release() {
	clear(a.records)
	a.records = a.records[:0]
	arenas.Put(a)
}

// A stored value starts with its format, and so is never empty, which would delete its key on a hub.
const valueFormat = 1

func wrapValue(data []byte) []byte {
	if data == nil {
		return nil
	}
	return slices.Concat([]byte{valueFormat}, data)
}

func unwrapValue(e *event.Event) ([]byte, error) {
	switch {
	case len(e.Body) == 0:
		return nil, nil
	case e.Body[0] != valueFormat:
		return nil, permanent{fmt.Errorf("%w: offset %d of topic %q was not written by this version of Weir",
			log.ErrCorrupt, e.Offset, e.Topic)}
	}
	return e.Body[1:], nil
}
