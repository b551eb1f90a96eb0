package mqtt

import (
	"slices"
	"strings"
)

// widest leaves out each filter that another covers, since a broker may send a copy of a message for each.
func widest(filters []string) (kept []string) {
	for _, filter := range filters {
		covered := slices.ContainsFunc(filters, func(other string) bool { return other != filter && covers(other, filter) })
		if !covered && !slices.Contains(kept, filter) {
			kept = append(kept, filter)
		}
	}
	return kept
}

// covers reports whether wide matches every topic that narrow does.
func covers(wide, narrow string) bool {
	outer, inner := strings.Split(wide, "/"), strings.Split(narrow, "/")
	isShared := outer[0] == "$share" || inner[0] == "$share"
	isHidden := strings.HasPrefix(narrow, "$") && outer[0] != inner[0] // no wildcard matches a leading $
	if isShared || isHidden {
		return false
	}
	for i, level := range outer {
		switch {
		case level == "#":
			return true
		case i == len(inner) || inner[i] == "#":
			return false
		case level != "+" && level != inner[i]:
			return false
		}
	}
	return len(outer) == len(inner)
}
