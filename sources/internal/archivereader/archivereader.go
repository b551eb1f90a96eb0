// Package archivereader reads the files of the capture sink, and of Event Hubs Capture.
package archivereader

import (
	"fmt"
	"io"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/clients/archive"
)

type Decoder interface {
	// Next gives io.EOF at the end, and can go on after a badRecord.
	Next() (event.Event, error)
	Close() error
}

// BadRecordError is a fault in one record alone.
type BadRecordError struct{ error }

// maxRecord bounds what is held to read one record, or an Avro block of them.
// Escapes, and an exact copy beside the readable one, may make it far larger than its event.
func maxRecord(maxSize int) int { return max(8*maxSize, 64<<20) }

// Open reads a file in one of the formats of package archive. It reads ahead by
// about memory bytes. maxSize is that of the largest event that is wanted.
func Open(format string, file *io.SectionReader, memory, maxSize int) (Decoder, error) {
	switch format {
	case archive.Avro:
		return newAvroDecoder(file, memory, maxSize)
	case archive.Parquet:
		return newParquetDecoder(file, memory)
	case archive.JSONLines:
		return newLineDecoder(file, memory, maxSize), nil
	}
	return nil, fmt.Errorf("unknown archive format %q", format)
}
