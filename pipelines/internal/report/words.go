package report

import (
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

// maxQuoted is how many characters of the user's text a message shows.
const maxQuoted = 80

// Quote gives text in quotes, shortened if it is long.
func Quote(text string) string {
	if runes := []rune(text); len(runes) > maxQuoted {
		text = string(runes[:maxQuoted]) + "…"
	}
	return strconv.Quote(text)
}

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

// Suggest names the nearest of the choices, or else all of them.
func Suggest(word string, choices []string) string {
	if nearest, ok := Nearest(word, choices); ok {
		return "did you mean " + Quote(nearest) + "?"
	}
	return "use " + Either(choices)
}

// Either gives "a, b or c".
func Either(words []string) string {
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	last := len(words) - 1
	return strings.Join(words[:last], ", ") + " or " + words[last]
}
