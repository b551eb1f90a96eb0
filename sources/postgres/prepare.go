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
func (f *follower) prepare(ctx context.Context) (end pglogrepl.LSN, err error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	server, err := f.identify(ctx)
	if err != nil {
		return 0, err
	}
	if f.cursor.Origin == "" {
		f.cursor.Origin = rand.Text()[:originLength]
	}
	if f.settings.startsOver(f.cursor) {
		return server.XLogPos, f.claim(ctx, server)
	}
	if server.SystemID != f.cursor.System || server.XLogPos < f.cursor.LSN {
		return 0, errors.New("this is not the server that was followed before, or it was restored from a backup: " + startOver)
	}
	return server.XLogPos, f.inspect(ctx)
}

// readTable gives the table's members and key, if it can be followed.
func (f *follower) readTable(ctx context.Context) (members []member, key []string, err error) {
	if f.table, err = f.catalog.FindTable(ctx, f.settings.Table); err != nil {
		return nil, nil, err
	}
	if members, err = f.members(ctx); err != nil {
		return nil, nil, err
	}
	key, err = f.replicaKey(members)
	return members, key, err
}

// inspect looks in the catalog for what the stream does not say.
func (f *follower) inspect(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	members, key, err := f.readTable(ctx)
	switch {
	case err != nil:
		return err
	case f.table.OID != f.cursor.Table:
		return fmt.Errorf("%s is not the table that the slot %s follows, or it was dropped and made again: %s",
			f.table, f.cursor.Slot, startOver)
	case !slices.Equal(key, f.cursor.Key):
		return fmt.Errorf("the key of %s was %q and is now %q: %s", f.table, f.cursor.Key, key, startOver)
	}
	if f.cursor.Withdrawn {
		if err := f.publish(ctx); err != nil {
			return err
		}
		f.cursor.Withdrawn = false
	}
	if err := f.readPublication(ctx); err != nil {
		return err
	}
	return f.adoptLayout(ctx, members)
}

func (f *follower) identify(ctx context.Context) (server pglogrepl.IdentifySystemResult, err error) {
	var level string
	const query = "select current_setting('wal_level'), current_setting('server_version_num')::int / 10000"
	if err := f.conn.QueryRow(ctx, query).Scan(&level, &f.version); err != nil {
		return server, err
	}
	if level != "logical" {
		return server, fmt.Errorf("the server's wal_level is %s: set it to logical, and restart the server", level)
	}
	conn, err := f.replicate(ctx)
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
func (f *follower) claim(ctx context.Context, server pglogrepl.IdentifySystemResult) error {
	_, key, err := f.readTable(ctx)
	if err != nil {
		return err
	}
	fresh := cursor{Slot: f.settings.Slot, Table: f.table.OID, Key: key, System: server.SystemID, Origin: f.cursor.Origin}
	if f.cursor.Table == fresh.Table {
		fresh.Slot = cmp.Or(fresh.Slot, f.cursor.Slot)
	}
	fresh.Slot = cmp.Or(fresh.Slot, defaultSlot(server.DBName, f.table.Schema, f.table.Name))
	if fresh.Slot != f.cursor.Slot {
		if err := f.checkSlotIsFree(ctx, fresh.Slot); err != nil {
			return err
		}
	}
	if f.cursor.LSN != 0 {
		f.feed.Logger().Warn("starting over; the former slot keeps the server's log until you drop it", "slot", f.cursor.Slot)
	}
	if f.cursor.LSN != 0 || f.cursor.Drift != inStep {
		fresh.Drift = surplus // rows may have been deleted in the gap
	}
	f.cursor = fresh
	if err := f.touchTable(ctx); err != nil { // before there is a slot to leave behind
		return err
	}
	if err := f.publish(ctx); err != nil {
		return err
	}
	if err := f.readPublication(ctx); err != nil {
		return err
	}
	return f.commitDurably()
}

func (f *follower) checkSlotIsFree(ctx context.Context, name string) error {
	var taken bool
	err := f.conn.QueryRow(ctx, "select exists (select from pg_replication_slots where slot_name = $1)", name).Scan(&taken)
	if err == nil && taken {
		return fmt.Errorf(`the slot %[1]s exists, but this source did not make it: name another "slot", `+
			"or if nothing needs that one, run select pg_drop_replication_slot('%[1]s')", name)
	}
	return err
}
