package admin

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/engine/event"
)

// recordStart tells an event from a [Remark] in a stream.
const recordStart = `{"partition":`

// AppendRecord appends an event with its metadata, as one line of JSON.
//
// The members key, headers and body are made to be read. Where one of them
// cannot give the exact bytes, a member named like it with _base64 does.
func AppendRecord(dst []byte, e *event.Event) []byte {
	dst = strconv.AppendInt(append(dst, recordStart...), int64(e.Partition), 10)
	dst = strconv.AppendInt(append(dst, `,"offset":`...), e.Offset, 10)
	dst = appendKey(dst, e.Key)
	dst = appendTime(append(dst, `,"time":`...), e.Time)
	dst = appendTime(append(dst, `,"arrived":`...), e.Arrived)
	dst = appendHeaders(dst, e.Headers)
	return append(appendBody(dst, e.Body), "}\n"...)
}

// appendOutgoing appends a record of only what a publisher has said.
func appendOutgoing(dst []byte, e *event.Event) []byte {
	dst = strconv.AppendInt(append(dst, recordStart...), int64(e.Partition), 10)
	dst = appendKey(dst, e.Key)
	if e.HasTime {
		dst = appendTime(append(dst, `,"time":`...), e.Time)
	}
	if len(e.Headers) > 0 {
		dst = appendHeaders(dst, e.Headers)
	}
	return append(appendBase64(append(dst, `,"body_base64":`...), e.Body), "}\n"...)
}

func appendKey(dst, key []byte) []byte {
	switch {
	case key == nil:
		return append(dst, `,"key":null`...)
	case utf8.Valid(key):
		return json.AppendEscape(append(dst, `,"key":`...), string(key), 0)
	}
	return appendBase64(append(dst, `,"key":null,"key_base64":`...), key)
}

func appendTime(dst []byte, t event.Time) []byte {
	return append(t.UTC().AppendFormat(append(dst, '"'), time.RFC3339Nano), '"')
}

func appendHeaders(dst []byte, headers []event.Header) []byte {
	dst = append(dst, `,"headers":{`...)
	exact, seen := true, map[string]bool{}
	for i, header := range headers {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(json.AppendEscape(dst, header.Name, 0), ':')
		dst = json.AppendEscape(dst, string(header.Value), 0)
		exact = exact && !seen[header.Name] && utf8.ValidString(header.Name) && utf8.Valid(header.Value)
		seen[header.Name] = true
	}
	dst = append(dst, '}')
	if exact {
		return dst
	}
	dst = append(dst, `,"headers_base64":[`...)
	for i, header := range headers {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(appendBase64(append(dst, '['), []byte(header.Name)), ',')
		dst = append(appendBase64(dst, header.Value), ']')
	}
	return append(dst, ']')
}

func appendBody(dst, body []byte) []byte {
	dst = append(dst, `,"body":`...)
	switch {
	case !utf8.Valid(body):
		dst = append(dst, "null"...)
	case !json.Valid(body):
		dst = json.AppendEscape(dst, string(body), 0)
	case !hasLineBreak(body) && len(bytes.TrimSpace(body)) == len(body):
		return append(dst, body...)
	default:
		var compact bytes.Buffer
		_ = json.Compact(&compact, body) // it is valid
		dst = append(dst, compact.Bytes()...)
	}
	return appendBase64(append(dst, `,"body_base64":`...), body)
}

func hasLineBreak(body []byte) bool {
	return bytes.IndexByte(body, '\n') >= 0 || bytes.IndexByte(body, '\r') >= 0
}

func appendBase64(dst, raw []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), raw), '"')
}

type record struct {
	Partition     int32           `json:"partition"`
	Offset        int64           `json:"offset"`
	Key           *string         `json:"key"`
	KeyBase64     []byte          `json:"key_base64"`
	Time          *time.Time      `json:"time"`
	Arrived       *time.Time      `json:"arrived"`
	Headers       json.RawMessage `json:"headers"`
	HeadersBase64 [][2][]byte     `json:"headers_base64"`
	Body          json.RawMessage `json:"body"`
	BodyBase64    *[]byte         `json:"body_base64"`
}

// ParseRecord reads a line as [AppendRecord] writes it. All but the body may be
// left out. The event does not alias line.
func ParseRecord(line []byte) (event.Event, error) {
	r := record{Partition: AnyPartition}
	if err := json.Unmarshal(line, &r); err != nil {
		return event.Event{}, fmt.Errorf("not an event with its metadata: %w", err)
	}
	e := event.Event{Partition: r.Partition, Offset: r.Offset, Key: r.KeyBase64, Body: r.Body}
	switch {
	case r.BodyBase64 != nil:
		e.Body = *r.BodyBase64
	case r.Body == nil:
		return e, errors.New(`it has no "body"`)
	}
	if r.Key != nil {
		e.Key = []byte(*r.Key)
	}
	if r.Arrived != nil {
		e.Arrived = event.TimeOf(*r.Arrived)
	}
	if r.Time != nil {
		e.Time, e.HasTime = event.TimeOf(*r.Time), true
		if !e.Time.UTC().Equal(*r.Time) {
			return e, errors.New(`its "time" is not between the years 1678 and 2262`)
		}
	}
	var err error
	e.Headers, err = r.headers()
	return e, err
}

func (r *record) headers() (headers []event.Header, err error) {
	for _, pair := range r.HeadersBase64 {
		headers = append(headers, event.Header{Name: string(pair[0]), Value: pair[1]})
	}
	if headers != nil || r.Headers == nil {
		return headers, nil
	}
	object, err := event.Parse(r.Headers)
	if err != nil || object.Kind() != event.KindObject && !object.IsNil() {
		return nil, errors.New(`its "headers" is not an object`)
	}
	for name, value := range object.Members() {
		headers = append(headers, event.Header{Name: name, Value: value.Bytes()})
	}
	return headers, nil
}
