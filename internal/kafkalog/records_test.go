package kafkalog

import (
	"bytes"
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
)

// FuzzRecords reads what any producer may have left in a topic or a changelog.
func FuzzRecords(f *testing.F) {
	f.Add([]byte("7 job/0"), []byte("\x01state"), timeHeader, []byte("2026-04-03T14:30:05.25Z"))
	f.Add([]byte(syntheticKey), []byte{}, writerHeader, []byte("pipeline/job"))
	f.Fuzz(func(t *testing.T, key, body []byte, name string, value []byte) {
		record := &kgo.Record{Key: key, Value: body, Headers: []kgo.RecordHeader{{Key: name, Value: value}}}
		events, _ := eventsOf([]*kgo.Record{record}, "topic", nil)
		if _, err := changesOf(log.Fetched{Events: events}); err != nil && !errors.Is(err, log.ErrCorrupt) {
			t.Errorf("as a piece of state: %v", err)
		}
		first := events[0]
		record.Headers = new(headerMaker).of(&first)
		events, _ = eventsOf([]*kgo.Record{record}, "topic", nil)
		same := func(e event.Event) bool {
			return bytes.Equal(e.Body, body) && e.Time == first.Time && len(e.Headers) == len(first.Headers)
		}
		if !same(events[0]) {
			t.Errorf("%+v was written again, and read as %+v", first, events[0])
		}
	})
}
