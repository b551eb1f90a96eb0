// Package weir is an event hub and stream processor.
//
// [Main] is the whole weir command, with parts of your own added: functions,
// aggregates, steps, sources and sinks, as package flow defines them. [Start]
// and [Run] run a Weir file inside another program.
package weir

import (
	"os"
	"slices"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/cli"
	"github.com/weir/weir/operators"
	"github.com/weir/weir/sinks"
	"github.com/weir/weir/sources"
)

// Main runs the command in os.Args and exits. Weir files may name the given
// parts beside the built-in ones.
func Main(parts ...flow.Part) { os.Exit(cli.Main(withBuiltIn(parts))) }

func withBuiltIn(parts []flow.Part) []flow.Part {
	return slices.Concat(operators.All(), sources.All(), sinks.All(), parts)
}
