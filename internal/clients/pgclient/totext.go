package pgclient

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/weir/weir/engine/event"
)

// TextWriter turns JSON into text for the server, which judges whether it fits.
type TextWriter struct{ times *event.TimeParser }

// NewTextWriter gives a writer for one goroutine.
func NewTextWriter() TextWriter {
	times, _ := event.NewTimeParser("", nil) // only a pattern can be wrong
	return TextWriter{times}
}

// Append appends the text for v. v may be nil only if t is a JSON type, where it is written as null.
func (w TextWriter) Append(dst []byte, t *Type, v event.Value) ([]byte, error) {
	switch given := v.Kind(); {
	case t.Kind == KindJSON:
	case t.Kind == KindInteger && given == event.KindFloat && event.Equal(v, event.Int(v.Int())):
		return strconv.AppendInt(dst, v.Int(), 10), nil
	case (t.Kind == KindInstant || t.Kind == KindLocalTime) && v.IsNumber():
		at, err := w.times.Parse(v)
		return at.UTC().AppendFormat(dst, time.RFC3339Nano), err
	case t.Kind == KindLocalTime && hasOffset(v.Text()): // which the server would ignore
		if at, err := w.times.Parse(v); err == nil {
			return at.UTC().AppendFormat(dst, time.RFC3339Nano), nil
		}
		return append(dst, v.Text()...), nil
	case t.Kind == KindArray && given == event.KindArray:
		return w.AppendArray(dst, t.Element, v, nil)
	case given == event.KindString:
		return append(dst, v.Text()...), nil
	}
	return v.AppendJSON(dst), nil
}

func hasOffset(timestamp string) bool {
	for i := len(time.DateOnly); i < len(timestamp); i++ {
		if timestamp[i] == '+' || timestamp[i] == '-' {
			return true
		}
	}
	return false
}

// AppendArray appends an array literal. nulls has the indexes of the elements that are JSON's null, and not SQL's.
func (w TextWriter) AppendArray(dst []byte, t *Type, array event.Value, nulls []int) (_ []byte, err error) {
	dst = append(dst, '{')
	var text []byte
	n := 0
	for element := range array.Elements() {
		n++
		if n > 1 {
			dst = append(dst, ',')
		}
		switch {
		case element.IsNil() && (t.Kind != KindJSON || !slices.Contains(nulls, n-1)):
			dst = append(dst, "NULL"...)
		case element.Kind() == event.KindArray && t.Kind != KindJSON && t.Kind != KindArray:
			dst, err = w.AppendArray(dst, t, element, nil)
		default:
			text, err = w.Append(text[:0], t, element)
			dst = appendElement(dst, text)
		}
		if err != nil {
			return dst, fmt.Errorf("element %d: %w", n, err)
		}
	}
	return append(dst, '}'), nil
}

func appendElement(dst, text []byte) []byte {
	dst = append(dst, '"')
	for _, b := range text {
		if b == '"' || b == '\\' {
			dst = append(dst, '\\')
		}
		dst = append(dst, b)
	}
	return append(dst, '"')
}
