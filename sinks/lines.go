package sinks

import (
	"bytes"

	"github.com/segmentio/encoding/json"
)

// An encoder appends the records for one body: whole lines, the same for the
// same bodies. After an error the body is rejected, and dst is as it was.
type encoder func(dst, body []byte) ([]byte, error)

// appendLine is the [encoder] of one body a line. A body with line breaks is
// compacted if it is JSON, and else written as a JSON string.
func appendLine(dst, body []byte) ([]byte, error) {
	if bytes.IndexByte(body, '\n') < 0 && bytes.IndexByte(body, '\r') < 0 {
		return append(append(dst, body...), '\n'), nil
	}
	if compact := bytes.NewBuffer(dst); json.Compact(compact, body) == nil {
		return append(compact.Bytes(), '\n'), nil
	}
	return append(json.AppendEscape(dst, string(body), 0), '\n'), nil
}
