package task

import (
	"encoding/binary"
	"errors"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/internal/state"
)

// ledger counts, by origin, the failed events that a redrive may bring back.
// A replay with a mended file has already counted the original of such an
// event, and must not count it twice. The zero ledger lets every event back.
type ledger struct{ table flow.Table }

func openLedger(store *state.Store) ledger {
	return ledger{store.Table("failures", func() flow.Cell { return new(tally) })}
}

func (l ledger) add(origin string) {
	if l.table != nil {
		cell, _ := l.table.Edit([]byte(origin))
		*cell.(*tally)++
	}
}

// take reports whether an event of this origin had failed.
func (l ledger) take(origin string) bool {
	key := []byte(origin)
	if l.table == nil || l.table.Get(key) == nil {
		return l.table == nil
	}
	cell, _ := l.table.Edit(key)
	if *cell.(*tally)--; *cell.(*tally) == 0 {
		l.table.Delete(key)
	}
	return true
}

// tally is a count in a table.
type tally uint64

func (n *tally) AppendBinary(b []byte) ([]byte, error) {
	return binary.AppendUvarint(b, uint64(*n)), nil
}

func (n *tally) UnmarshalBinary(b []byte) error {
	count, size := binary.Uvarint(b)
	if size <= 0 {
		return errors.New("not a count")
	}
	*n = tally(count)
	return nil
}
