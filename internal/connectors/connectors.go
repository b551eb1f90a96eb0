// Package connectors lists the built-in sources and sinks that need a client
// library. Each has a package of its own below this one.
package connectors

import (
	"slices"

	"github.com/weir/weir/engine/flow"
)

// All lists them.
func All() []flow.Part { return slices.Concat(archives(), databases(), brokers()) }
