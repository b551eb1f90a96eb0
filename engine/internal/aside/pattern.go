package aside

import (
	"strings"
	"unicode/utf8"
)

// cutMark ends a value of which a message shows only the start.
const cutMark = "…"

// appendPattern writes a reason with a # for each value in it: quoted text, an
// array or object, true or false, and a word with a digit, such as a number, time or id.
func appendPattern(pattern []byte, reason string) []byte {
	for rest := reason; rest != ""; {
		size, isValue := nextToken(rest)
		if isValue {
			pattern = append(pattern, '#')
		} else {
			pattern = append(pattern, rest[:size]...)
		}
		rest = rest[size:]
	}
	return pattern
}

func nextToken(text string) (size int, isValue bool) {
	switch text[0] {
	case '"', '\'':
		return quotedSize(text), true
	case '[', '{':
		return nestedSize(text), true
	}
	if strings.HasPrefix(text, "=(") { // as in PostgreSQL's "Key (name)=(Ann) already exists"
		return 1 + nestedSize(text[1:]), true
	}
	for ; size < len(text) && inWord(text[size]); size++ {
		isValue = isValue || isDigit(text[size])
	}
	word := text[:size]
	return max(size, 1), isValue || word == "true" || word == "false"
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

func inWord(b byte) bool {
	isLetter := 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || b >= utf8.RuneSelf
	return isLetter || isDigit(b) || strings.IndexByte("_-+.:/'", b) >= 0
}

// quotedSize measures the quoted text at the start, which may have been cut short.
func quotedSize(text string) int {
	quote := text[:1]
	for i := 1; i < len(text); i++ {
		switch rest := text[i:]; {
		case rest[0] == '\\':
			i++
		case rest[0] == quote[0]:
			return i + 1
		case strings.HasPrefix(rest, cutMark):
			return len(text) - len(strings.TrimPrefix(rest[len(cutMark):], quote))
		}
	}
	return len(text)
}

// nestedSize measures the brackets at the start, which may have been cut short.
func nestedSize(text string) int {
	depth := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '[', '{', '(':
			depth++
		case ']', '}', ')':
			depth--
		case '"':
			i += quotedSize(text[i:]) - 1
		}
		if depth == 0 || strings.HasSuffix(text[:i+1], cutMark) {
			return i + 1
		}
	}
	return len(text)
}
