// Package archive is what the capture sink and source agree on: the names of an archive's files, and their schemas.
package archive

import (
	"fmt"
	"path"
	"strings"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/engine/flow"
)

// MemoryShare is how many bytes each of count open files may hold in memory.
func MemoryShare(count int) int {
	const all, least, most = 64 << 20, 64 << 10, 16 << 20
	return min(max(all/count, least), most)
}

// CatchPanic, when deferred, turns a panic into an error.
// The Avro and Parquet libraries trust a file's own counts, and so may panic on a damaged one.
func CatchPanic(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%v", cause)
	}
}

// DecodeCursor reads the stored cursor, if there is one.
func DecodeCursor[T any](host flow.Host, into *T) error {
	if host.Cursor() == nil {
		return nil
	}
	if err := json.Unmarshal(host.Cursor(), into); err != nil {
		return fmt.Errorf("the stored position cannot be read: %w", err)
	}
	return nil
}

// The formats of archive files. A format's name is also its files' extension.
const (
	Avro      = "avro"
	Parquet   = "parquet"
	JSONLines = "jsonl"
)

// FormatOf gives the format that a file's extension names, if it names one.
func FormatOf(file string) (format string, ok bool) {
	format = strings.TrimPrefix(path.Ext(file), ".")
	return format, format == Avro || format == Parquet || format == JSONLines
}
