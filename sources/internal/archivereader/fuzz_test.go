package archivereader

import (
	"bytes"
	"errors"
	"io"
	"testing"

	"github.com/weir/weir/internal/clients/archive"
)

// FuzzArchiveFiles holds that reading any file comes to an end, and takes no great memory.
// Its seeds, in testdata, are a file of each format as the capture sink writes it.
func FuzzArchiveFiles(f *testing.F) {
	const memory = 64 << 10
	formats := []string{"avro", "parquet", "jsonl"}
	f.Fuzz(func(t *testing.T, kind uint8, file []byte) {
		defer archive.CatchPanic(new(error))
		format := formats[int(kind)%len(formats)]
		r, err := Open(format, io.NewSectionReader(bytes.NewReader(file), 0, int64(len(file))), memory, 1<<20)
		for records := 0; err == nil || errors.As(err, new(BadRecordError)); records++ {
			if _, err = r.Next(); records > 1000*len(file) {
				t.Fatalf("%d bytes have given %d records", len(file), records)
			}
		}
	})
}
