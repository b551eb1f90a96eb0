package records

import (
	"slices"
	"strings"
)

// fold gives what two spellings of a column's name have in common.
func fold(name string) string { return strings.ToLower(strings.TrimLeft(name, "# ")) }

// matchName gives the one of names that stands for the column, or "". That is its own name, or
// else the only one that differs from it in letter case alone and is no other column's.
func matchName(name string, names []string, columns []column) string {
	if slices.Contains(names, name) {
		return name
	}
	found := ""
	for _, other := range names {
		if fold(other) != fold(name) || other == found {
			continue
		}
		if found != "" {
			return ""
		}
		found = other
	}
	hasTwin := func(c column) bool { return c.Name != name && fold(c.Name) == fold(name) }
	if found == "" || slices.ContainsFunc(columns, hasTwin) {
		return ""
	}
	return found
}
