// Package sources holds Weir's built-in sources.
package sources

import "github.com/weir/weir/engine/flow"

// All lists the built-in sources.
func All() []flow.Part { return []flow.Part{file(), stdin(), generate()} }
