package records

import (
	"bytes"

	"github.com/weir/weir/engine/event"
)

// lineSpan is where a line's content ends, and where the next line starts.
type lineSpan struct{ end, next int }

// publishObjectLines is the fast path of [textReader.decodeLines]. It publishes the
// lines at the start of text that hold one object each, and gives their length.
// What needs repair is searched for in all of them at once, and not line by line.
func (r *textReader) publishObjectLines(text []byte) (used int) {
	r.lines = appendObjectLines(r.lines[:0], text, r.out.target-r.out.size, r.out.maxSize)
	if len(r.lines) == 0 {
		return 0
	}
	text = text[:r.lines[len(r.lines)-1].next]
	if mentionsNonFinite(text) {
		return 0
	}
	// Each line starts with a brace. If there is no other, none holds a second object.
	flat := bytes.Count(text, []byte("{")) == len(r.lines)
	for _, span := range r.lines {
		line := text[used:span.end:span.end]
		if !flat && !standsAlone(line) {
			break
		}
		r.out.feed.Add(event.Event{Body: line})
		r.out.size += len(line) + 1
		r.Lines++
		used = span.next
	}
	return used
}

// appendObjectLines finds the first whole lines of text that start with { and end
// with }, and are within maxSize. It stops once they fill the room left in a batch.
func appendObjectLines(lines []lineSpan, text []byte, room, maxSize int) []lineSpan {
	for start := 0; room > 0 && start < len(text) && text[start] == '{'; {
		length := bytes.IndexByte(text[start:], '\n')
		if length < 0 {
			break
		}
		next := start + length + 1
		if text[start+length-1] == '\r' {
			length--
		}
		if text[start+length-1] != '}' || length > maxSize {
			break
		}
		lines = append(lines, lineSpan{end: start + length, next: next})
		room -= length + 1
		start = next
	}
	return lines
}
