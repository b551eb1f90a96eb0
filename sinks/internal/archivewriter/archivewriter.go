// Package archivewriter writes the files of the capture sink.
package archivewriter

import (
	"fmt"
	"io"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/clients/archive"
)

type Encoder interface {
	// Add gives about the bytes that e takes before compression.
	Add(e *event.Event) (size int, err error)
	// Finish writes all that is left.
	Finish() error
}

// New starts a file in one of the formats of package archive. The encoder holds about memory bytes at most.
func New(format string, w io.Writer, memory int) (Encoder, error) {
	switch format {
	case archive.Avro:
		return newAvroEncoder(w)
	case archive.Parquet:
		return newParquetEncoder(w, memory), nil
	case archive.JSONLines:
		return newLineEncoder(w, memory), nil
	}
	return nil, fmt.Errorf("unknown archive format %q", format)
}
