package node

import (
	"slices"

	"github.com/weir/weir/internal/plan"
)

func mustKnow(kind string, known []string, names ...string) error {
	return classify(plan.MustKnow(kind, known, names...))
}

func among(names, known []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !slices.Contains(known, name) })
}
