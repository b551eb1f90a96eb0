package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/clients/pgclient"
)

// snapshot reads the rows that the topic lacks, in the order of their keys. See [cursor].
func (f *follower) snapshot(ctx context.Context) error {
	began := event.TimeOf(time.Now()) // before any change that follows
	at, err := f.beginSnapshot(ctx)
	if err != nil {
		return err
	}
	if f.cursor.LSN == 0 {
		f.cursor.LSN = at
		err = f.commit()
	} else {
		err = f.catchUp(ctx, at)
	}
	if err != nil {
		return err
	}
	if f.cursor.Drift != stale {
		if err := f.copyRows(ctx, began); err != nil {
			return fmt.Errorf("reading the snapshot of %s: %w", f.table, err)
		}
		f.cursor.Copied, f.cursor.After = true, nil
	}
	if err := f.commit(); err != nil {
		return err
	}
	_, err = f.conn.Exec(ctx, "commit")
	return err
}

// from is the table without those that inherit from it, but with its partitions.
func (f *follower) from() string {
	if f.table.Partitioned {
		return f.table.Quoted()
	}
	return "only " + f.table.Quoted()
}

// touchTable fails if the role may not read the table. In a transaction, it locks it for reading.
func (f *follower) touchTable(ctx context.Context) error {
	_, err := f.conn.Exec(ctx, "select from "+f.from()+" limit 0")
	return err
}

const rewrittenQuery = `
select exists (select from pg_class
  where (oid = $1 or oid in (select relid from pg_partition_tree($1))) and relfilenode <> pg_relation_filenode(oid))`

// holdTable keeps ALTER TABLE and TRUNCATE off. To an older snapshot, a table that they have rewritten looks empty.
func (f *follower) holdTable(ctx context.Context) error {
	if err := f.touchTable(ctx); err != nil {
		return err
	}
	var rewritten bool
	err := f.conn.QueryRow(ctx, rewrittenQuery, f.table.OID).Scan(&rewritten)
	if err == nil && rewritten {
		err = fmt.Errorf("%s was rewritten as its snapshot began, and is %w in it", f.table, flow.ErrUnavailable)
	}
	return err
}

func (f *follower) copyRows(ctx context.Context, at event.Time) error {
	shape, err := f.newRelation(f.publishedColumns(true))
	if err != nil {
		return err
	}
	query, key := f.selectRows(shape), pgclient.ColumnList(f.cursor.Key)
	if f.cursor.After != nil {
		query += fmt.Sprintf(" and (%s) > (%s)", key, pgclient.Placeholders(1, len(f.cursor.Key)))
	}
	return f.scan(ctx, query+" order by "+key, asCells(f.cursor.After), func(cells [][]byte) error {
		if err := f.add(f.rowEvent(shape, pgclient.OpSnapshot, cells), at); err != nil || f.queued < commitBytes {
			return err
		}
		f.cursor.After = f.cursor.After[:0]
		for _, cell := range shape.keyCells(cells) {
			f.cursor.After = append(f.cursor.After, string(cell))
		}
		return f.commit()
	})
}

// selectRows gives a query for the published rows, which ends in its condition.
func (f *follower) selectRows(shape *relation) string {
	return fmt.Sprintf("select %s from %s where (%s)", pgclient.ColumnList(shape.names),
		f.from(), cmp.Or(f.published.Filter, "true"))
}

// scan yields each row of a query as text. After an error the connection is of no more use.
func (f *follower) scan(ctx context.Context, query string, arguments [][]byte, yield func(cells [][]byte) error) error {
	rows := f.conn.PgConn().ExecParams(ctx, query, arguments, nil, nil, nil)
	for rows.NextRow() {
		if err := yield(rows.Values()); err != nil {
			return err
		}
	}
	_, err := rows.Close()
	return err
}

func asCells(texts []string) (cells [][]byte) {
	for _, text := range texts {
		cells = append(cells, []byte(text))
	}
	return cells
}

// copied reports whether the snapshot has come past this key. Only the server knows how keys sort.
func (f *follower) copied(ctx context.Context, key [][]byte) (bool, error) {
	if f.cursor.Copied || f.cursor.After == nil {
		return f.cursor.Copied, nil
	}
	// The union lends the parameters the columns' types and collations.
	names := pgclient.ColumnList(f.cursor.Key)
	query := fmt.Sprintf("select (%[1]s) <= (%[2]s) from (select %[1]s from %[3]s where false union all select %[4]s) given",
		names, pgclient.Placeholders(len(key)+1, len(key)), f.from(), pgclient.Placeholders(1, len(f.cursor.Key)))
	row, err := f.queryText(ctx, query, slices.Concat(key, asCells(f.cursor.After)))
	return len(row) == 1 && string(row[0]) == "t", err
}

// queryText gives the first row of a query, or nil.
func (f *follower) queryText(ctx context.Context, query string, arguments [][]byte) ([][]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	result := f.conn.PgConn().ExecParams(ctx, query, arguments, nil, nil, nil).Read()
	if len(result.Rows) == 0 {
		return nil, result.Err
	}
	return result.Rows[0], result.Err
}
