package postgres

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pglogrepl"

	"github.com/weir/weir/internal/clients/pgclient"
)

const startOver = `name a new "slot" to start over with a snapshot`

const originLength, maxSlotName = 8, 63

// prepare sees that the table can be followed from the cursor, and gives the present end of the server's log.
func (c *capture) prepare(ctx context.Context) (end pglogrepl.LSN, err error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	server, err := c.identify(ctx)
	if err != nil {
		return 0, err
	}
	if c.at.Origin == "" {
		c.at.Origin = rand.Text()[:originLength]
	}
	if c.startsOver(c.at) {
		return server.XLogPos, c.claim(ctx, server)
	}
	if server.SystemID != c.at.System || server.XLogPos < c.at.LSN {
		return 0, errors.New("this is not the server that was followed before, or it was restored from a backup: " + startOver)
	}
	return server.XLogPos, c.inspect(ctx)
}

// readTable gives the table's members and key, if it can be followed.
func (c *capture) readTable(ctx context.Context) (members []member, key []string, err error) {
	if c.table, err = c.catalog.FindTable(ctx, c.Table); err != nil {
		return nil, nil, err
	}
	if members, err = c.members(ctx); err != nil {
		return nil, nil, err
	}
	key, err = c.replicaKey(members)
	return members, key, err
}

// inspect looks in the catalog for what the stream does not say.
func (c *capture) inspect(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	members, key, err := c.readTable(ctx)
	switch {
	case err != nil:
		return err
	case c.table.OID != c.at.Table:
		return fmt.Errorf("%s is not the table that the slot %s follows, or it was dropped and made again: %s", c.table, c.at.Slot, startOver)
	case !slices.Equal(key, c.at.Key):
		return fmt.Errorf("the key of %s was %q and is now %q: %s", c.table, c.at.Key, key, startOver)
	}
	if c.at.Withdrawn {
		if err := c.publish(ctx); err != nil {
			return err
		}
		c.at.Withdrawn = false
	}
	if err := c.readPublication(ctx); err != nil {
		return err
	}
	return c.adoptLayout(ctx, members)
}

func (c *capture) identify(ctx context.Context) (server pglogrepl.IdentifySystemResult, err error) {
	var level string
	const query = "select current_setting('wal_level'), current_setting('server_version_num')::int / 10000"
	if err := c.conn.QueryRow(ctx, query).Scan(&level, &c.version); err != nil {
		return server, err
	}
	if level != "logical" {
		return server, fmt.Errorf("the server's wal_level is %s: set it to logical, and restart the server", level)
	}
	conn, err := c.replicate(ctx)
	if err != nil {
		return server, err
	}
	defer pgclient.HangUp(conn)
	return pglogrepl.IdentifySystem(ctx, conn)
}

var notInSlotName = regexp.MustCompile(`[^a-z0-9_]`)

// defaultSlot ends in a hash if the names had to be changed or cut to fit, so that two tables do not get the same.
func defaultSlot(database, schema, table string) string {
	whole := "weir_" + database + "_" + schema + "_" + table
	name := notInSlotName.ReplaceAllString(strings.ToLower(whole), "_")
	if name == whole && len(name) <= maxSlotName {
		return name
	}
	hash := fmt.Sprintf("_%08x", shortHash([]byte(whole)))
	return name[:min(len(name), maxSlotName-len(hash))] + hash
}

// claim stores the slot's name before the slot is made. A slot of that name is
// then Weir's own to replace after a crash, and any other is left alone.
func (c *capture) claim(ctx context.Context, server pglogrepl.IdentifySystemResult) error {
	_, key, err := c.readTable(ctx)
	if err != nil {
		return err
	}
	fresh := cursor{Slot: c.Slot, Table: c.table.OID, Key: key, System: server.SystemID, Origin: c.at.Origin}
	if c.at.Table == fresh.Table {
		fresh.Slot = cmp.Or(fresh.Slot, c.at.Slot)
	}
	fresh.Slot = cmp.Or(fresh.Slot, defaultSlot(server.DBName, c.table.Schema, c.table.Name))
	if fresh.Slot != c.at.Slot {
		if err := c.checkSlotIsFree(ctx, fresh.Slot); err != nil {
			return err
		}
	}
	if c.at.LSN != 0 {
		c.feed.Logger().Warn("starting over; the former slot keeps the server's log until you drop it", "slot", c.at.Slot)
	}
	if c.at.LSN != 0 || c.at.Drift != inStep {
		fresh.Drift = surplus // rows may have been deleted in the gap
	}
	c.at = fresh
	if err := c.touchTable(ctx); err != nil { // before there is a slot to leave behind
		return err
	}
	if err := c.publish(ctx); err != nil {
		return err
	}
	if err := c.readPublication(ctx); err != nil {
		return err
	}
	return c.commitDurably()
}

func (c *capture) checkSlotIsFree(ctx context.Context, name string) error {
	var taken bool
	err := c.conn.QueryRow(ctx, "select exists (select from pg_replication_slots where slot_name = $1)", name).Scan(&taken)
	if err == nil && taken {
		return fmt.Errorf(`the slot %[1]s exists, but this source did not make it: name another "slot", `+
			"or if nothing needs that one, run select pg_drop_replication_slot('%[1]s')", name)
	}
	return err
}
