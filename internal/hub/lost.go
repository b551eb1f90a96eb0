package hub

import (
	"sort"

	"github.com/weir/weir/internal/store"
)

// loss is offsets whose events a salvage had to leave out. Readers are told of
// them as of events that have expired, so no read gives batches from both sides of one.
type loss struct{ first, last int64 }

// losses are in order, and do not overlap.
type losses []loss

func (p *partition) lossRecord(l loss) store.Entry {
	return store.Record(p.key(kindLoss).i64(l.last), key(nil).i64(l.first))
}

func (t *topic) addLoss(suffix, value []byte) error {
	k, f := fields(suffix), fields(value)
	if p, err := t.partition(k.u16()); err == nil {
		p.lost = append(p.lost, loss{f.i64(), k.i64()})
	}
	return nil
}

// within gives those that have an offset from one up to, but without, another.
func (ls losses) within(from, to int64) losses {
	if from >= to {
		return nil
	}
	ls = ls[sort.Search(len(ls), func(i int) bool { return ls[i].last >= from }):]
	return ls[:sort.Search(len(ls), func(i int) bool { return ls[i].first >= to })]
}

// skip gives the first offset, from one on, that is not lost.
func (ls losses) skip(offset int64) int64 {
	for at := ls.within(offset, offset+1); len(at) > 0; at = ls.within(offset, offset+1) {
		offset = at[0].last + 1
	}
	return offset
}

// passed counts the offsets from one to the end of the last loss that begins below another.
func (ls losses) passed(from, to int64) int64 {
	if ls = ls.within(from, to); len(ls) > 0 {
		return ls[len(ls)-1].last + 1 - from
	}
	return 0
}
