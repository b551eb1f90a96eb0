package event

import (
	"time"

	"github.com/weir/weir/internal/timetext"
)

// AsTime gives a time, or the instant of text that is one: text that fits its locale's pattern,
// or has a whole date in a spelling that needs no pattern. Digits alone are no time.
// The result is in the locale's zone if the text names none, and else in UTC.
func (v Value) AsTime() (t time.Time, ok bool) {
	if at, ok := v.plainTime(); ok {
		return at.UTC(), true
	}
	if !v.startsLikeTime() {
		return t, false
	}
	m, ok := v.moment()
	return m.Time, ok
}

// MayBeTime is a quick test of text, for a step that sees much of it: where it
// is false, [Value.AsTime] fails, and InstantKey and InUTC give v as it is.
func (v Value) MayBeTime() bool { return v.textLocale().HasPattern() || timetext.MayBeDate(v.text) }

// startsLikeTime is a slower and stricter test than MayBeTime.
func (v Value) startsLikeTime() bool {
	return v.spelling == escaped || v.textLocale().HasPattern() || timetext.StartsLikeDate(v.text)
}

// plainTime is a short cut for times, and for RFC 3339 text that needs no locale.
func (v Value) plainTime() (Time, bool) {
	if v.kind != KindString {
		return Time(v.bits), v.kind == KindTime
	}
	nanos, ok := v.textLocale().ReadQuickly(v.text)
	return Time(nanos), ok
}

// moment reads text in its locale.
func (v Value) moment() (timetext.Moment, bool) {
	if v.kind != KindString || !v.MayBeTime() {
		return timetext.Moment{}, false
	}
	return v.textLocale().Read(v.Text())
}

// InstantKey gives text that is a time in a form that all spellings of its instant share,
// for [Value.AppendKey]. It gives other values as they are.
func (v Value) InstantKey() Value {
	m, ok := v.moment()
	if !ok {
		return v
	}
	return AnyInstant(m.Time)
}

// InUTC is InstantKey for a key that rows will show. It rewrites text that is a time, and
// names its own zone, as Weir writes times. It gives other values as they are.
func (v Value) InUTC() Value {
	if v.kind != KindString || !v.MayBeTime() {
		return v
	}
	if _, isSoAlready := timetext.ParseWholeSecondUTC(v.text); isSoAlready {
		return v
	}
	mayBeSpan := len(v.text) == len("2026-03-01 08:00-09:00") && v.text[10] == ' ' && v.text[16] == '-'
	if m, ok := v.moment(); ok && m.NamesZone && !mayBeSpan {
		return String(m.Time.UTC().Format(time.RFC3339Nano))
	}
	return v
}

// AnyInstant makes a time or, for a year that [Time] does not hold, the text that stands for it.
func AnyInstant(t time.Time) Value {
	if timetext.IsInRange(t.Unix()) {
		return Instant(TimeOf(t))
	}
	return String(t.UTC().Format(time.RFC3339Nano))
}
