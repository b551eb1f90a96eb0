package layout

import (
	"sort"

	"github.com/weir/weir/internal/store"
)

// Loss is offsets whose events a salvage had to leave out. Readers are told of
// them as of events that have expired, so no read gives batches from both sides of one.
type Loss struct{ First, Last int64 }

// Losses are in order, and do not overlap.
type Losses []Loss

// LossRecord stores a loss.
func (p Partition) LossRecord(l Loss) store.Entry {
	return store.Record(p.Key(KindLoss).I64(l.Last), Key(nil).I64(l.First))
}

// ParseLoss reads a [Partition.LossRecord], given what follows the topic in its key.
func ParseLoss(suffix, value Fields) (partition int32, l Loss) {
	return suffix.U16(), Loss{First: value.I64(), Last: suffix.I64()}
}

// Within gives those that have an offset from one up to, but without, another.
func (ls Losses) Within(from, to int64) Losses {
	if from >= to {
		return nil
	}
	ls = ls[sort.Search(len(ls), func(i int) bool { return ls[i].Last >= from }):]
	return ls[:sort.Search(len(ls), func(i int) bool { return ls[i].First >= to })]
}

// Skip gives the first offset, from one on, that is not lost.
func (ls Losses) Skip(offset int64) int64 {
	for at := ls.Within(offset, offset+1); len(at) > 0; at = ls.Within(offset, offset+1) {
		offset = at[0].Last + 1
	}
	return offset
}

// Passed counts the offsets from one to the end of the last loss that begins below another.
func (ls Losses) Passed(from, to int64) int64 {
	passed := ls.Within(from, to)
	if len(passed) == 0 {
		return 0
	}
	return passed[len(passed)-1].Last + 1 - from
}
