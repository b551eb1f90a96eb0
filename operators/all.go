// Package operators holds the steps and aggregate functions that come with Weir.
// They are written against package flow alone, as a part of your own would be.
package operators

import (
	"github.com/weir/weir/engine/flow"
)

// All returns the built-in steps and aggregate functions.
func All() []flow.Part {
	return append([]flow.Part{
		filterStep(), mapStep(), setStep(), dropStep(), explodeStep(), groupStep(),
		dedupeStep(), scanStep(), lookupStep(), joinStep(), detectStep(),
	}, windowParts()...)
}
