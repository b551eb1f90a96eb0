package timetext

import "strings"

// fixedForm is a short cut for a pattern of nothing but literals and %Y, %m, %d, %H, %M and %S.
// In a text that pads all its numbers with zeros, each of them then stands at a known place.
type fixedForm struct {
	length   int
	literals []placedByte
	// The indexes of the numbers. Those of the time of day are negative if the pattern lacks them.
	year, month, day     int
	hour, minute, second int
}

type placedByte struct {
	index int
	value byte
}

// fixedFormOf gives nil for a pattern that has no such form, or no whole date.
func fixedFormOf(pieces []piece) *fixedForm {
	const directives = "YmdHMS"
	indexes := [len(directives)]int{-1, -1, -1, -1, -1, -1}
	f := new(fixedForm)
	for _, piece := range pieces {
		which := strings.IndexByte(directives, piece.directive)
		switch {
		case piece.directive == 0:
			f.literals = append(f.literals, placedByte{f.length, piece.literal})
			f.length++
		case which < 0 || indexes[which] >= 0:
			return nil
		case piece.directive == 'Y':
			indexes[which] = f.length
			f.length += len("2006")
		default:
			indexes[which] = f.length
			f.length += len("01")
		}
	}
	f.year, f.month, f.day = indexes[0], indexes[1], indexes[2]
	f.hour, f.minute, f.second = indexes[3], indexes[4], indexes[5]
	if min(f.year, f.month, f.day) < 0 {
		return nil
	}
	return f
}

// read fills the date and the time of day of w. Text that it refuses may still fit the pattern.
func (f *fixedForm) read(b []byte, w *wallClock) bool {
	if len(b) != f.length {
		return false
	}
	for _, literal := range f.literals {
		if b[literal.index] != literal.value {
			return false
		}
	}
	century, year := pair(b, f.year), pair(b, f.year+2)
	w.year, w.month, w.day = century*100+year, pair(b, f.month), pair(b, f.day)
	w.hour, w.minute, w.second = optionalPair(b, f.hour), optionalPair(b, f.minute), optionalPair(b, f.second)
	return century <= 99 && year <= 99 && w.isValid()
}

func optionalPair(b []byte, i int) int {
	if i < 0 {
		return 0
	}
	return pair(b, i)
}
