// Package message holds what the connectors to other brokers agree on when
// they turn events into messages, and messages into events.
package message

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
)

// KeyHeader carries an event's key through a broker that has no keys.
const KeyHeader = "weir-key"

// ID names the i-th event of a Write. It is the same whenever that event is sent again.
func ID(outlet flow.Outlet, i int) string {
	at := outlet.Position(i)
	return fmt.Sprintf("%s-%d-%d", outlet.Identity().ID, at.Lane, at.Offset)
}

// SetTime gives e the time t, unless t is absent or beyond what an event can have.
func SetTime(e *event.Event, t time.Time) {
	if t.Unix() >= 0 && t.Before(event.MaxTime.UTC()) {
		e.Time, e.HasTime = event.TimeOf(t), true
	}
}

// SetHeaders gives e the headers in name order, and the key that is among them.
func SetHeaders(e *event.Event, headers map[string][]byte) {
	for name, value := range headers {
		if name == KeyHeader {
			e.Key = value
		} else {
			e.Headers = append(e.Headers, event.Header{Name: name, Value: value})
		}
	}
	slices.SortFunc(e.Headers, func(a, b event.Header) int { return strings.Compare(a.Name, b.Name) })
}

// CheckSize gives the cause if size is over the max_size of a topic or a sink.
func CheckSize(size, limit int, whose string) error {
	if size > limit {
		return fmt.Errorf("it has %d bytes, over the %s's max_size of %d", size, whose, limit)
	}
	return nil
}

// Add gives e to the feed. If the topic cannot take it, Add reports false, and
// has it skipped under the name that its broker knows it by.
func Add(feed flow.Feed, e event.Event, place func() string) bool {
	if err := CheckSize(e.Size(), feed.MaxSize(), "topic"); err != nil {
		feed.Skip(place(), err)
		return false
	}
	feed.Add(e)
	return true
}
