package pgclient

import (
	"bytes"
	"strconv"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/engine/event"
)

// JSONWriter turns the server's text into JSON. It expects ISO dates in UTC.
type JSONWriter struct{ arrays *pgtype.Map }

// NewJSONWriter gives a writer for one goroutine.
func NewJSONWriter() JSONWriter { return JSONWriter{pgtype.NewMap()} }

// Append takes nil for NULL. What JSON has no form for, like NaN or a date BC, stays text.
func (w JSONWriter) Append(dst []byte, t *Type, text []byte) []byte {
	if text == nil {
		return append(dst, "null"...)
	}
	switch t.Kind {
	case KindBool:
		return strconv.AppendBool(dst, string(text) == "t")
	case KindInteger:
		return append(dst, text...)
	case KindNumber:
		if isDigit(text[len(text)-1]) {
			return append(dst, text...)
		}
	case KindJSON:
		if compact := bytes.NewBuffer(dst); json.Compact(compact, text) == nil {
			return compact.Bytes()
		}
	case KindInstant, KindLocalTime:
		local, zoned := bytes.CutSuffix(text, []byte("+00"))
		if date, clock, ok := bytes.Cut(local, []byte(" ")); ok && isDigit(local[len(local)-1]) {
			dst = append(append(append(append(dst, '"'), date...), 'T'), clock...)
			if zoned {
				dst = append(dst, 'Z')
			}
			return append(dst, '"')
		}
	case KindArray:
		var array pgtype.Array[[]byte]
		if w.arrays.Scan(pgtype.TextArrayOID, pgtype.TextFormatCode, text, &array) == nil {
			return w.appendArray(dst, t.Element, array.Dims, array.Elements)
		}
	}
	return event.String(string(text)).AppendJSON(dst)
}

// Nulls gives the places in a cell that hold JSON's null. See [JSONNulls].
func (w JSONWriter) Nulls(t *Type, text []byte) (places []int) {
	isNull := func(text []byte) bool { return string(bytes.TrimSpace(text)) == "null" }
	switch {
	case t.Kind == KindJSON && isNull(text):
		return []int{0}
	case t.Kind != KindArray || t.Element.Kind != KindJSON || text == nil:
		return nil
	}
	var array pgtype.Array[[]byte]
	if w.arrays.Scan(pgtype.TextArrayOID, pgtype.TextFormatCode, text, &array) != nil || len(array.Dims) != 1 {
		return nil
	}
	for i, element := range array.Elements {
		if isNull(element) {
			places = append(places, i)
		}
	}
	return places
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

func (w JSONWriter) appendArray(dst []byte, t *Type, dimensions []pgtype.ArrayDimension, elements [][]byte) []byte {
	dst = append(dst, '[')
	for at, step := 0, 1; at < len(elements); at += step {
		if at > 0 {
			dst = append(dst, ',')
		}
		if len(dimensions) == 1 {
			dst = w.Append(dst, t, elements[at])
			continue
		}
		step = len(elements) / int(dimensions[0].Length)
		dst = w.appendArray(dst, t, dimensions[1:], elements[at:at+step])
	}
	return append(dst, ']')
}
