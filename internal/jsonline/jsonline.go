// Package jsonline writes an event as one line of JSON: its body alone, or in an [Envelope] with its metadata.
package jsonline

import (
	"bytes"
	"encoding/base64"
	"unicode/utf8"

	"github.com/segmentio/encoding/json"
)

// AppendLine writes a body on one line. One with line breaks is compacted if
// it is JSON, and else written as a JSON string.
func AppendLine(dst, body []byte) []byte {
	if hasLineBreak(body) {
		return append(AppendCompact(dst, body), '\n')
	}
	return append(append(dst, body...), '\n')
}

func hasLineBreak(text []byte) bool {
	return bytes.IndexByte(text, '\n') >= 0 || bytes.IndexByte(text, '\r') >= 0
}

// AppendCompact appends JSON with no white space, and any other text as a string.
func AppendCompact(dst, text []byte) []byte {
	if compact := bytes.NewBuffer(dst); json.Compact(compact, text) == nil {
		return compact.Bytes()
	}
	return AppendString(dst, text)
}

// needsEncoder marks the bytes that cannot simply be copied into a JSON string.
var needsEncoder = func() (table [256]bool) {
	for c := range table {
		table[c] = c < ' ' || c >= utf8.RuneSelf || c == '"' || c == '\\'
	}
	return table
}()

// AppendString appends text as a JSON string.
func AppendString(dst, text []byte) []byte {
	for _, c := range text {
		if needsEncoder[c] {
			return json.AppendEscape(dst, string(text), 0)
		}
	}
	return append(append(append(dst, '"'), text...), '"')
}

// AppendBase64 appends raw as a JSON string in base64.
func AppendBase64(dst, raw []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), raw), '"')
}
