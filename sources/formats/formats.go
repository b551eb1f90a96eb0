// Package formats lets weir publish and the HTTP gateway read input as the file source does,
// without importing every connector.
package formats

import (
	"iter"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/sources/internal/records"
)

// Options says how input is read. The zero value goes by a file's extension,
// and takes standard input for JSON Lines.
type Options = records.Options

// File reads the file at path, or all that match it as a glob.
func File(path string, options Options) flow.Source { return records.File(path, options) }

// Stdin reads standard input to its end.
func Stdin(options Options) flow.Source { return records.Stdin(options) }

// Bodies gives the events of a whole text of JSON Lines, repaired as those of a file are.
func Bodies(text []byte) iter.Seq[[]byte] { return records.Bodies(text) }
