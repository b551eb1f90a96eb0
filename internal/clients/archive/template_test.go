package archive

import (
	"testing"
	"time"

	"github.com/weir/weir/engine/flow"
)

// mistakeNoter is a checker that only notes whether there was a mistake.
type mistakeNoter struct {
	flow.Checker
	wrong bool
}

func (v *mistakeNoter) Errorf(string, string, ...any) { v.wrong = true }

func FuzzATemplateReadsItsOwnNames(f *testing.F) {
	f.Add("", int32(3))
	f.Add("{Topic}1{PartitionId}{Offset}", int32(12))
	f.Add("{Topic}{PartitionId}{Offset}", int32(12))
	f.Add("t={Topic}/{PartitionId}-{Offset}.parquet", int32(12))
	f.Fuzz(func(t *testing.T, text string, partition int32) {
		var v mistakeNoter
		template := CheckTemplate(text, &v)
		if v.wrong || partition < 0 {
			return
		}
		name := template.Name(Label{"ns", "orders", partition, time.Date(2026, 4, 3, 14, 30, 5, 0, time.UTC), 42}) + ".avro"
		if _, got, ok := template.Parse(name); !ok || got.Partition != partition {
			t.Errorf("partition %d is written as %q, and read as %+v", partition, name, got)
		}
	})
}
