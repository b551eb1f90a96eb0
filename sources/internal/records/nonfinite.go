package records

import (
	"bytes"

	"github.com/weir/weir/engine/event"
)

// nonFiniteWords are what Python and others write for numbers that JSON does not have.
var nonFiniteWords = [][]byte{[]byte("NaN"), []byte("Infinity")}

// mentionsNonFinite reports whether text has such a word anywhere. It hops between
// capitals, which is several times faster than [bytes.Contains] where they are common.
func mentionsNonFinite(text []byte) bool {
	for _, word := range nonFiniteWords {
		for rest := text; ; {
			at := bytes.IndexByte(rest, word[0])
			if at < 0 || len(rest)-at < len(word) {
				break
			}
			if rest[at+1] == word[1] && bytes.HasPrefix(rest[at:], word) {
				return true
			}
			rest = rest[at+1:]
		}
	}
	return false
}

// nullNonFinite puts null for each bare NaN and Infinity, if that makes JSON of text.
func nullNonFinite(text []byte) []byte {
	if !mentionsNonFinite(text) {
		return text
	}
	var mended []byte
	copied, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case !quoted && i >= copied && (c == 'N' || c == 'I' || c == '-'):
			if length := nonFiniteLength(text[i:]); length > 0 {
				mended = append(append(mended, text[copied:i]...), "null"...)
				copied = i + length
			}
		}
	}
	if mended == nil {
		return text
	}
	mended = append(mended, text[copied:]...)
	if !isJSON(mended) {
		return text
	}
	return mended
}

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
