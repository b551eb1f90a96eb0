package chain

import (
	"fmt"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
)

// What one row may become, in all the steps that split it and its parts.
const (
	maxSplitRows  = 1_000_000
	maxSplitBytes = 256 << 20 // that are written, set aside or held
)

// split is the account of the row that is being split.
//
// The chain cannot pause until that row is done, so all that it becomes goes into
// one commit, and splits within splits multiply. The rows that have gone on cannot
// be taken back. Past a limit no more follow, and the row is failed once, for good.
type split struct {
	open, over  bool
	rows, bytes int
}

// Spend counts bytes that the row at hand adds to the commit.
func (c *Chain) Spend(bytes int) { c.split.bytes += bytes }

// splitter stands on both sides of an operator that splits rows, so that other steps pay nothing for the account.
type splitter struct {
	*stage
	inner flow.Operator
}

func (s *splitter) Process(row *event.Row) error { return s.account(row, s.inner.Process) }

func (s *splitter) ProcessSide(row *event.Row) error {
	return s.account(row, s.inner.(flow.SideOperator).ProcessSide)
}

func (s *splitter) account(row *event.Row, process func(*event.Row) error) error {
	account := &s.chain.split
	if account.open {
		return process(row)
	}
	*account = split{open: true}
	defer func() { account.open = false }()
	err := process(row)
	if err == nil && account.over {
		s.Fail(row, fmt.Errorf("the limit for one event is %d rows or %d MB: "+
			"it was split into %d rows, which went on, and the rest were not made",
			maxSplitRows, maxSplitBytes>>20, account.rows))
	}
	return err
}

func (s *splitter) Emit(row *event.Row) {
	if account := &s.chain.split; account.open {
		account.over = account.rows >= maxSplitRows || account.bytes > maxSplitBytes
		if account.over {
			return
		}
		account.rows++
	}
	s.stage.Emit(row)
}
