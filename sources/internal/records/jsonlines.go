package records

import (
	"bytes"
	"iter"
	"regexp"
	"unicode/utf8"

	"github.com/weir/weir/internal/jsonline"
)

var (
	// arrayStart matches an array of objects or one that is spread over lines, after any empty ones.
	arrayStart = regexp.MustCompile(`^(\[\]\s*)*(\[[ \t\r]*[{\n]|\[\]\s*$)`)
	// tooShortToTell matches what may yet become an arrayStart.
	tooShortToTell = regexp.MustCompile(`^(\[\]\s*)*(\[[ \t\r]*)?$`)
)

// decodeJSONLines is the [decoder] of what is said to be JSON Lines. If it has an [arrayStart], it is read as JSON.
func (r *textReader) decodeJSONLines(text []byte, end ending) (used int, err error) {
	if r.Offset == 0 {
		start := text[betweenValues(text):]
		undecided := tooShortToTell.Match(start) || !utf8.FullRune(start)
		if undecided && end != endsHere && len(text) <= r.recordLimit() {
			return 0, nil
		}
		r.Values = arrayStart.Match(start)
	}
	if r.Values {
		return r.decodeValues(text, end)
	}
	return r.decodeLines(text, end)
}

// standsAlone reports, cheaply, that a line neither holds several objects nor starts one that goes on below.
func standsAlone(line []byte) bool {
	if len(line) == 0 {
		return true
	}
	if line[len(line)-1] != '}' && leavesOpen(lastToken(line)) {
		return false
	}
	for at := 1; ; at++ {
		next := bytes.IndexByte(line[at:], '{')
		if next < 0 {
			return true
		}
		at += next
		if lastToken(line[:at]) == '}' {
			return false
		}
	}
}

// lastToken is the last byte of text that is not white space.
func lastToken(text []byte) byte {
	for i := len(text) - 1; i >= 0; i-- {
		if !isSpace(text[i]) {
			return text[i]
		}
	}
	return 0
}

func leavesOpen(token byte) bool { return token == '{' || expectsValue(token) }

func expectsValue(token byte) bool { return token == '[' || token == ',' || token == ':' }

const (
	// maxDepth is deeper than any event may be. It ends the search for the end of an object that has none.
	maxDepth = 1 << 10
	// maxMisses is how many lines of a request may start an object that is not valid, before no more are tried.
	maxMisses = 8
)

type objectState uint8

const (
	objectWhole      objectState = iota
	objectUnfinished             // more text is needed
	objectTorn                   // it breaks off at the end of a line
)

// scanObject measures the object that text starts with, without validating it.
func scanObject(text []byte) (length int, state objectState) {
	depth, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quoted && c == '\n':
			return i, objectTorn
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{' && i > 0 && text[i-1] == '\n' && !expectsValue(lastToken(text[:i])):
			return i, objectTorn
		case c == '{' || c == '[':
			depth++
			if depth > maxDepth {
				return i, objectTorn
			}
		case c == '}' || c == ']':
			depth--
			if depth == 0 {
				return i + 1, objectWhole
			}
		}
	}
	return len(text), objectUnfinished
}

// cutObject takes the first object off text, if that is valid and is either spread
// over lines or followed by another on its line. Else length is 0, and the line is to
// be taken as it stands, unless more text may change that.
func cutObject(text []byte) (body []byte, length int, unsure bool) {
	rest := bytes.TrimLeft(text, " \t")
	if len(rest) == 0 || rest[0] != '{' {
		return nil, 0, false
	}
	size, state := scanObject(rest)
	first, _, spread := bytes.Cut(rest[:size], []byte("\n"))
	if spread && !leavesOpen(lastToken(first)) {
		return nil, 0, false
	}
	if state != objectWhole {
		return nil, 0, state == objectUnfinished
	}
	after := bytes.TrimLeft(rest[size:], " \t\r")
	joined := bytes.HasPrefix(after, []byte("{"))
	if !spread && !joined {
		return nil, 0, false
	}
	body = nullNonFinite(rest[:size])
	if !isJSON(body) {
		return nil, 0, false
	}
	if spread {
		body = jsonline.AppendCompact(nil, body)
	}
	return body, len(text) - len(after), false
}

// publishObjects publishes what [cutObject] takes off text, and says whether to wait for more of it.
func (r *textReader) publishObjects(text []byte, end ending) (used int, wait bool) {
	for !r.out.full() {
		rest := text[used:]
		body, length, unsure := cutObject(rest[:min(len(rest), r.recordLimit())])
		if length == 0 {
			return used, unsure && end != endsHere && len(rest) <= r.recordLimit()
		}
		r.publish(body)
		r.Lines += int64(bytes.Count(rest[:length], []byte{'\n'}))
		used += length
	}
	return used, false
}

// Bodies gives the events of a whole text of JSON Lines, repaired as those of a
// file are. An array is one event, as a sender may mean it so.
func Bodies(text []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		nonFinite, misses := mentionsNonFinite(text), 0
		for rest := text; len(rest) > 0; {
			line, next, _ := bytes.Cut(rest, []byte("\n"))
			if misses < maxMisses && !standsAlone(line) {
				taken, more := yieldObjects(rest, yield)
				if !more {
					return
				}
				if taken > 0 {
					rest = rest[taken:]
					continue
				}
				if leavesOpen(lastToken(line)) {
					misses++
				}
			}
			rest, line = next, bytes.TrimRight(line, "\r")
			if nonFinite {
				line = nullNonFinite(line)
			}
			if len(bytes.TrimSpace(line)) > 0 && !yield(line) {
				return
			}
		}
	}
}

// yieldObjects yields what [cutObject] takes off text, and says whether more is wanted.
func yieldObjects(text []byte, yield func([]byte) bool) (used int, more bool) {
	for {
		body, length, _ := cutObject(text[used:])
		if length == 0 {
			return used, true
		}
		if !yield(body) {
			return used, false
		}
		used += length
	}
}
