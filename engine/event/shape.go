package event

import (
	"encoding/binary"
	"strings"
)

const (
	// maxShapeBody bounds the memory of a shape.
	maxShapeBody = 64 << 10
	// relearnOneIn is the share of bodies that do not fit from which a new shape is
	// learnt: enough to follow a change, and cheap where no two bodies are alike.
	relearnOneIn = 256
)

// shape is the text between the values of one valid object. Most topics' bodies
// differ in their values alone, and a body with the same text between valid
// values is itself valid, so its names need be neither checked nor looked up.
// A shape only ever makes a scan faster: whatever does not fit is scanned in full.
type shape struct {
	gaps []gap // before each value
	tail string
}

// gap is text like `,"delay":`.
type gap struct {
	text string
	// words is text's first 16 bytes, and masks covers those that it has.
	words, masks [2]uint64
	slot         int // of the value that follows; negative if nothing reads it
}

func newGap(text []byte, slot int) gap {
	g := gap{text: string(text), slot: slot}
	for i, c := range text[:min(len(text), 16)] {
		g.words[i/8] |= uint64(c) << (i % 8 * 8)
		g.masks[i/8] |= 0xff << (i % 8 * 8)
	}
	return g
}

func (g *gap) starts(b []byte) bool {
	if len(b) < 16 || len(g.text) > 16 {
		return strings.HasPrefix(asString(b), g.text)
	}
	le := binary.LittleEndian
	return le.Uint64(b)&g.masks[0] == g.words[0] && le.Uint64(b[8:])&g.masks[1] == g.words[1]
}

// shapeOf takes a body that is a valid object.
func (l *Layout) shapeOf(body []byte) *shape {
	if len(body) > maxShapeBody {
		body = asBytes(emptyObject)
	}
	s, end := &shape{}, 0
	walkObject(body, func(name Value, value []byte) bool {
		start, slot := cap(body)-cap(value), -1 // value is a slice of body
		if f := l.find(name.Text(), headOf(name.Text())); f != nil {
			slot = f.slot
		}
		s.gaps, end = append(s.gaps, newGap(body[end:start], slot)), start+len(value)
		return true
	})
	s.tail = string(body[end:])
	return s
}

// scan fills slots if b has this shape. Otherwise it may have written to them.
func (s *shape) scan(b []byte, slots []Value) bool {
	var unread Value
	end := 0
	for i := range s.gaps {
		g, slot := &s.gaps[i], &unread
		if !g.starts(b[end:]) {
			return false
		}
		if g.slot >= 0 {
			slot = &slots[g.slot]
		}
		if end = scanValue(b, end+len(g.text), slot); end < 0 {
			return false
		}
	}
	return asString(b[end:]) == s.tail
}
