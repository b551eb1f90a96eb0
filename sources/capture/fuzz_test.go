package capture

import (
	"bytes"
	"errors"
	"io"
	"testing"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
)

// FuzzArchiveFiles holds that reading any file comes to an end, and takes no great memory.
func FuzzArchiveFiles(f *testing.F) {
	const memory = 64 << 10
	formats := []string{"avro", "parquet", "jsonl"}
	for i, name := range formats {
		var file bytes.Buffer
		format, _ := formatNamed(name)
		w, err := format.encoder(&file, memory)
		must(f, err)
		_, err = w.add(&event.Event{Key: []byte("\xff"), Body: []byte(`{"n":1}`), Headers: []event.Header{{Name: "b"}, {Name: "a"}}})
		must(f, errors.Join(err, w.finish()))
		f.Add(uint8(i), file.Bytes())
	}
	f.Fuzz(func(t *testing.T, kind uint8, file []byte) {
		defer survive(new(error))
		format, _ := formatNamed(formats[int(kind)%len(formats)])
		r, err := format.decoder(io.NewSectionReader(bytes.NewReader(file), 0, int64(len(file))), memory, 1<<20)
		for records := 0; err == nil || errors.As(err, new(badRecord)); records++ {
			if _, err = r.next(); records > 1000*len(file) {
				t.Fatalf("%d bytes have given %d records", len(file), records)
			}
		}
	})
}

// verdict is a checker that only notes whether there was a mistake.
type verdict struct {
	flow.Checker
	wrong bool
}

func (v *verdict) Errorf(string, string, ...any) { v.wrong = true }

func FuzzATemplateReadsItsOwnNames(f *testing.F) {
	f.Add("", int32(3))
	f.Add("{Topic}1{PartitionId}{Offset}", int32(12))
	f.Add("{Topic}{PartitionId}{Offset}", int32(12))
	f.Add("t={Topic}/{PartitionId}-{Offset}.parquet", int32(12))
	f.Fuzz(func(t *testing.T, text string, partition int32) {
		var v verdict
		template := checkTemplate(text, &v)
		if v.wrong || partition < 0 {
			return
		}
		name := template.name(label{"ns", "orders", partition, time.Date(2026, 4, 3, 14, 30, 5, 0, time.UTC), 42}) + ".avro"
		if _, got, ok := template.read(name); !ok || got.partition != partition {
			t.Errorf("partition %d is written as %q, and read as %+v", partition, name, got)
		}
	})
}
