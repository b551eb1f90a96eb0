package formula

import (
	"math"
	"time"

	"github.com/weir/weir/engine/event"
)

// A time that has been through a topic is text, and a duration a number. The
// functions here let each stand for the other, so that an expression means the
// same before and after.

// asTime takes a time, or text that is a time within the years that event.Time holds.
func asTime(v event.Value) (event.Time, bool) {
	if v.Kind() == event.KindTime {
		return v.Time(), true
	}
	t, ok := v.AsTime()
	if !ok {
		return 0, false
	}
	v = event.AnyInstant(t)
	return v.Time(), v.Kind() == event.KindTime
}

func isTime(v event.Value) bool {
	_, ok := v.AsTime()
	return ok
}

// asDuration takes a duration, or a number of seconds.
func asDuration(v event.Value) (time.Duration, bool) {
	switch v.Kind() {
	case event.KindInt:
		nanos, ok := checkedMul(v.Int(), 1e9)
		return time.Duration(nanos), ok
	case event.KindFloat:
		nanos := math.Round(v.Float() * 1e9)
		return time.Duration(nanos), math.Abs(nanos) < 1<<63
	}
	return v.Duration(), v.Kind() == event.KindDuration
}

// asNumber takes a number, or a duration as its seconds.
func asNumber(v event.Value) (event.Value, bool) {
	if v.Kind() == event.KindDuration {
		return event.Float(float64(v.Duration()) / 1e9), true
	}
	return v, v.IsNumber()
}

// asText takes text, or a time as it would be written.
func asText(v event.Value) (string, bool) {
	if v.Kind() == event.KindTime {
		return v.Time().String(), true
	}
	return v.Text(), v.Kind() == event.KindString
}

// wholeNumber takes 2 and 2.0 alike.
func wholeNumber(v event.Value) (int64, bool) {
	if v.Kind() != event.KindFloat {
		return v.Int(), v.Kind() == event.KindInt
	}
	f := v.Float()
	return v.Int(), f == math.Trunc(f) && math.Abs(f) < 1<<63
}

// both converts a and b, and reports whether each could be converted.
func both[T any](as func(event.Value) (T, bool), a, b event.Value) (x, y T, ok bool) {
	x, ok = as(a)
	if ok {
		y, ok = as(b)
	}
	return x, y, ok
}

// alike makes numbers of a duration and a number, for a comparison.
func alike(a, b event.Value) (x, y event.Value) {
	if a.Kind() != b.Kind() && (a.Kind() == event.KindDuration || b.Kind() == event.KindDuration) {
		if x, y, ok := both(asNumber, a, b); ok {
			return x, y
		}
	}
	return a, b
}

func instant(t time.Time) (event.Value, error) {
	return exactTime(t.UnixNano(), event.TimeOf(t).UTC().Equal(t))
}
