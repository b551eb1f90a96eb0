package event

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
)

// Scan finds fields by the head of their name, its first eight bytes as a word,
// which costs far less than a map. Only the file's own names are stored, so
// events cannot make the buckets long.
const (
	headSize    = 8
	bucketCount = 256
)

func headOf(name string) uint64 {
	var head [headSize]byte
	copy(head[:], name)
	return binary.LittleEndian.Uint64(head[:])
}

func bucketOf(name string, head uint64) uint8 {
	return uint8((head + uint64(len(name))) * 0x9e3779b97f4a7c15 >> 56)
}

func (l *Layout) find(name string, head uint64) *Field {
	for f := l.buckets[bucketOf(name, head)]; f != nil; f = f.next {
		if f.head != head || len(f.name) != len(name) {
			continue
		}
		if len(name) <= headSize || f.name == name {
			return f
		}
	}
	return nil
}

// Scan checks that body is a JSON object, as [Parse] would, and in the same pass fills slots
// for [Row.LoadScanned]. There must be [Layout.Width] of them, and after an error they hold
// nothing of use. Of fields with one name, the last counts. Scan is safe for concurrent use.
func (l *Layout) Scan(body []byte, slots []Value) error {
	free := 0 // ends as the index of the first shape that is not set
	for ; free < len(l.shapes); free++ {
		s := l.shapes[free].Load()
		if s == nil {
			break
		}
		if s.scan(body, slots) {
			return nil
		}
	}
	clear(slots)
	err := l.scanInFull(body, slots)
	if free == len(l.shapes) { // all are set, so replace one now and then
		free = rand.IntN(len(l.shapes) * relearnOneIn)
	}
	if err == nil && free < len(l.shapes) {
		l.shapes[free].Store(l.shapeOf(body))
	}
	return err
}

func (l *Layout) scanInFull(body []byte, slots []Value) error {
	start := skipSpace(body, 0)
	if at(body, start) != '{' {
		other, err := Parse(body)
		if err != nil {
			return err
		}
		return fmt.Errorf("not a JSON object, but %s", other.kind)
	}
	if end := l.scanObject(body, start, slots); end != len(body) {
		return checkEnd(body, end)
	}
	return nil
}

// scanObject is skipList for the outermost object, keeping the values that are read.
func (l *Layout) scanObject(b []byte, i int, slots []Value) int {
	i = skipSpace(b, i+1)
	if at(b, i) == '}' {
		return i + 1
	}
	for {
		// Most names are plain and have the colon right after them.
		var f *Field
		end := skipPlain(b, i+1)
		if at(b, i) == '"' && at(b, end) == '"' && at(b, end+1) == ':' && i+headSize < len(b) {
			name := asString(b[i+1 : end])
			head := binary.LittleEndian.Uint64(b[i+1:]) & (1<<(8*uint(len(name))) - 1)
			f, i = l.find(name, head), end+2
		} else {
			f, i = l.scanName(b, i)
			if i < 0 {
				return i
			}
		}
		i = skipSpace(b, i)
		switch {
		case f != nil:
			f.seen.set()
			i = scanValue(b, i, &slots[f.slot])
		case at(b, i) == '"':
			i, _ = skipString(b, i)
		default:
			i = skipValue(b, i, maxDepth-1)
		}
		if i < 0 {
			return i
		}
		i = skipSpace(b, i)
		switch at(b, i) {
		case ',':
			i = skipSpace(b, i+1)
		case '}':
			return i + 1
		default:
			return ^i
		}
	}
}

// scanName skips a name and its colon, and finds the field if it is one that is read.
func (l *Layout) scanName(b []byte, i int) (*Field, int) {
	end, form := skipString(b, i)
	if end < 0 {
		return nil, end
	}
	colon := skipSpace(b, end)
	if at(b, colon) != ':' {
		return nil, ^colon
	}
	name := stringOf(b[i:end], form).Text()
	return l.find(name, headOf(name)), colon + 1
}

// scanValue is skipValue that keeps the value. It reads text and small integers only once.
func scanValue(b []byte, i int, slot *Value) int {
	if at(b, i) == '"' {
		if end := skipPlain(b, i+1); at(b, end) == '"' {
			*slot = stringOf(b[i:end+1], plain)
			return end + 1
		}
		end, form := skipString(b, i)
		if end >= 0 {
			*slot = stringOf(b[i:end], form)
		}
		return end
	}
	start, sign := i, int64(1)
	if at(b, i) == '-' {
		start, sign = i+1, -1
	}
	n, end := int64(0), start
	for ; isDigit(at(b, end)); end++ {
		n = n*10 + int64(b[end]-'0')
	}
	if endsMember(at(b, end)) && isShortInteger(b[start:end]) {
		*slot = Value{kind: KindInt, text: asString(b[i:end]), bits: uint64(sign * n)}
		return end
	}
	end = skipValue(b, i, maxDepth-1)
	if end >= 0 {
		*slot = valueOf(b[i:end])
	}
	return end
}

// endsMember reports whether c may come straight after the value of an object's member.
func endsMember(c byte) bool { return c == ',' || c == '}' }

// isShortInteger reports whether digits are a valid JSON number of at most shortNumber characters.
func isShortInteger(digits []byte) bool {
	if len(digits) <= 1 {
		return len(digits) == 1
	}
	return len(digits) <= shortNumber && digits[0] != '0'
}
