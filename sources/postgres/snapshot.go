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
func (c *capture) snapshot(ctx context.Context) error {
	began := event.TimeOf(time.Now()) // before any change that follows
	at, err := c.beginSnapshot(ctx)
	if err != nil {
		return err
	}
	if c.at.LSN == 0 {
		c.at.LSN = at
		err = c.commit()
	} else {
		err = c.catchUp(ctx, at)
	}
	if err != nil {
		return err
	}
	if c.at.Drift != stale {
		if err := c.copyRows(ctx, began); err != nil {
			return fmt.Errorf("reading the snapshot of %s: %w", c.table, err)
		}
		c.at.Copied, c.at.After = true, nil
	}
	if err := c.commit(); err != nil {
		return err
	}
	_, err = c.conn.Exec(ctx, "commit")
	return err
}

// from is the table without those that inherit from it, but with its partitions.
func (c *capture) from() string {
	if c.table.Partitioned {
		return c.table.Quoted()
	}
	return "only " + c.table.Quoted()
}

// touchTable fails if the role may not read the table. In a transaction, it locks it for reading.
func (c *capture) touchTable(ctx context.Context) error {
	_, err := c.conn.Exec(ctx, "select from "+c.from()+" limit 0")
	return err
}

const rewrittenQuery = `
select exists (select from pg_class
  where (oid = $1 or oid in (select relid from pg_partition_tree($1))) and relfilenode <> pg_relation_filenode(oid))`

// holdTable keeps ALTER TABLE and TRUNCATE off. To an older snapshot, a table that they have rewritten looks empty.
func (c *capture) holdTable(ctx context.Context) error {
	if err := c.touchTable(ctx); err != nil {
		return err
	}
	var rewritten bool
	err := c.conn.QueryRow(ctx, rewrittenQuery, c.table.OID).Scan(&rewritten)
	if err == nil && rewritten {
		err = fmt.Errorf("%s was rewritten as its snapshot began, and is %w in it", c.table, flow.ErrUnavailable)
	}
	return err
}

func (c *capture) copyRows(ctx context.Context, at event.Time) error {
	shape, err := c.newRelation(c.publishedColumns(true))
	if err != nil {
		return err
	}
	query, key := c.selectRows(shape), pgclient.ColumnList(c.at.Key)
	if c.at.After != nil {
		query += fmt.Sprintf(" and (%s) > (%s)", key, pgclient.Placeholders(1, len(c.at.Key)))
	}
	return c.scan(ctx, query+" order by "+key, asCells(c.at.After), func(cells [][]byte) error {
		if err := c.add(c.rowEvent(shape, pgclient.OpSnapshot, cells), at); err != nil || c.queued < commitBytes {
			return err
		}
		c.at.After = c.at.After[:0]
		for _, cell := range shape.keyCells(cells) {
			c.at.After = append(c.at.After, string(cell))
		}
		return c.commit()
	})
}

// selectRows gives a query for the published rows, which ends in its condition.
func (c *capture) selectRows(shape *relation) string {
	return fmt.Sprintf("select %s from %s where (%s)", pgclient.ColumnList(shape.names), c.from(), cmp.Or(c.published.Filter, "true"))
}

// scan yields each row of a query as text. After an error the connection is of no more use.
func (c *capture) scan(ctx context.Context, query string, arguments [][]byte, yield func(cells [][]byte) error) error {
	rows := c.conn.PgConn().ExecParams(ctx, query, arguments, nil, nil, nil)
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
func (c *capture) copied(ctx context.Context, key [][]byte) (bool, error) {
	if c.at.Copied || c.at.After == nil {
		return c.at.Copied, nil
	}
	// The union lends the parameters the columns' types and collations.
	names := pgclient.ColumnList(c.at.Key)
	query := fmt.Sprintf("select (%[1]s) <= (%[2]s) from (select %[1]s from %[3]s where false union all select %[4]s) given",
		names, pgclient.Placeholders(len(key)+1, len(key)), c.from(), pgclient.Placeholders(1, len(c.at.Key)))
	row, err := c.queryText(ctx, query, slices.Concat(key, asCells(c.at.After)))
	return len(row) == 1 && string(row[0]) == "t", err
}

// queryText gives the first row of a query, or nil.
func (c *capture) queryText(ctx context.Context, query string, arguments [][]byte) ([][]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	result := c.conn.PgConn().ExecParams(ctx, query, arguments, nil, nil, nil).Read()
	if len(result.Rows) == 0 {
		return nil, result.Err
	}
	return result.Rows[0], result.Err
}
