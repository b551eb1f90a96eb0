package records

import (
	"bytes"
	"unicode/utf8"

	"github.com/weir/weir/internal/jsonline"
)

// decodeLines is the [decoder] of JSON Lines, whose bodies are slices of the
// input, and of plain lines.
func (r *textReader) decodeLines(text []byte, end ending) (used int, err error) {
	wrap, repair := r.format == formatLines, r.format == formatJSONLines
	if repair && !r.Skipping && r.folders == nil {
		used = r.publishObjectLines(text)
	}
	nonFinite := repair && !r.out.full() && mentionsNonFinite(text[used:])
	var body []byte
	for used < len(text) && !r.out.full() {
		line := text[used:]
		if gap := padding(line); gap > 0 && !r.Skipping {
			if r.awaitsText(gap, line) {
				break
			}
			used += gap
			continue
		}
		length := bytes.IndexByte(line, '\n')
		whole := length >= 0
		if whole {
			line = line[:length]
		}
		if repair && !r.Skipping && (!whole || !standsAlone(line)) {
			taken, wait := r.publishObjects(text[used:], end)
			used += taken
			if wait {
				break
			}
			if taken > 0 {
				continue
			}
		}
		if whole {
			used++
		} else if end != endsHere && !r.Skipping && len(line) <= r.recordLimit() {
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
			body = append(jsonline.AppendString(append(body[:0], `{"line":`...), line), '}')
			r.publish(r.out.keep(body))
		case nonFinite:
			r.publish(nullNonFinite(line))
		default:
			r.publish(line)
		}
		if whole {
			r.Lines++
		}
	}
	return used, nil
}
