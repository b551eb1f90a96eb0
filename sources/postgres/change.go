package postgres

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/clients/pgclient"
)

func cellsOf(tuple *pglogrepl.TupleData) [][]byte {
	cells := make([][]byte, len(tuple.Columns))
	for i, each := range tuple.Columns {
		cells[i] = each.Data
	}
	return cells
}

func (s *stream) emit(ctx context.Context, op string, cells [][]byte) error {
	if !s.relation.hasKey(cells) {
		s.follower.noteDrift(stale, "a change did not say which row it was for")
		return nil
	}
	copied, err := s.follower.copied(ctx, s.relation.keyCells(cells))
	if !copied {
		return err
	}
	return s.follower.add(s.follower.rowEvent(s.relation, op, cells), event.TimeOf(s.open.begin.CommitTime))
}

// truncate deletes every row that the topic has. It counts as taken only once
// that is done, so after a crash it comes again, and deletes those that are left.
func (s *stream) truncate(ctx context.Context) error {
	defer s.keepAlive()()
	s.follower.cursor.Taken--
	nothing := newComparison(s.follower)
	defer nothing.close()
	if err := nothing.sendDifference(ctx, event.TimeOf(s.open.begin.CommitTime)); err != nil {
		return err
	}
	s.follower.cursor.Taken++
	return s.follower.commit()
}

// wholeRow fills in TOASTed values, those too large to be stored in their row,
// which the log leaves out unless they were changed. With REPLICA IDENTITY FULL,
// old has them.
func (s *stream) wholeRow(ctx context.Context, tuple *pglogrepl.TupleData, old [][]byte) ([][]byte, error) {
	cells := cellsOf(tuple)
	var missing []int
	for i, each := range tuple.Columns {
		if each.DataType != pglogrepl.TupleDataTypeToast {
			continue
		}
		if old != nil && old[i] != nil {
			cells[i] = old[i]
		} else {
			missing = append(missing, i)
		}
	}
	if missing != nil {
		if err := s.fetch(ctx, cells, missing); err != nil {
			return nil, fmt.Errorf("reading large values from %s: %w", s.follower.table, err)
		}
	}
	return cells, nil
}

// insert handles an INSERT, or an UPDATE that brought the row inside the publication's filter.
func (s *stream) insert(ctx context.Context, m *pglogrepl.InsertMessage) error {
	cells, err := s.wholeRow(ctx, m.Tuple, nil)
	if err != nil {
		return err
	}
	return s.emit(ctx, pgclient.OpInsert, cells)
}

// update handles an UPDATE. One that changes the key becomes a delete and an insert.
func (s *stream) update(ctx context.Context, m *pglogrepl.UpdateMessage) error {
	var old [][]byte
	if m.OldTuple != nil {
		old = cellsOf(m.OldTuple)
	}
	cells, err := s.wholeRow(ctx, m.NewTuple, old)
	if err != nil {
		return err
	}
	if old == nil || slices.EqualFunc(s.relation.keyCells(old), s.relation.keyCells(cells), bytes.Equal) {
		return s.emit(ctx, pgclient.OpUpdate, cells)
	}
	if err := s.emit(ctx, pgclient.OpDelete, old); err != nil {
		return err
	}
	return s.emit(ctx, pgclient.OpInsert, cells)
}

// fetch reads cells from the table as it is now. If they have changed since, or
// the row or column is gone, a later change says so.
func (s *stream) fetch(ctx context.Context, cells [][]byte, missing []int) error {
	if !s.warnedToast {
		s.warnedToast = true
		s.follower.feed.Logger().Warn(fmt.Sprintf("updates of %s leave out large values, "+
			"which are read from the table as it is now; "+
			"with REPLICA IDENTITY FULL they would be those of the update", s.follower.table))
	}
	if err := s.awaitVisible(ctx); err != nil {
		return err
	}
	missing = slices.DeleteFunc(missing, func(i int) bool { return !slices.Contains(s.open.columns, s.relation.names[i]) })
	var names []string
	for _, i := range missing {
		names = append(names, s.relation.names[i])
	}
	query := fmt.Sprintf("select %s from %s where (%s) = (%s)", pgclient.ColumnList(names), s.follower.from(),
		pgclient.ColumnList(s.follower.cursor.Key), pgclient.Placeholders(1, len(s.follower.cursor.Key)))
	row, err := s.follower.queryText(ctx, query, s.relation.keyCells(cells))
	if pgclient.HasAnyPrefix(pgclient.SQLState(err), pgclient.BadData) && !s.follower.inTransaction() {
		return nil // the key has another type by now, so no row has this one
	}
	for i, cell := range row {
		cells[missing[i]] = cell
	}
	return err
}

func (f *follower) inTransaction() bool { return f.conn.PgConn().TxStatus() != 'I' }

const visibleQuery = `
select array_agg(attname::text) from pg_attribute
where attrelid = $1 and not exists (select from pg_locks where transactionid = $2 and granted)`

// awaitVisible waits for the transaction to release its lock. It is in the log
// before other sessions can see it, and long before if it awaits a standby.
func (s *stream) awaitVisible(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	for s.open.columns == nil {
		row := s.follower.conn.QueryRow(ctx, visibleQuery, s.follower.table.OID, s.open.begin.Xid)
		if err := row.Scan(&s.open.columns); err != nil {
			return err
		}
		if s.open.columns == nil {
			time.Sleep(pollEvery)
		}
	}
	return nil
}
