// Package spelling words messages: it guesses what a misspelt name was meant to be, and shortens what they quote.
package spelling

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest finds the name that word is most likely a slip for.
func Nearest(word string, names []string) (nearest string, ok bool) {
	word = strings.ToLower(word)
	best := min((len(word)+2)/3, 3) + 1
	for _, name := range names {
		if max(len(word)-len(name), len(name)-len(word)) >= best {
			continue
		}
		distance := levenshtein.ComputeDistance(word, strings.ToLower(name))
		if distance == 2 && sameLetters(word, name) { // two of them swapped is one slip
			distance = 1
		}
		if distance < best {
			nearest, best, ok = name, distance, true
		}
	}
	return nearest, ok
}

func sameLetters(a, b string) bool {
	return slices.Equal(slices.Sorted(slices.Values([]byte(a))), slices.Sorted(slices.Values([]byte(b))))
}
