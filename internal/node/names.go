package node

import (
	"slices"
	"strings"

	"github.com/weir/weir/internal/admin"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/spelling"
)

// maxNamesListed keeps a message short.
const maxNamesListed = 20

// mustKnow refuses the first of names that is not known, and says what might be meant.
func mustKnow(kind string, known []string, names ...string) error {
	for _, name := range names {
		if !slices.Contains(known, name) {
			return admin.Errorf(admin.NotFound, "there is no %s %q%s", kind, name, suggest(name, known))
		}
	}
	return nil
}

func suggest(name string, known []string) string {
	if len(known) == 0 || len(name) > hub.MaxNameLength { // a client may send any
		return ""
	}
	switch nearest, ok := spelling.Nearest(name, known); {
	case ok:
		return `: did you mean "` + nearest + `"?`
	case len(known) <= maxNamesListed:
		return ": choose among " + strings.Join(slices.Sorted(slices.Values(known)), ", ")
	}
	return ""
}

func among(names, known []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !slices.Contains(known, name) })
}
