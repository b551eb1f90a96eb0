package jsonline

import (
	"errors"
	"fmt"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/jsonlimit"
)

// Envelope writes events with their metadata, each as one line of JSON.
//
// The members key, headers and body are made to be read. Where one of them
// cannot give the exact bytes, a member named like it with _base64 does.
type Envelope struct {
	// Archive adds the member seq, and leaves out what says nothing: no key, no
	// headers, and an arrival that is the time.
	Archive bool

	// Events that came together mostly share their times, which are slow to write.
	time, arrived event.Time
	times         []byte
	// layout reads no field. It checks objects of one shape faster than Parse does.
	layout *event.Layout
}

// Append appends e's line.
func (v *Envelope) Append(dst []byte, e *event.Event) []byte {
	dst = strconv.AppendInt(append(dst, `{"partition":`...), int64(e.Partition), 10)
	dst = strconv.AppendInt(append(dst, `,"offset":`...), e.Offset, 10)
	if v.Archive {
		dst = strconv.AppendUint(append(dst, `,"seq":`...), e.Seq, 10)
	}
	switch {
	case e.Key == nil && v.Archive:
	case e.Key == nil:
		dst = append(dst, `,"key":null`...)
	case utf8.Valid(e.Key):
		dst = AppendString(append(dst, `,"key":`...), e.Key)
	default:
		dst = AppendBase64(append(dst, `,"key":null,"key_base64":`...), e.Key)
	}
	if v.times == nil || e.Time != v.time || e.Arrived != v.arrived {
		v.time, v.arrived = e.Time, e.Arrived
		v.times = event.Instant(e.Time).AppendJSON(append(v.times[:0], `,"time":`...))
		if !v.Archive || e.Arrived != e.Time {
			v.times = event.Instant(e.Arrived).AppendJSON(append(v.times, `,"arrived":`...))
		}
	}
	dst = append(dst, v.times...)
	if len(e.Headers) > 0 {
		dst = appendHeaders(dst, e.Headers)
	} else if !v.Archive {
		dst = append(dst, `,"headers":{}`...)
	}
	return append(v.appendBody(dst, e.Body), "}\n"...)
}

func appendHeaders(dst []byte, headers []event.Header) []byte {
	dst = append(dst, `,"headers":`...)
	exact, seen, separator := true, map[string]bool{}, byte('{')
	for _, h := range headers {
		dst = append(json.AppendEscape(append(dst, separator), h.Name, 0), ':')
		dst = AppendString(dst, h.Value)
		exact = exact && !seen[h.Name] && utf8.ValidString(h.Name) && utf8.Valid(h.Value)
		seen[h.Name], separator = true, ','
	}
	dst = append(dst, '}')
	if exact {
		return dst
	}
	return AppendExactHeaders(append(dst, `,"headers_base64":`...), headers)
}

// AppendExactHeaders appends headers as a JSON array of [name, value], both in base64.
func AppendExactHeaders(dst []byte, headers []event.Header) []byte {
	dst = append(dst, '[')
	for i, h := range headers {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(AppendBase64(append(dst, '['), []byte(h.Name)), ',')
		dst = append(AppendBase64(dst, h.Value), ']')
	}
	return append(dst, ']')
}

// ParseExactHeaders reads what [AppendExactHeaders] writes.
func ParseExactHeaders(text []byte) (headers []event.Header, err error) {
	var pairs [][2][]byte
	if err := jsonlimit.Unmarshal(text, &pairs); err != nil {
		return nil, fmt.Errorf("its headers are not pairs in base64: %w", err)
	}
	for _, pair := range pairs {
		headers = append(headers, event.Header{Name: string(pair[0]), Value: pair[1]})
	}
	return headers, nil
}

func (v *Envelope) check(body []byte) (err error) {
	if v.layout == nil && v.Archive { // other envelopes are made for one event
		v.layout = event.NewLayout()
	}
	if v.layout == nil || len(body) == 0 || body[0] != '{' || v.layout.Scan(body, nil) != nil {
		_, err = event.Parse(body)
	}
	return err
}

func (v *Envelope) appendBody(dst, body []byte) []byte {
	dst = append(dst, `,"body":`...)
	switch notJSON := v.check(body); {
	case notJSON != nil && utf8.Valid(body):
		dst = AppendString(dst, body)
	case notJSON != nil:
		dst = append(dst, "null"...)
	case !hasLineBreak(body) && body[0] > ' ' && body[len(body)-1] > ' ':
		return append(dst, body...)
	default:
		dst = AppendCompact(dst, body)
	}
	return AppendBase64(append(dst, `,"body_base64":`...), body)
}

type envelope struct {
	Partition     int32           `json:"partition"`
	Offset        int64           `json:"offset"`
	Seq           uint64          `json:"seq"`
	Key           *string         `json:"key"`
	KeyBase64     []byte          `json:"key_base64"`
	Time          *time.Time      `json:"time"`
	Arrived       *time.Time      `json:"arrived"`
	Headers       json.RawMessage `json:"headers"`
	HeadersBase64 json.RawMessage `json:"headers_base64"`
	Body          json.RawMessage `json:"body"`
	BodyBase64    *[]byte         `json:"body_base64"`
}

// ParseEnvelope reads a line of an [Envelope]. All but the body may be left out;
// the partition is then -1. The event does not alias line.
func ParseEnvelope(line []byte) (event.Event, error) {
	r := envelope{Partition: -1}
	if err := jsonlimit.Unmarshal(line, &r); err != nil {
		return event.Event{}, fmt.Errorf("not an event with its metadata: %w", err)
	}
	e := event.Event{Partition: r.Partition, Offset: r.Offset, Seq: r.Seq, Key: r.KeyBase64, Body: r.Body}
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

func (r *envelope) headers() (headers []event.Header, err error) {
	if r.HeadersBase64 != nil {
		headers, err = ParseExactHeaders(r.HeadersBase64)
	}
	if err != nil || headers != nil || r.Headers == nil {
		return headers, err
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
