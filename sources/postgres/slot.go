package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/clients/pgclient"
)

const (
	// The server takes a moment to release a slot whose reader has gone.
	releaseWait = 3 * time.Second
	pollEvery   = 20 * time.Millisecond
)

func (f *follower) replicate(ctx context.Context) (*pgconn.PgConn, error) {
	return pgconn.ConnectConfig(ctx, f.config)
}

// beginSnapshot leaves c.conn in a transaction that sees the database as it
// stood at the position returned, with the table held and inspected.
// Only the making of a slot gives such a pair: the source's own the first
// time, and later one that ends with its connection.
func (f *follower) beginSnapshot(ctx context.Context) (pglogrepl.LSN, error) {
	name, options := f.cursor.Slot, pglogrepl.CreateReplicationSlotOptions{SnapshotAction: "EXPORT_SNAPSHOT"}
	options.Temporary = f.cursor.LSN != 0
	if options.Temporary {
		name = "weir_snapshot_" + strings.ToLower(rand.Text())
	} else if err := f.dropSlot(ctx); err != nil {
		return 0, err
	}
	conn, err := f.replicate(ctx)
	if err != nil {
		return 0, err
	}
	defer pgclient.HangUp(conn)
	waiting := time.AfterFunc(queryTimeout, func() {
		f.feed.Logger().Warn("the snapshot waits for transactions that were open on the server when it began")
	})
	slot, err := pglogrepl.CreateReplicationSlot(ctx, conn, pgclient.Quote(name), "pgoutput", options)
	waiting.Stop()
	if err != nil {
		return 0, fmt.Errorf("making the slot %s: %w", name, err)
	}
	const begin = "begin isolation level repeatable read, read only; set transaction snapshot "
	if _, err := f.conn.Exec(ctx, begin+pgclient.Literal(slot.SnapshotName)); err != nil {
		return 0, err
	}
	if err := f.holdTable(ctx); err != nil {
		return 0, err
	}
	if err := f.inspect(ctx); err != nil {
		return 0, err
	}
	return pglogrepl.ParseLSN(slot.ConsistentPoint)
}

type slotState struct {
	reader    *int32 // a server process
	lost      bool
	confirmed pglogrepl.LSN
}

const slotQuery = `
select active_pid, coalesce(wal_status = 'lost', false), coalesce(confirmed_flush_lsn, '0/0')::text
from pg_replication_slots where slot_name = $1`

// slot gives nil if there is none.
func (f *follower) slot(ctx context.Context) (*slotState, error) {
	var s slotState
	err := f.conn.QueryRow(ctx, slotQuery, f.cursor.Slot).Scan(&s.reader, &s.lost, &s.confirmed)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	return &s, err
}

func (f *follower) freeSlot(ctx context.Context) (*slotState, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	for deadline := time.Now().Add(releaseWait); ; time.Sleep(pollEvery) {
		s, err := f.slot(ctx)
		if err != nil || s == nil || s.reader == nil {
			return s, err
		}
		if time.Now().After(deadline) {
			return nil, fmt.Errorf("the slot %s is %w: the server's process %d is using it for another reader",
				f.cursor.Slot, flow.ErrUnavailable, *s.reader)
		}
	}
}

func (f *follower) dropSlot(ctx context.Context) error {
	s, err := f.freeSlot(ctx)
	if err == nil && s != nil {
		_, err = f.conn.Exec(ctx, "select pg_drop_replication_slot($1)", f.cursor.Slot)
	}
	return err
}

// startStream makes sure that no change after the cursor is missing. The server
// itself would start at a later position without a word.
func (f *follower) startStream(ctx context.Context, conn *pgconn.PgConn) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	if _, err := f.freeSlot(ctx); err != nil {
		return err
	}
	publication := pgclient.Literal(pgclient.Quote(f.publication()))
	options := pglogrepl.StartReplicationOptions{
		PluginArgs: []string{"proto_version '1'", "publication_names " + publication},
	}
	refusal := pglogrepl.StartReplication(ctx, conn, pgclient.Quote(f.cursor.Slot), f.cursor.LSN, options)
	var fate string
	switch s, err := f.slot(ctx); {
	case err != nil:
		return err
	case s == nil:
		fate = "is gone"
	case s.lost:
		fate = "fell further behind than the server's max_slot_wal_keep_size"
	case s.confirmed > f.cursor.LSN:
		fate = "was read past this source's position"
	default:
		return refusal
	}
	return fmt.Errorf("the slot %s %s, and with it the changes after %s: %s", f.cursor.Slot, fate, f.cursor.LSN, startOver)
}
