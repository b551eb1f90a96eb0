package event

import (
	"bytes"
	"math"
	"strconv"
	"strings"
)

// The functions here take apart JSON that has been checked, or that Weir wrote.

// valueOf converts the exact text of one value.
func valueOf(text []byte) Value {
	switch text[0] {
	case '"':
		if bytes.IndexByte(text, '\\') >= 0 {
			return stringOf(text, escaped)
		}
		return stringOf(text, plain)
	case '{':
		return Value{kind: KindObject, text: asString(text)}
	case '[':
		return Value{kind: KindArray, text: asString(text)}
	case 't', 'f':
		return Bool(text[0] == 't')
	case 'n':
		return Value{}
	}
	return numberOf(asString(text))
}

func stringOf(quoted []byte, form spelling) Value {
	if form == plain {
		quoted = quoted[1 : len(quoted)-1]
	}
	return Value{kind: KindString, spelling: form, text: asString(quoted)}
}

// shortNumber is the longest text whose digits are sure to be exact in a
// float64. One division by a power of ten then gives the nearest float.
const shortNumber = 15

func numberOf(text string) Value {
	if len(text) > shortNumber {
		return longNumberOf(text)
	}
	digits, sign, point := int64(0), int64(1), 0
	for i := range len(text) {
		switch c := text[i]; {
		case isDigit(c):
			digits = digits*10 + int64(c-'0')
		case c == '-':
			sign = -1
		case c == '.':
			point = i
		default:
			return longNumberOf(text)
		}
	}
	if point == 0 {
		return Value{kind: KindInt, text: text, bits: uint64(sign * digits)}
	}
	f := float64(sign*digits) / math.Pow10(len(text)-1-point)
	return Value{kind: KindFloat, text: text, bits: math.Float64bits(f)}
}

func longNumberOf(text string) Value {
	if isInteger(text) {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return Value{kind: KindInt, text: text, bits: uint64(n)}
		}
	}
	f, _ := strconv.ParseFloat(text, 64) // out of range gives an infinity, and so nil
	number := Float(f)
	number.text = text
	return number
}

// isInteger reports whether the text of a number has no fraction or exponent.
func isInteger(text string) bool {
	return len(text) == 1 || skipDigits(asBytes(text), 1) == len(text)
}

// walkObject gives visit each name and the text of its value, until it returns false.
func walkObject(b []byte, visit func(name Value, value []byte) bool) {
	for i := skipSpace(b, 0); at(b, i) == '{' || at(b, i) == ','; i = skipSpace(b, i) {
		nameStart := skipSpace(b, i+1)
		nameEnd, form := skipString(b, nameStart)
		if nameEnd < 0 {
			return
		}
		start := skipSpace(b, skipSpace(b, nameEnd)+1)
		i = skipValue(b, start, math.MaxInt)
		if i < 0 || !visit(stringOf(b[nameStart:nameEnd], form), b[start:i]) {
			return
		}
	}
}

// flatMember finds a member by searching for its name, which the processor does
// many bytes at a time. That is safe in an object that holds no other, and no
// escape: every quote then starts or ends a text, what lies between two texts
// starts with no letter, and a text before a colon is a name of this object.
func flatMember(object, name string) (found Value, ok bool) {
	isSearchable := name != "" && isLetter(name[0]) && strings.IndexByte(name, '"') < 0
	if !isSearchable || strings.IndexByte(object[1:], '{') >= 0 || strings.IndexByte(object, '\\') >= 0 {
		return found, false
	}
	b := asBytes(object)
	for from := 0; ; {
		start := strings.Index(object[from:], name)
		if start < 0 {
			return found, true
		}
		start += from
		from = start + len(name)
		if b[start-1] != '"' || at(b, from) != '"' {
			from = start + 1
		} else if colon := skipSpace(b, from+1); at(b, colon) == ':' {
			start = skipSpace(b, colon+1)
			from = scanValue(b, start, &found)
			if from < 0 {
				return Value{}, false
			}
		}
	}
}

func walkArray(b []byte, visit func(Value) bool) {
	for i := 0; at(b, i) == '[' || at(b, i) == ','; i = skipSpace(b, i) {
		start := skipSpace(b, i+1)
		i = skipValue(b, start, math.MaxInt)
		if i < 0 || !visit(valueOf(b[start:i])) {
			return
		}
	}
}
