package event

import (
	"encoding/binary"
	"slices"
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
	// fillsAll says that the values fill every slot.
	fillsAll bool
}

// gap is text like `,"delay":`.
type gap struct {
	text string
	// words is the first 16 bytes of text. masks leaves out the bytes past its end.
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

// shapeOf learns the shape of a body, which must be a valid object.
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
		s.gaps = append(s.gaps, newGap(body[end:start], slot))
		end = start + len(value)
		return true
	})
	s.tail = string(body[end:])
	s.fillsAll = !slices.ContainsFunc(l.read, func(f *Field) bool {
		return !slices.ContainsFunc(s.gaps, func(g gap) bool { return g.slot == f.slot })
	})
	return s
}

// scan fills slots if b has this shape. Otherwise it may have written to them.
// It works a word at a time on short names, plain text and small integers, with
// no branch that depends on how long a number is.
func (s *shape) scan(b []byte, slots []Value) bool {
	if len(b) < wordSize {
		return false
	}
	if !s.fillsAll {
		clear(slots)
	}
	end := 0
	for i := range s.gaps {
		g := &s.gaps[i]
		start := end + len(g.text)
		if start >= len(b) {
			return false
		}
		if wordAt(b, end)&g.masks[0] != g.words[0] || wordAt(b, end+wordSize)&g.masks[1] != g.words[1] {
			return false
		}
		if len(g.text) > 2*wordSize && asString(b[end:start]) != g.text {
			return false
		}
		if b[start] == '"' {
			end = start + 1
			marks := markSpecial(wordAt(b, end))
			for marks == 0 { // the zeros past the end of b stop this
				end += wordSize
				marks = markSpecial(wordAt(b, end))
			}
			end += firstMark(marks)
			if at(b, end) == '"' {
				end++
				if g.slot >= 0 {
					slots[g.slot] = stringOf(b[start:end], plain)
				}
				continue
			}
		} else if n, length := wordInteger(wordAt(b, start)); length > 0 {
			end = start + length
			if g.slot >= 0 {
				slots[g.slot] = Value{kind: KindInt, text: asString(b[start:end]), bits: uint64(n)}
			}
			continue
		}
		if g.slot >= 0 {
			end = scanValue(b, start, &slots[g.slot])
		} else {
			end = skipValue(b, start, maxDepth-1)
		}
		if end < 0 {
			return false
		}
	}
	return asString(b[end:]) == s.tail
}

// wordAt is the bytes from i on, and zeros past the end of b, which is at least a word long.
func wordAt(b []byte, i int) uint64 {
	last := len(b) - wordSize
	if i <= last {
		return binary.LittleEndian.Uint64(b[i : i+wordSize])
	}
	return binary.LittleEndian.Uint64(b[last:]) >> (uint(i-last) * 8)
}

// wordInteger reads the integer that word starts with, if a comma or a brace ends it there. Otherwise length is 0.
func wordInteger(word uint64) (n int64, length int) {
	var negative uint
	if byte(word) == '-' {
		negative = 1
	}
	word >>= negative * 8
	digits := word ^ ones*'0'
	count := uint(firstMark((digits | (digits + ones*(0x80-10))) & (ones * 0x80)))
	if count == 0 || !endsMember(byte(word>>(count*8))) {
		return 0, 0
	}
	if byte(digits) == 0 && count > 1 { // JSON has no leading zeros
		return 0, 0
	}
	// Pairs of digits, then fours, then all eight.
	digits <<= 64 - count*8
	digits = (digits*10 + digits>>8) & 0x00ff00ff00ff00ff
	digits = (digits*100 + digits>>16) & 0x0000ffff0000ffff
	digits = (digits*10000 + digits>>32) & 0xffffffff
	return int64(digits) * (1 - 2*int64(negative)), int(count + negative)
}
