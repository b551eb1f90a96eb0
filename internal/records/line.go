package records

import (
	"bytes"

	"github.com/segmentio/encoding/json"
)

// AppendLine writes a body on one line. One with line breaks is compacted if
// it is JSON, and else written as a JSON string.
func AppendLine(dst, body []byte) []byte {
	if hasLineBreak(body) {
		return append(appendCompact(dst, body), '\n')
	}
	return append(append(dst, body...), '\n')
}

func hasLineBreak(text []byte) bool {
	return bytes.IndexByte(text, '\n') >= 0 || bytes.IndexByte(text, '\r') >= 0
}

// appendCompact appends JSON with no white space, and any other text as a string.
func appendCompact(dst, text []byte) []byte {
	if compact := bytes.NewBuffer(dst); json.Compact(compact, text) == nil {
		return compact.Bytes()
	}
	return appendString(dst, text)
}
