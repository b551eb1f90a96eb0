package event

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"unicode/utf8"
)

// maxDepth is how deeply arrays and objects may nest in JSON from outside.
const maxDepth = 512

// The skip functions check the JSON that starts at b[i] and return the index
// after it. A negative result is an error: tooDeep, or ^n for a wrong byte at n.
const tooDeep = math.MinInt

// Parse reads one JSON value, which must be UTF-8 and nest at most 512 deep.
// The result shares text's memory.
func Parse(text []byte) (Value, error) {
	start := skipSpace(text, 0)
	end := skipValue(text, start, maxDepth)
	if err := checkEnd(text, end); err != nil {
		return Value{}, err
	}
	return valueOf(text[start:end]), nil
}

// checkEnd takes the result i of a skip function. It explains an error, or anything but space after the value.
func checkEnd(b []byte, i int) error {
	switch {
	case i == tooDeep:
		return fmt.Errorf("the JSON nests more than %d levels deep", maxDepth)
	case i < 0:
		i = ^i
	default:
		i = skipSpace(b, i)
		if i == len(b) {
			return nil
		}
	}
	if skipSpace(b, 0) == len(b) {
		return errors.New("not JSON: it is empty")
	}
	if i >= len(b) {
		return errors.New("not JSON: it ends too soon")
	}
	r, size := utf8.DecodeRune(b[i:])
	if r == utf8.RuneError && size == 1 {
		return fmt.Errorf("not JSON: byte %d is not UTF-8", i+1)
	}
	return fmt.Errorf("not JSON: unexpected %q at byte %d", r, i+1)
}

// at gives b[i]. Past the end it gives 0, which is valid nowhere in JSON.
func at(b []byte, i int) byte {
	if uint(i) < uint(len(b)) {
		return b[i]
	}
	return 0
}

func skipSpace(b []byte, i int) int {
	const spaces uint64 = 1<<' ' | 1<<'\t' | 1<<'\n' | 1<<'\r'
	for uint(i) < uint(len(b)) && b[i] <= ' ' && spaces>>b[i]&1 != 0 {
		i++
	}
	return i
}

// skipValue skips any value. Its arrays and objects may nest depth more levels.
func skipValue(b []byte, i, depth int) int {
	switch at(b, i) {
	case '"':
		end, _ := skipString(b, i)
		return end
	case '{':
		return skipList(b, i, depth, '}')
	case '[':
		return skipList(b, i, depth, ']')
	case 't':
		return skipWord(b, i, "true")
	case 'f':
		return skipWord(b, i, "false")
	case 'n':
		return skipWord(b, i, "null")
	}
	return skipNumber(b, i)
}

func skipWord(b []byte, i int, word string) int {
	for n := range len(word) {
		if at(b, i+n) != word[n] {
			return ^(i + n)
		}
	}
	return i + len(word)
}

// skipList skips an array or an object, given its closing bracket.
func skipList(b []byte, i, depth int, bracket byte) int {
	if depth == 0 {
		return tooDeep
	}
	i = skipSpace(b, i+1)
	if at(b, i) == bracket {
		return i + 1
	}
	for {
		if bracket == '}' {
			i, _ = skipString(b, i)
			if i < 0 {
				return i
			}
			i = skipSpace(b, i)
			if at(b, i) != ':' {
				return ^i
			}
			i = skipSpace(b, i+1)
		}
		i = skipValue(b, i, depth-1)
		if i < 0 {
			return i
		}
		i = skipSpace(b, i)
		switch at(b, i) {
		case ',':
			i = skipSpace(b, i+1)
		case bracket:
			return i + 1
		default:
			return ^i
		}
	}
}

// isPlain reports whether c is ASCII that stands for itself in a JSON string.
func isPlain(c byte) bool { return c >= ' ' && c < utf8.RuneSelf && c != '"' && c != '\\' }

// A word is eight bytes in a uint64, the first lowest, which are all tested at once.
const (
	wordSize = 8
	ones     = 0x0101010101010101 // a 1 in each byte
)

// markSpecial sets the top bit of each byte of word that is not plain. Only the first
// mark can be trusted, as a subtraction's borrow may set a false one above it.
func markSpecial(word uint64) (marks uint64) {
	return (word | (word - ones*' ') | (word ^ ones*'"' - ones) | (word ^ ones*'\\' - ones)) & (ones * 0x80)
}

// firstMark gives the index of the first marked byte, or wordSize if there is none.
func firstMark(marks uint64) int { return bits.TrailingZeros64(marks) >> 3 }

// skipPlain skips plain bytes a word at a time. It may stop early near the end of b.
func skipPlain(b []byte, i int) int {
	for ; i+wordSize <= len(b); i += wordSize {
		if marks := markSpecial(binary.LittleEndian.Uint64(b[i : i+wordSize : i+wordSize])); marks != 0 {
			return i + firstMark(marks)
		}
	}
	return i
}

func skipString(b []byte, i int) (end int, form spelling) {
	if at(b, i) != '"' {
		return ^i, plain
	}
	form = plain
	for i++; ; {
		for i = skipPlain(b, i); isPlain(at(b, i)); {
			i++
		}
		switch c := at(b, i); {
		case c == '"':
			return i + 1, form
		case c == '\\':
			form = escaped
			i = skipEscape(b, i+1)
			if i < 0 {
				return i, form
			}
		case c < ' ':
			return ^i, form
		default:
			_, size := utf8.DecodeRune(b[i:])
			if size == 1 {
				return ^i, form
			}
			i += size
		}
	}
}

// skipEscape skips what follows a backslash.
func skipEscape(b []byte, i int) int {
	switch at(b, i) {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return i + 1
	case 'u':
		for n := i + 1; n <= i+4; n++ {
			if !isHexDigit(at(b, n)) {
				return ^n
			}
		}
		return i + 5
	}
	return ^i
}

func isDigit(c byte) bool    { return c-'0' <= 9 }
func isHexDigit(c byte) bool { return isDigit(c) || toLower(c)-'a' <= 'f'-'a' }
func isLetter(c byte) bool   { return toLower(c)-'a' <= 'z'-'a' }

// toLower is right for letters, and makes no letter of any other byte.
func toLower(c byte) byte { return c | 0x20 }

func skipNumber(b []byte, i int) int {
	if at(b, i) == '-' {
		i++
	}
	if at(b, i) == '0' {
		i++
	} else {
		i = skipDigits(b, i)
	}
	if at(b, i) == '.' {
		i = skipDigits(b, i+1)
	}
	if toLower(at(b, i)) == 'e' {
		i++
		if at(b, i) == '+' || at(b, i) == '-' {
			i++
		}
		i = skipDigits(b, i)
	}
	return i
}

// skipDigits skips one digit or more.
func skipDigits(b []byte, i int) int {
	start := i
	for isDigit(at(b, i)) {
		i++
	}
	if i == start {
		return ^i
	}
	return i
}
