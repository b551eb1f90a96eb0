package event

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/weir/weir/internal/timetext"
)

// Equal reports whether a and b are the same value, however they are spelled:
// 1 equals 1.0, and the order of an object's fields does not count.
func Equal(a, b Value) bool {
	switch {
	case a.IsNumber() && b.IsNumber():
		return compareNumbers(a, b) == 0
	case a.kind != b.kind:
		return false
	case a.kind == KindString:
		return a.Text() == b.Text()
	case a.kind == KindArray || a.kind == KindObject:
		return a.text == b.text || bytes.Equal(a.AppendKey(nil), b.AppendKey(nil))
	}
	return a.bits == b.bits
}

// Compare gives -1, 0 or 1 as a is less than, equal to or more than b. Both must
// be numbers, text, times, durations or booleans. Texts that are times, as
// [Value.AsTime] has it, compare as instants, with each other and with times.
func Compare(a, b Value) (int, error) {
	if a.IsNumber() && b.IsNumber() {
		return compareNumbers(a, b), nil
	}
	if a.kind == b.kind {
		switch a.kind {
		case KindString:
			if a.spelling == escaped || b.spelling == escaped || a.MayBeTime() || b.MayBeTime() {
				return compareTexts(a, b), nil
			}
			return strings.Compare(a.text, b.text), nil
		case KindBool, KindTime, KindDuration:
			return cmp.Compare(int64(a.bits), int64(b.bits)), nil
		}
	}
	if s, ok := a.AsTime(); ok {
		if t, ok := b.AsTime(); ok {
			return s.Compare(t), nil
		}
	}
	return 0, fmt.Errorf("cannot compare %s with %s", a.kind, b.kind)
}

// compareTexts orders two texts of which either may be a time.
func compareTexts(a, b Value) int {
	hasPattern := a.textLocale().HasPattern() || b.textLocale().HasPattern()
	if !hasPattern && timetext.SortsAsText(a.text) && timetext.SortsAsText(b.text) {
		return strings.Compare(a.text, b.text)
	}
	if a.Locale() == 0 || b.Locale() == 0 { // a value from stored state may have none, and takes the other's
		locale := max(a.Locale(), b.Locale())
		a, b = a.In(locale), b.In(locale)
	}
	if s, ok := a.plainTime(); ok {
		if t, ok := b.plainTime(); ok {
			return cmp.Compare(s, t)
		}
	}
	if !a.startsLikeTime() && !b.startsLikeTime() {
		return strings.Compare(a.text, b.text)
	}
	s, aIsTime := a.AsTime()
	t, bIsTime := b.AsTime()
	if !aIsTime || !bIsTime {
		return strings.Compare(yearFirst(a.Text(), s, aIsTime), yearFirst(b.Text(), t, bIsTime))
	}
	if s.Location() != t.Location() {
		aDay, aIsDay := timetext.AsDay(a.Text(), s)
		bDay, bIsDay := timetext.AsDay(b.Text(), t)
		if aIsDay && bIsDay {
			return aDay.Compare(bDay)
		}
	}
	return s.Compare(t)
}

// yearFirst gives the text by which a time is compared with text that is not a time. With the year first,
// all times fall on one side of a text like "n/a", and "2026-03" falls between the months.
func yearFirst(text string, t time.Time, isTime bool) string {
	if !isTime || skipDigits(asBytes(text), 0) >= len("2006") {
		return text
	}
	return t.Format(time.RFC3339)
}

// exactFloats is the size from which a float64 no longer holds every integer.
const exactFloats = 1 << 53

func compareNumbers(a, b Value) int {
	if a.kind == KindInt && b.kind == KindInt {
		return cmp.Compare(int64(a.bits), int64(b.bits))
	}
	x, y := a.Float(), b.Float()
	if x != y || math.Abs(x) < exactFloats {
		return cmp.Compare(x, y)
	}
	if a.isHuge() || b.isHuge() {
		return a.exact().Cmp(b.exact())
	}
	return cmp.Compare(a.excess(), b.excess())
}
