// Package event holds what flows through Weir: events as topics store them,
// rows as steps see them, and the values of their fields.
//
// Bytes that this package hands out are never written to again, so they may be
// shared freely. They often point into a large batch: clone what you keep for long.
//
// # Fields
//
// A part names the fields that it uses while its settings are checked, through a
// [Layout], and then reaches them in each [Row] with no search by name:
//
//	speed := layout.Read("speed") // once
//	value, err := row.Get(speed)  // for each row
//
// [Field.Read] and [Row.Member] do the same for the members of a field's object.
// A row scans its body when a field is first needed. To do that work earlier or on
// another goroutine, use [Layout.Scan] and then [Row.LoadScanned].
//
// # Times
//
// JSON has no times, so they arrive as text. [Value.AsTime] reads such text as
// expressions do, and [Value.InstantKey] makes one key of all its spellings.
// A [TimeParser] reads a format of your choice.
package event

import (
	"math"
	"time"
)

// Event is one entry of a topic. A publisher fills the first group of fields
// and the topic fills the rest.
type Event struct {
	Key     []byte // nil when there is none
	Body    []byte
	Headers []Header
	Time    Time // the record's timestamp: Arrived, unless HasTime
	HasTime bool

	Partition int32
	Topic     string
	Offset    int64
	Seq       uint64 // the event's place in arrival order, across all topics
	Arrived   Time
}

// Size counts the bytes of e's key, body and headers, which a topic's max_size limits.
func (e *Event) Size() int {
	size := len(e.Key) + len(e.Body)
	for _, h := range e.Headers {
		size += len(h.Name) + len(h.Value)
	}
	return size
}

// Header is a named value that travels beside an event's body.
type Header struct {
	Name  string
	Value []byte
}

// Time is an instant, in nanoseconds since 1970.
type Time int64

// The ends of time. No event has either; a clock that has not moved is at MinTime.
const (
	MinTime Time = math.MinInt64
	MaxTime Time = math.MaxInt64
)

// TimeOf converts t, which must lie between the years 1678 and 2262.
func TimeOf(t time.Time) Time { return Time(t.UnixNano()) }

// UTC converts t to the standard library's type.
func (t Time) UTC() time.Time { return time.Unix(0, int64(t)).UTC() }

// String gives t in RFC 3339, in UTC and with no trailing zeros.
func (t Time) String() string { return t.UTC().Format(time.RFC3339Nano) }

// Add gives t+d. It stops at the ends of time, and they stay where they are.
func (t Time) Add(d time.Duration) Time {
	sum := t + Time(d)
	switch {
	case t == MinTime || t == MaxTime:
		return t
	case d > 0 && sum < t:
		return MaxTime
	case d < 0 && sum > t:
		return MinTime
	}
	return sum
}
