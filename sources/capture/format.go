package capture

import (
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/weir/weir/engine/event"
)

// format is one kind of archive file. Its name is the extension.
type format struct {
	// encoder holds about memory bytes at most.
	encoder func(w io.Writer, memory int) (encoder, error)
	// decoder reads ahead by about memory bytes.
	decoder func(file *io.SectionReader, memory, maxSize int) (decoder, error)
}

type encoder interface {
	// add gives about the bytes that e takes before compression.
	add(e *event.Event) (size int, err error)
	// finish writes all that is left.
	finish() error
}

type decoder interface {
	// next gives io.EOF at the end, and can go on after a badRecord.
	next() (event.Event, error)
	Close() error
}

// badRecord is a fault in one record alone.
type badRecord struct{ error }

func formatNamed(name string) (format, bool) {
	f, ok := map[string]format{
		"avro":    {newAvroEncoder, newAvroDecoder},
		"parquet": {newParquetEncoder, newParquetDecoder},
		"jsonl":   {newLineEncoder, newLineDecoder},
	}[name]
	return f, ok
}

func formatOf(file string) (format, bool) {
	return formatNamed(strings.TrimPrefix(path.Ext(file), "."))
}

// maxRecord bounds what is held to read one record, or an Avro block of them.
// Escapes, and an exact copy beside the readable one, may make it far larger than its event.
func maxRecord(maxSize int) int { return max(8*maxSize, 64<<20) }

// share is what each of count files gets of the memory for all.
func share(count int) int {
	const all, least, most = 64 << 20, 64 << 10, 16 << 20
	return min(max(all/count, least), most)
}

// survive, when deferred, turns a library's panic into an error. They trust a file's own counts.
func survive(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%v", cause)
	}
}
