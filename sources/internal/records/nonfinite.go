package records

import (
	"bytes"
	"crypto/subtle"
	"slices"

	"github.com/weir/weir/engine/event"
)

// nonFiniteWords are what Python and others write for numbers that JSON does not have.
var nonFiniteWords = [][]byte{[]byte("NaN"), []byte("Infinity")}

// mentionsNonFinite reports whether text has such a word anywhere. Every block of JSON Lines is searched.
//
// The only fast search that Go has is for one byte, and it is slow if it stops
// often, as it would at each N and I. So this looks for a word's first two letters
// at once, in a copy of the text where each byte is XORed with the next.
func mentionsNonFinite(text []byte) bool {
	var buffer [8 << 10]byte
	for len(text) > 1 {
		pairs := buffer[:min(len(buffer), len(text)-1)]
		subtle.XORBytes(pairs, text[:len(pairs)], text[1:])
		for _, word := range nonFiniteWords {
			if hasWord(text, word, pairs, word[0]^word[1]) {
				return true
			}
		}
		text = text[len(pairs):]
	}
	return false
}

// hasWord reports whether text has word at one of the offsets at which index has key.
func hasWord(text, word, index []byte, key byte) bool {
	for at := 0; ; at++ {
		next := bytes.IndexByte(index[at:], key)
		if next < 0 {
			return false
		}
		at += next
		if bytes.HasPrefix(text[at:], word) {
			return true
		}
	}
}

// nullNonFinite puts null for each bare NaN and Infinity, if that makes JSON of text.
func nullNonFinite(text []byte) []byte {
	// A search by first letters is the faster one in a single record.
	mentioned := func(word []byte) bool { return hasWord(text, word, text, word[0]) }
	if !slices.ContainsFunc(nonFiniteWords, mentioned) {
		return text
	}
	var repaired []byte
	copied, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case !quoted && i >= copied && mayStartNonFinite(c):
			if length := nonFiniteLength(text[i:]); length > 0 {
				repaired = append(append(repaired, text[copied:i]...), "null"...)
				copied = i + length
			}
		}
	}
	if repaired == nil {
		return text
	}
	repaired = append(repaired, text[copied:]...)
	if !isJSON(repaired) {
		return text
	}
	return repaired
}

func mayStartNonFinite(c byte) bool { return c == 'N' || c == 'I' || c == '-' }

// nonFiniteLength measures the word that text starts with, and its sign.
func nonFiniteLength(text []byte) int {
	unsigned := bytes.TrimPrefix(text, []byte("-"))
	for _, word := range nonFiniteWords {
		if bytes.HasPrefix(unsigned, word) {
			return len(text) - len(unsigned) + len(word)
		}
	}
	return 0
}

func isJSON(text []byte) bool {
	_, err := event.Parse(text)
	return err == nil
}
