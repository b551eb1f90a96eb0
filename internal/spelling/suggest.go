package spelling

import (
	"slices"
	"strings"
)

const (
	// maxListed keeps a message short.
	maxListed = 20
	// maxCompared is longer than any name. A client may send anything.
	maxCompared = 512
)

// Suggest gives the end of a message about a name that is not known: the nearest, or the choice.
func Suggest(name string, known []string) string {
	if len(known) == 0 || len(name) > maxCompared {
		return ""
	}
	switch nearest, ok := Nearest(name, known); {
	case ok:
		return `: did you mean "` + nearest + `"?`
	case len(known) <= maxListed:
		return ": choose among " + strings.Join(slices.Sorted(slices.Values(known)), ", ")
	}
	return ""
}
