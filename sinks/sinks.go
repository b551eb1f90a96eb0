// Package sinks holds Weir's built-in sinks.
package sinks

import "github.com/weir/weir/engine/flow"

// All lists the built-in sinks.
func All() []flow.Part { return []flow.Part{stdout(), file(), webhook()} }
