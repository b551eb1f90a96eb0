package records

import (
	"bytes"

	"github.com/segmentio/encoding/json"
)

// arrayState is where a position stands in a JSON array.
type arrayState struct {
	Opened  bool
	Element elementScan `json:",omitzero"` // of an element that is being skipped
}

// elementScan finds where a JSON value ends, without judging it.
type elementScan struct {
	Depth           int
	Quoted, Escaped bool
}

// scan returns how much of text belongs to the value, whether that is all of
// it, and whether it has white space between its tokens.
func (s *elementScan) scan(text []byte) (length int, whole, spaced bool) {
	for i, c := range text {
		switch {
		case s.Escaped:
			s.Escaped = false
		case s.Quoted:
			s.Escaped, s.Quoted = c == '\\', c != '"'
		case c == '"':
			s.Quoted = true
		case c == '{' || c == '[':
			s.Depth++
		case s.Depth == 0 && (c == ',' || c == ']' || isSpace(c)):
			return i, true, spaced
		case s.Depth > 0 && (c == '}' || c == ']'):
			if s.Depth--; s.Depth == 0 {
				return i + 1, true, spaced
			}
		case isSpace(c):
			spaced = true
		}
	}
	return len(text), false, spaced
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

// decodeArray is the [decoder] of a JSON array. It never moves past the closing
// bracket, so an array that is saved again with more elements counts as appended to.
func (r *reading) decodeArray(text []byte, end ending) (used int, err error) {
	advance := func(n int) {
		r.Lines += int64(bytes.Count(text[used:used+n], []byte{'\n'}))
		used += n
	}
	var compact bytes.Buffer
	for !r.out.full() {
		if r.Skipping {
			length, whole, _ := r.Array.Element.scan(text[used:])
			advance(length)
			if r.Skipping = !whole; r.Skipping {
				return used, r.unclosedArray(end)
			}
		}
		rest := bytes.TrimLeft(text[used:], " \t\r\n,")
		gap := len(text) - used - len(rest)
		switch {
		case len(rest) == 0:
			if gap > r.recordLimit() {
				advance(gap)
			}
			return used, r.unclosedArray(end)
		case !r.Array.Opened && rest[0] != '[':
			return used, r.errorf("this is not a JSON array; if it has one object a line, set the format to jsonl")
		case !r.Array.Opened:
			r.Array.Opened = true
			advance(gap + 1)
			continue
		case rest[0] == ']':
			if len(bytes.TrimSpace(rest)) > 1 || len(rest) > r.recordLimit() {
				return used, r.errorf("more follows the end of the JSON array; if it has one value a line, set the format to jsonl")
			}
			return used, nil
		}

		var scan elementScan
		length, whole, spaced := scan.scan(rest)
		if !whole && length <= r.recordLimit() {
			return used, r.unclosedArray(end)
		}
		advance(gap)
		compact.Reset()
		switch element := rest[:length]; {
		case length > r.recordLimit():
			r.skipTooLong()
			r.Skipping, r.Array.Element = !whole, scan
		case spaced && json.Compact(&compact, element) == nil:
			r.publish(r.out.keep(compact.Bytes()))
		default:
			r.publish(element) // valid or not, as a line of JSON Lines is
		}
		advance(length)
	}
	return used, nil
}

func (r *reading) unclosedArray(end ending) error {
	if end != endsHere || !r.Array.Opened {
		return nil
	}
	return r.errorf("the JSON array is never closed: the input was cut short, or a quote or bracket is missing from here on")
}
