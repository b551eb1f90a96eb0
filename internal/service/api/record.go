package api

import (
	"encoding/base64"
	"iter"
	"strconv"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/jsonline"
	"github.com/weir/weir/sources/formats"
)

// RecordStart tells an event from a [Control] in a stream.
const RecordStart = `{"partition":`

// AppendRecord appends an event with its metadata, as one line of JSON.
func AppendRecord(dst []byte, e *event.Event) []byte { return new(jsonline.Envelope).Append(dst, e) }

// ParseRecord reads a line as [AppendRecord] writes it. One with no partition has [AnyPartition].
func ParseRecord(line []byte) (event.Event, error) { return jsonline.ParseEnvelope(line) }

// Bodies gives the events of a request that has one a line, read as a file of JSON Lines is.
func Bodies(text []byte) iter.Seq[[]byte] { return formats.Bodies(text) }

// AppendOutgoing appends a record of only what a publisher has said.
func AppendOutgoing(dst []byte, e *event.Event) []byte {
	dst = strconv.AppendInt(append(dst, RecordStart...), int64(e.Partition), 10)
	if e.Key != nil {
		dst = append(base64.StdEncoding.AppendEncode(append(dst, `,"key_base64":"`...), e.Key), '"')
	}
	if e.HasTime {
		dst = event.Instant(e.Time).AppendJSON(append(dst, `,"time":`...))
	}
	if len(e.Headers) > 0 {
		dst = jsonline.AppendExactHeaders(append(dst, `,"headers_base64":`...), e.Headers)
	}
	return append(base64.StdEncoding.AppendEncode(append(dst, `,"body_base64":"`...), e.Body), "\"}\n"...)
}
