// Package postgres is the source that follows a PostgreSQL table by logical replication.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"regexp"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/clients/pgclient"
)

const (
	// queryTimeout bounds the source's small queries. Making a slot and reading the snapshot have no bound.
	queryTimeout = 30 * time.Second
	// commitBytes of events are handed to the feed at a time.
	commitBytes = 256 << 10
)

type sourceSettings struct {
	URL         flow.Secret `key:"url" required:"true" doc:"Like postgres://user:password@host:5432/database. The role needs REPLICATION."`
	Table       string      `key:"table" required:"true" doc:"The table to follow, with or without its schema. It needs a primary key."`
	Slot        string      `key:"slot" doc:"The replication slot that Weir makes. When absent, weir_DATABASE_SCHEMA_TABLE. Naming another starts over, with a new snapshot."`
	Publication string      `key:"publication" doc:"A publication that exists and holds the table. Its column list and row filter apply. When absent, Weir makes one named like the slot."`
	Follow      bool        `key:"follow" default:"true" doc:"With false, the source ends once it has all changes made before it started."`
}

var slotName = regexp.MustCompile(`^[a-z0-9_]{1,63}$`)

// Source declares the postgres source.
func Source() flow.Part {
	return flow.NewSource(flow.Spec{
		Name: "postgres",
		Doc: "Reads a PostgreSQL table's rows, and then each change to them, by logical replication.\n\n" +
			"An event is a whole row, keyed by the primary key. A delete has an empty body, so the topic can feed `lookup`.\n\n" +
			"Each row and change is delivered **exactly once**. See [PostgreSQL](connectors/postgres.md).",
		Example: "postgres:\n  url: postgres://weir@db.example.com/shop\n  table: customers",
	}, func(s sourceSettings, c flow.Checker) flow.Source {
		pgclient.CheckURL(s.URL, c)
		if s.Slot != "" && !slotName.MatchString(s.Slot) {
			c.Errorf("slot", "the slot %q must be named with at most 63 lower-case letters, digits and underscores", s.Slot)
		}
		return source{s}
	})
}

type source struct{ sourceSettings }

func (s source) Finite() bool { return !s.Follow }

// Loaded implements [flow.Loader].
func (s source) Loaded(stored []byte) bool {
	var at cursor
	return json.Unmarshal(stored, &at) == nil && at.Copied && !s.startsOver(at)
}

func (s sourceSettings) startsOver(at cursor) bool {
	return at.LSN == 0 || s.Slot != "" && s.Slot != at.Slot
}

// cursor says what the topic holds: the table as it stood at LSN, and the first
// Taken changes of the transaction that commits next.
//
// Until Copied, that goes only for the rows whose keys sort up to After. A
// snapshot does not outlive its connection, so one that was cut short is
// finished in a new one, once the rows that the topic has are brought up to the
// same instant. No row comes twice, and none that was deleted meanwhile stays.
//
// While there is Drift, the topic may differ from that until the two are compared.
type cursor struct {
	Slot   string
	Table  uint32
	Key    []string      // the names of the key's columns
	System string        // the server's identifier
	LSN    pglogrepl.LSN // 0 while the slot is being made
	Taken  int64         `json:",omitempty"`
	After  []string      `json:",omitempty"`
	Copied bool

	Origin    string  // the value of sourceHeader, which outlasts a change of slot
	Layout    *layout `json:",omitempty"`
	Drift     drift   `json:",omitempty"`
	Withdrawn bool    `json:",omitempty"` // Weir took the table out of its publication, and is to put it back
}

// follower is one run of the source.
type follower struct {
	settings sourceSettings
	catalog  *pgclient.Catalog
	conn     *pgx.Conn // the catalog's
	feed     flow.Feed
	config   *pgconn.Config // for replication connections
	json     pgclient.JSONWriter
	cursor   cursor

	version   int // the server's major one
	table     *pgclient.Table
	published published
	queued    int // bytes since the last commit
}

func (s source) Run(ctx context.Context, feed flow.Feed) error {
	err := s.run(ctx, feed)
	_, network := errors.AsType[net.Error](err)
	// The classes are a lost connection, a rollback, a lack of resources and an operator's intervention.
	transient := pgclient.HasAnyPrefix(pgclient.SQLState(err), "08", "40", "53", "57")
	if network || errors.Is(err, io.ErrUnexpectedEOF) || transient {
		return fmt.Errorf("the database is %w: %w", flow.ErrUnavailable, err)
	}
	return err
}

func (s source) run(ctx context.Context, feed flow.Feed) error {
	config, err := pgclient.Configure(s.URL)
	if err != nil {
		return err
	}
	maps.Copy(config.RuntimeParams, map[string]string{
		"datestyle": "ISO", "intervalstyle": "iso_8601", "extra_float_digits": "3", "bytea_output": "hex",
		"statement_timeout": "0", "idle_in_transaction_session_timeout": "0",
		"row_security": "off", // an error, where a policy would hide rows from the snapshot but not their changes
	})
	c := &follower{settings: s.sourceSettings, feed: feed, config: config.Config.Copy(), json: pgclient.NewJSONWriter()}
	c.config.RuntimeParams["replication"] = "database"
	if stored := feed.Cursor(); stored != nil {
		if err := json.Unmarshal(stored, &c.cursor); err != nil {
			return fmt.Errorf("reading the stored position: %w", err)
		}
	}
	if c.catalog, err = pgclient.Connect(ctx, config); err != nil {
		return err
	}
	c.conn = c.catalog.Conn
	defer pgclient.HangUp(c.conn.PgConn())
	err = c.work(ctx)
	if errors.Is(err, errBlocksUpdates) {
		return errors.Join(err, c.withdraw(ctx))
	}
	return err
}

func (f *follower) work(ctx context.Context) error {
	end, err := f.prepare(ctx)
	if f.settings.Follow {
		end = never
	}
	for done := false; err == nil && !done; {
		switch {
		case !f.cursor.Copied && f.cursor.Drift != stale:
			err = f.snapshot(ctx)
		case f.cursor.Drift != inStep:
			err = f.reconcile(ctx)
		default:
			err = f.follow(ctx, end)
			done = f.cursor.Drift == inStep
		}
	}
	return err
}

func (f *follower) commit() error {
	cursor, err := json.Marshal(f.cursor)
	if err != nil {
		return err
	}
	f.queued = 0
	return f.feed.Commit(cursor)
}

func (f *follower) commitDurably() error {
	if err := f.commit(); err != nil {
		return err
	}
	return f.feed.Sync()
}
