package report

import (
	"strconv"
	"strings"

	"github.com/weir/weir/internal/spelling"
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

// Suggest names the nearest of the choices, or else all of them.
func Suggest(word string, choices []string) string {
	if nearest, ok := spelling.Nearest(word, choices); ok {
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
