// Package jsonlimit decodes JSON that comes from outside.
//
// The decoder recurses once for each level of nesting and has no limit of its own,
// so a long enough row of brackets would overflow the stack and end the process.
package jsonlimit

import (
	"bytes"
	"fmt"

	"github.com/segmentio/encoding/json"
)

// maxDepth is far above the limit for the events that pipelines read, since an archive may hold any body.
const maxDepth = 16 << 10

// Unmarshal is [json.Unmarshal], but refuses text that nests too deeply.
func Unmarshal[T any](text []byte, into *T) error {
	if nestsTooDeeply(text) {
		return fmt.Errorf("the JSON nests beyond the max depth of %d levels", maxDepth)
	}
	return json.Unmarshal(text, into)
}

// nestsTooDeeply counts the brackets outside strings. It leaves other mistakes to the decoder.
func nestsTooDeeply(text []byte) bool {
	if len(text) <= maxDepth || bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) <= maxDepth {
		return false
	}
	depth, inString := 0, false
	for i := 0; i < len(text) && depth <= maxDepth; i++ {
		switch c := text[i]; {
		case c == '"':
			inString = !inString
		case inString && c == '\\':
			i++
		case inString:
		case c == '[' || c == '{':
			depth++
		case c == ']' || c == '}':
			depth--
		}
	}
	return depth > maxDepth
}
