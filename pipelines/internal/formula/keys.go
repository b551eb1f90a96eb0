package formula

import (
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/spelling"
	"github.com/weir/weir/internal/timetext"
)

// matchKey gives v in a form that it shares with all the values that a join matches it with.
func (l *Locales) matchKey(v event.Value, row *event.Row) event.Value {
	switch {
	case v.Kind() != event.KindString:
		v, _ = asNumber(v)
		return v
	case row.KeysAsWritten:
		return format1Key(v)
	}
	if number, ok := numberSpelledBy(v.Text()); ok {
		return number
	}
	if len(l.ByTopic) > 0 {
		return dayKey(v)
	}
	return v.InstantKey()
}

// dayKey is InstantKey for texts from several zones, in all of which a date with no time of day is the same day.
func dayKey(text event.Value) event.Value {
	if !text.MayBeTime() {
		return text
	}
	m, ok := timetext.Locale(text.Locale()).Read(text.Text())
	if !ok {
		return text
	}
	if day, ok := timetext.AsDay(text.Text(), m.Time); ok {
		return event.AnyInstant(day)
	}
	return event.AnyInstant(m.Time)
}

// format1Key is the key under which state of store format 1 has a text.
func format1Key(v event.Value) event.Value {
	text := v.Text()
	startsWithYear := len(text) >= len(time.DateOnly) && (text[4] == '-' || text[4] == '/')
	if !startsWithYear {
		return v
	}
	if t, ok := asTime(v.In(0)); ok {
		return event.Instant(t)
	}
	return v
}

// numberSpelledBy gives the number for which string() gives text. No two texts have the same one.
func numberSpelledBy(text string) (event.Value, bool) {
	for _, c := range []byte(text) {
		isDigit := c >= '0' && c <= '9'
		if !isDigit && c != '-' && c != '.' {
			return null, false
		}
	}
	isPadded := strings.HasSuffix(text, "0") && strings.Contains(text, ".") || text == "-0"
	if isPadded || text == "" {
		return null, false
	}
	number, err := event.Parse(event.String(text).Bytes())
	isOwnSpelling := number.Kind() == event.KindInt || number.IsBigInteger() || string(number.Bytes()) == text
	return number, err == nil && number.IsNumber() && isOwnSpelling
}

// KeyWatch warns, once, when the keys of one side of a join or lookup are numbers, and those of
// the other are text that no number matches. It is safe for concurrent use.
type KeyWatch struct {
	warn   func(message string)
	number [2]atomic.Bool
	text   [2]atomic.Pointer[string]
}

// WatchKeys makes a watch for the keys that the expression at place gives.
func (c *Compiler) WatchKeys(place string) *KeyWatch {
	return &KeyWatch{warn: c.warnOnce(place)}
}

// See takes note of a key of side 0 or 1. digitsMatch says whether "7" matches 7.
func (w *KeyWatch) See(side int, key event.Value, digitsMatch bool) {
	switch {
	case key.IsNumber() && !w.number[side].Load():
		w.number[side].Store(true)
	case key.Kind() == event.KindString && w.text[side].Load() == nil:
		_, spellsNumber := numberSpelledBy(key.Text())
		canMatch := spellsNumber && digitsMatch
		if canMatch || key.Text() == "" {
			return
		}
		w.text[side].Store(new(strings.Clone(spelling.Shorten(key.Text(), 40))))
	default:
		return
	}
	for side := range w.text {
		if text := w.text[side].Load(); text != nil && w.number[1-side].Load() {
			w.warn(fmt.Sprintf("the keys are numbers on one side, and on the other is the text %q, which matches "+
				"no number; int(x) makes a number of text", *text))
		}
	}
}
