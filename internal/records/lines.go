package records

import (
	"bytes"
	"unicode/utf8"

	"github.com/segmentio/encoding/json"
)

// decodeLines is the [decoder] of JSON Lines, whose bodies are slices of the
// input, and of plain lines.
func (r *reading) decodeLines(text []byte, end ending) (used int, err error) {
	wrap := r.format == formatLines
	var body []byte
	for used < len(text) && !r.out.full() {
		line := text[used:]
		length := bytes.IndexByte(line, '\n')
		whole := length >= 0
		if whole {
			line = line[:length]
			used++
		} else if end != endsHere && !r.Skipping && len(line) <= r.out.maxSize+len("\r") {
			break
		}
		used += len(line)
		if last := len(line) - 1; last >= 0 && line[last] == '\r' {
			line = line[:last]
		}
		switch {
		case r.Skipping:
			r.Skipping = !whole
		case len(line) > r.out.maxSize:
			r.skipTooLong()
			r.Skipping = !whole
		case len(line) == 0 || line[0] <= ' ' && len(bytes.TrimSpace(line)) == 0:
		case wrap:
			if !utf8.Valid(line) {
				r.warnOnce("encoding", "this line is not UTF-8; bytes that cannot be read become U+FFFD")
			}
			body = append(appendString(append(body[:0], `{"line":`...), line), '}')
			r.publish(r.out.keep(body))
		default:
			if r.Lines == 0 && len(line) == 1 && (line[0] == '[' || line[0] == '{') {
				r.warnOnce("indented", "this JSON is spread over lines, but each line is read as an event; for an array, set the format to json")
			}
			r.publish(line)
		}
		if whole {
			r.Lines++
		}
	}
	return used, nil
}

// appendString appends text as a JSON string.
func appendString(dst, text []byte) []byte {
	for _, c := range text {
		if c < ' ' || c >= utf8.RuneSelf || c == '"' || c == '\\' {
			return json.AppendEscape(dst, string(text), 0)
		}
	}
	return append(append(append(dst, '"'), text...), '"')
}
