package records

import (
	"bytes"

	"github.com/segmentio/encoding/json"
)

// AppendLine writes a body on one line. One with line breaks is compacted if
// it is JSON, and else written as a JSON string.
func AppendLine(dst, body []byte) []byte {
	if bytes.IndexByte(body, '\n') < 0 && bytes.IndexByte(body, '\r') < 0 {
		return append(append(dst, body...), '\n')
	}
	if compact := bytes.NewBuffer(dst); json.Compact(compact, body) == nil {
		return append(compact.Bytes(), '\n')
	}
	return append(json.AppendEscape(dst, string(body), 0), '\n')
}
