package records

import (
	"bytes"
	"unicode/utf8"

	"github.com/segmentio/encoding/json"
)

// arrayState is where a position stands in a JSON array.
type arrayState struct {
	Opened  bool
	Element elementScan `json:",omitzero"` // of an element that is being skipped
}

// elementScan finds where a JSON value ends, without validating it.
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
		case s.Depth == 0 && endsScalar(c):
			return i, true, spaced
		case s.Depth > 0 && (c == '}' || c == ']'):
			s.Depth--
			if s.Depth == 0 {
				return i + 1, true, spaced
			}
		case isSpace(c):
			spaced = true
		}
	}
	return len(text), false, spaced
}

func endsScalar(c byte) bool { return c == ',' || c == ']' || isSpace(c) }

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

// decodeValues is the [decoder] of JSON: objects and arrays, one after another,
// of which an array stands for its elements. It moves past a closing bracket only
// if more follows, so an array that is saved again with more elements counts as appended to.
func (r *textReader) decodeValues(text []byte, end ending) (used int, err error) {
	advance := func(n int) {
		r.Lines += int64(bytes.Count(text[used:used+n], []byte{'\n'}))
		used += n
	}
	nonFinite := mentionsNonFinite(text)
	for !r.out.full() {
		if r.Skipping {
			length, whole, _ := r.Array.Element.scan(text[used:])
			advance(length)
			r.Skipping = !whole
			if r.Skipping {
				return used, r.unclosed(end)
			}
		}
		gap := betweenValues(text[used:])
		rest := text[used+gap:]
		switch {
		case len(rest) == 0:
			if !r.awaitsText(gap, text[used:]) {
				advance(gap)
			}
			if !r.Array.Opened {
				return used, nil
			}
			return used, r.unclosed(end)
		case r.Array.Opened && rest[0] == ']':
			if r.awaitsText(1+betweenValues(rest[1:]), rest) {
				return used, nil
			}
			fallthrough
		case !r.Array.Opened && rest[0] == '[':
			r.Array.Opened = !r.Array.Opened
			advance(gap + 1)
			continue
		case !r.Array.Opened && rest[0] != '{':
			if end != endsHere && !utf8.FullRune(rest) {
				return used, nil // it may be a byte-order mark
			}
			advance(gap)
			return used, r.errorf("a JSON object or array should start here, not %.20q; "+
				"to take each line as it stands, set the format to jsonl", rest)
		}

		var scan elementScan
		length, whole, spaced := r.measure(rest, &scan)
		if !whole && length <= r.recordLimit() {
			return used, r.unclosed(end)
		}
		advance(gap)
		if length > r.recordLimit() {
			r.skipTooLong()
			r.Skipping, r.Array.Element = !whole, scan
		} else {
			r.publishValue(rest[:length], spaced, nonFinite)
		}
		advance(length)
	}
	return used, nil
}

// betweenValues measures the white space, commas and padding that text starts with.
func betweenValues(text []byte) (n int) {
	for n < len(text) {
		if isSpace(text[n]) || text[n] == ',' {
			n++
			continue
		}
		gap := padding(text[n:])
		if gap == 0 {
			break
		}
		n += gap
	}
	return n
}

// measure is scan.scan, but outside an array a torn object ends where the next one starts.
func (r *textReader) measure(text []byte, scan *elementScan) (length int, whole, spaced bool) {
	if r.Array.Opened {
		return scan.scan(text)
	}
	length, state := scanObject(text)
	if state == objectTorn {
		next := bytes.Index(text, []byte("\n{"))
		if next >= 0 {
			return len(bytes.TrimSpace(text[:next])), true, false
		}
		return len(text), false, false
	}
	return scan.scan(text[:length])
}

// publishValue publishes a value whether it is valid or not, as a line of JSON Lines is.
func (r *textReader) publishValue(value []byte, spaced, nonFinite bool) {
	if nonFinite {
		value = nullNonFinite(value)
	}
	r.compact.Reset()
	if spaced && json.Compact(&r.compact, value) == nil {
		value = r.out.keep(r.compact.Bytes())
	}
	r.publish(value)
}

func (r *textReader) unclosed(end ending) error {
	if end != endsHere {
		return nil
	}
	kind := "object"
	if r.Array.Opened {
		kind = "array"
	}
	return r.errorf("the JSON %s is never closed: "+
		"the input was cut short, or a quote or bracket is missing from here on", kind)
}
