package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
)

const startOver = `name a new "slot" to start over with a snapshot`

// prepare sees that the table can be followed from the cursor, and gives the present end of the server's log.
func (c *capture) prepare(ctx context.Context) (end pglogrepl.LSN, err error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	server, err := c.identify(ctx)
	if err != nil {
		return 0, err
	}
	if c.table, err = c.catalog.table(ctx, c.Table); err != nil {
		return 0, err
	}
	key, err := c.replicaKey(ctx)
	if err != nil {
		return 0, err
	}
	if c.at.LSN == 0 || c.Slot != "" && c.Slot != c.at.Slot {
		return server.XLogPos, c.claim(ctx, cursor{
			Slot: cmp.Or(c.Slot, defaultSlot(server.DBName, c.table.name)), Table: c.table.oid, Key: key, System: server.SystemID,
		})
	}
	switch {
	case server.SystemID != c.at.System || server.XLogPos < c.at.LSN:
		return 0, errors.New("this is not the server that was followed before, or it was restored from a backup: " + startOver)
	case c.table.oid != c.at.Table:
		return 0, fmt.Errorf("%s is not the table that the slot %s follows, or it was dropped and made again: %s", c.table, c.at.Slot, startOver)
	case !slices.Equal(key, c.at.Key):
		return 0, fmt.Errorf("the key of %s was %q and is now %q: %s", c.table, c.at.Key, key, startOver)
	}
	return server.XLogPos, c.readPublication(ctx)
}

func (c *capture) identify(ctx context.Context) (server pglogrepl.IdentifySystemResult, err error) {
	var level string
	if err := c.conn.QueryRow(ctx, "show wal_level").Scan(&level); err != nil {
		return server, err
	}
	if level != "logical" {
		return server, fmt.Errorf("the server's wal_level is %s: set it to logical, and restart the server", level)
	}
	conn, err := c.replicate(ctx)
	if err != nil {
		return server, err
	}
	defer hangUp(conn)
	return pglogrepl.IdentifySystem(ctx, conn)
}

var notInSlotName = regexp.MustCompile(`[^a-z0-9_]`)

func defaultSlot(database, table string) string {
	name := notInSlotName.ReplaceAllString(strings.ToLower("weir_"+database+"_"+table), "_")
	return name[:min(len(name), 63)]
}

const identityQuery = `
select coalesce(i.indnkeyatts, 0), exists (
  select from pg_class where relreplident = 'n' and (oid = c.oid or oid in (select relid from pg_partition_tree(c.oid))))
from pg_class c left join pg_index i on i.indrelid = c.oid and i.indimmediate
  and case c.relreplident when 'i' then i.indisreplident else i.indisprimary end
where c.oid = $1`

// replicaKey names the columns by which the log tells which row was changed.
// Publishing a table that has none would make the server refuse its updates and deletes.
func (c *capture) replicaKey(ctx context.Context) ([]string, error) {
	var size int
	var nothing bool
	if err := c.conn.QueryRow(ctx, identityQuery, c.table.oid).Scan(&size, &nothing); err != nil {
		return nil, err
	}
	key := c.table.keyBy(func(c column) int { return c.inIdentity })
	if key == nil {
		key = c.table.primaryKey()
	}
	switch {
	case nothing:
		return nil, fmt.Errorf("%s has REPLICA IDENTITY NOTHING, so its changes do not say which row they are for: set it to DEFAULT", c.table)
	case size == 0 || size != len(key):
		return nil, fmt.Errorf("%s needs a primary key that is neither deferrable nor generated, or REPLICA IDENTITY USING INDEX", c.table)
	}
	return key, nil
}

// claim stores the slot's name before the slot is made. A slot of that name is
// then Weir's own to replace after a crash, and any other is left alone.
func (c *capture) claim(ctx context.Context, fresh cursor) error {
	if fresh.Slot != c.at.Slot {
		var taken bool
		if err := c.conn.QueryRow(ctx, "select exists (select from pg_replication_slots where slot_name = $1)", fresh.Slot).Scan(&taken); err != nil {
			return err
		}
		if taken {
			return fmt.Errorf(`the slot %[1]s exists, but this source did not make it: name another "slot", `+
				"or if nothing needs that one, run select pg_drop_replication_slot('%[1]s')", fresh.Slot)
		}
		if c.at.LSN != 0 {
			c.feed.Logger().Warn("starting over; the former slot keeps the server's log until you drop it", "slot", c.at.Slot)
		}
	}
	c.at = fresh
	if err := c.touchTable(ctx); err != nil { // before there is a slot to leave behind
		return err
	}
	if c.Publication == "" {
		if err := c.publish(ctx); err != nil {
			return fmt.Errorf(`making the publication %s: %w; the table's owner can make one for "publication" to name`, c.at.Slot, err)
		}
	}
	if err := c.readPublication(ctx); err != nil {
		return err
	}
	return c.commitDurably()
}

const duplicateObject = "42710"

func (c *capture) publish(ctx context.Context) error {
	name, table := quote(c.at.Slot), c.table.quoted()
	_, err := c.conn.Exec(ctx, fmt.Sprintf("create publication %s for table only %s with (publish_via_partition_root)", name, table))
	if sqlState(err) == duplicateObject { // left from an earlier slot, perhaps with a table that was dropped since
		_, err = c.conn.Exec(ctx, fmt.Sprintf("alter publication %s add table only %s", name, table))
	}
	if sqlState(err) == duplicateObject {
		return nil
	}
	return err
}

// published is the part of the table that the publication holds. Servers before 15 have only whole tables.
type published struct {
	Columns []string `json:"attnames"`
	Filter  string   `json:"rowfilter"`
}

const publicationQuery = `
select to_jsonb(t), p.pubinsert and p.pubupdate and p.pubdelete
from pg_publication_tables t join pg_publication p using (pubname)
where pubname = $1 and (t.schemaname, t.tablename) = (
  select n.nspname, c.relname from pg_class c join pg_namespace n on n.oid = c.relnamespace where c.oid = $2)`

func (c *capture) publication() string { return cmp.Or(c.Publication, c.at.Slot) }

// readPublication also serves as a watch: nothing in the stream says that a table has left it.
func (c *capture) readPublication(ctx context.Context) error {
	var whole bool
	c.published = published{}
	err := c.conn.QueryRow(ctx, publicationQuery, c.publication(), c.table.oid).Scan(&c.published, &whole)
	switch {
	case errors.Is(err, pgx.ErrNoRows) && c.table.partitioned:
		return fmt.Errorf("no publication %s holds %s with publish_via_partition_root", c.publication(), c.table)
	case errors.Is(err, pgx.ErrNoRows):
		return fmt.Errorf("no publication %s holds %s", c.publication(), c.table)
	case err == nil && !whole:
		return fmt.Errorf("the publication %s must publish insert, update and delete", c.publication())
	}
	return err
}
