package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
)

// snapshot reads the rows that the topic lacks, in the order of their keys. See [cursor].
func (c *capture) snapshot(ctx context.Context) error {
	began := event.TimeOf(time.Now()) // before any change that follows
	at, err := c.beginSnapshot(ctx)
	if err != nil {
		return err
	}
	if err := c.holdTable(ctx); err != nil {
		return err
	}
	if c.at.LSN == 0 {
		c.at.LSN = at
	} else if err := c.stream(ctx, at); err != nil {
		return err
	}
	if err := c.commit(); err != nil {
		return err
	}
	if err := c.copyRows(ctx, began); err != nil {
		return fmt.Errorf("reading the snapshot of %s: %w", c.table, err)
	}
	c.at.Copied, c.at.After = true, nil
	if err := c.commit(); err != nil {
		return err
	}
	_, err = c.conn.Exec(ctx, "commit")
	return err
}

// from is the table without those that inherit from it, but with its partitions.
func (c *capture) from() string {
	if c.table.partitioned {
		return c.table.quoted()
	}
	return "only " + c.table.quoted()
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
	err := c.conn.QueryRow(ctx, rewrittenQuery, c.table.oid).Scan(&rewritten)
	if err == nil && rewritten {
		err = fmt.Errorf("%s was rewritten as its snapshot began, and is %w in it", c.table, flow.ErrUnavailable)
	}
	return err
}

func (c *capture) copyRows(ctx context.Context, at event.Time) error {
	columns := slices.DeleteFunc(slices.Clone(c.table.columns), func(each column) bool {
		return c.published.Columns != nil && !slices.Contains(c.published.Columns, each.name)
	})
	shape, err := c.newRelation(columns)
	if err != nil {
		return err
	}
	conditions, key := []string{"true"}, columnList(c.at.Key)
	if c.published.Filter != "" {
		conditions = append(conditions, "("+c.published.Filter+")")
	}
	if c.at.After != nil {
		conditions = append(conditions, fmt.Sprintf("(%s) > (%s)", key, placeholders(1, len(c.at.Key))))
	}
	query := fmt.Sprintf("select %s from %s where %s order by %s", columnList(shape.names), c.from(), strings.Join(conditions, " and "), key)
	rows := c.conn.PgConn().ExecParams(ctx, query, asCells(c.at.After), nil, nil, nil)
	for rows.NextRow() {
		c.add(shape, opSnapshot, rows.Values(), at)
		if c.queued < commitBytes {
			continue
		}
		c.at.After = c.at.After[:0]
		for _, cell := range shape.keyCells(rows.Values()) {
			c.at.After = append(c.at.After, string(cell))
		}
		if err := c.commit(); err != nil {
			return err
		}
	}
	_, err = rows.Close()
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
	names := columnList(c.at.Key)
	query := fmt.Sprintf("select (%[1]s) <= (%[2]s) from (select %[1]s from %[3]s where false union all select %[4]s) given",
		names, placeholders(len(key)+1, len(key)), c.from(), placeholders(1, len(c.at.Key)))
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
