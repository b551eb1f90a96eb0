package postgres

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/engine/event"
)

// sqlType says how a type's text stands to JSON. Values travel as text both
// ways, so a type that Weir has never heard of is carried as a string.
type sqlType struct {
	kind    kind
	element *sqlType // of an array
}

type kind uint8

const (
	kindText kind = iota
	kindBool
	kindInteger
	kindNumber
	kindJSON
	kindInstant   // timestamp with time zone
	kindLocalTime // timestamp without
	kindArray
)

func builtInKind(oid uint32) kind {
	switch oid {
	case pgtype.BoolOID:
		return kindBool
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.OIDOID:
		return kindInteger
	case pgtype.Float4OID, pgtype.Float8OID, pgtype.NumericOID:
		return kindNumber
	case pgtype.JSONOID, pgtype.JSONBOID:
		return kindJSON
	case pgtype.TimestamptzOID:
		return kindInstant
	case pgtype.TimestampOID:
		return kindLocalTime
	}
	return kindText
}

const typeQuery = `
select typbasetype, case when typoutput = 'array_out'::regproc and typdelim = ',' then typelem else 0 end
from pg_type where oid = $1`

// typeOf sees through domains. A type that has since been dropped is text.
func (c *catalog) typeOf(ctx context.Context, oid uint32) (*sqlType, error) {
	if known, ok := c.types[oid]; ok {
		return known, nil
	}
	t := &sqlType{kind: builtInKind(oid)}
	var base, element uint32
	err := c.conn.QueryRow(ctx, typeQuery, oid).Scan(&base, &element)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		err = nil
	case base != 0:
		t, err = c.typeOf(ctx, base)
	case element != 0:
		t.kind = kindArray
		t.element, err = c.typeOf(ctx, element)
	}
	if err == nil {
		c.types[oid] = t
	}
	return t, err
}

// jsonWriter turns the server's text into JSON. It expects ISO dates in UTC.
type jsonWriter struct{ arrays *pgtype.Map }

// append takes nil for NULL. What JSON has no form for, like NaN or a date BC, stays text.
func (w jsonWriter) append(dst []byte, t *sqlType, text []byte) []byte {
	if text == nil {
		return append(dst, "null"...)
	}
	switch t.kind {
	case kindBool:
		return strconv.AppendBool(dst, string(text) == "t")
	case kindInteger:
		return append(dst, text...)
	case kindNumber:
		if isDigit(text[len(text)-1]) {
			return append(dst, text...)
		}
	case kindJSON:
		if compact := bytes.NewBuffer(dst); json.Compact(compact, text) == nil {
			return compact.Bytes()
		}
	case kindInstant, kindLocalTime:
		local, zoned := bytes.CutSuffix(text, []byte("+00"))
		if date, clock, ok := bytes.Cut(local, []byte(" ")); ok && isDigit(local[len(local)-1]) {
			dst = append(append(append(append(dst, '"'), date...), 'T'), clock...)
			if zoned {
				dst = append(dst, 'Z')
			}
			return append(dst, '"')
		}
	case kindArray:
		var array pgtype.Array[[]byte]
		if w.arrays.Scan(pgtype.TextArrayOID, pgtype.TextFormatCode, text, &array) == nil {
			return w.appendArray(dst, t.element, array.Dims, array.Elements)
		}
	}
	return event.String(string(text)).AppendJSON(dst)
}

// nulls gives the places in a cell that hold JSON's null. See [jsonNulls].
func (w jsonWriter) nulls(t *sqlType, text []byte) (places []int) {
	isNull := func(text []byte) bool { return string(bytes.TrimSpace(text)) == "null" }
	switch {
	case t.kind == kindJSON && isNull(text):
		return []int{0}
	case t.kind != kindArray || t.element.kind != kindJSON || text == nil:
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

func (w jsonWriter) appendArray(dst []byte, t *sqlType, dimensions []pgtype.ArrayDimension, elements [][]byte) []byte {
	dst = append(dst, '[')
	for at, step := 0, 1; at < len(elements); at += step {
		if at > 0 {
			dst = append(dst, ',')
		}
		if len(dimensions) == 1 {
			dst = w.append(dst, t, elements[at])
			continue
		}
		step = len(elements) / int(dimensions[0].Length)
		dst = w.appendArray(dst, t, dimensions[1:], elements[at:at+step])
	}
	return append(dst, ']')
}

// textWriter turns JSON into text for the server, which judges whether it fits.
type textWriter struct{ times *event.TimeParser }

func newTextWriter() textWriter {
	times, _ := event.NewTimeParser("", nil) // only a pattern can be wrong
	return textWriter{times}
}

// append takes nil only for JSON.
func (w textWriter) append(dst []byte, t *sqlType, v event.Value) ([]byte, error) {
	switch given := v.Kind(); {
	case t.kind == kindJSON:
	case t.kind == kindInteger && given == event.KindFloat && event.Equal(v, event.Int(v.Int())):
		return strconv.AppendInt(dst, v.Int(), 10), nil
	case (t.kind == kindInstant || t.kind == kindLocalTime) && v.IsNumber():
		at, err := w.times.Parse(v)
		return at.UTC().AppendFormat(dst, time.RFC3339Nano), err
	case t.kind == kindLocalTime && hasOffset(v.Text()): // which the server would ignore
		if at, err := w.times.Parse(v); err == nil {
			return at.UTC().AppendFormat(dst, time.RFC3339Nano), nil
		}
		return append(dst, v.Text()...), nil
	case t.kind == kindArray && given == event.KindArray:
		return w.appendArray(dst, t.element, v, nil)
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

// appendArray takes the places of the elements that are JSON's null.
func (w textWriter) appendArray(dst []byte, t *sqlType, array event.Value, nulls []int) (_ []byte, err error) {
	dst = append(dst, '{')
	var text []byte
	n := 0
	for element := range array.Elements() {
		if n++; n > 1 {
			dst = append(dst, ',')
		}
		switch {
		case element.IsNil() && (t.kind != kindJSON || !slices.Contains(nulls, n-1)):
			dst = append(dst, "NULL"...)
		case element.Kind() == event.KindArray && t.kind != kindJSON && t.kind != kindArray:
			dst, err = w.appendArray(dst, t, element, nil)
		default:
			text, err = w.append(text[:0], t, element)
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
