package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
)

type sinkSettings struct {
	URL     flow.Secret   `key:"url" required:"true" doc:"Like postgres://user:password@host:5432/database."`
	Table   string        `key:"table" required:"true" doc:"The table to write to, with or without its schema. It must exist."`
	Mode    string        `key:"mode" enum:"insert,upsert" default:"insert" doc:"With upsert, an event updates the row that has its key, if there is one, and an empty body deletes it."`
	Key     []string      `key:"key" doc:"For upsert: the columns of a unique index. When absent, the primary key."`
	Columns []string      `key:"columns" doc:"The columns to write; other fields are passed over. When absent, every field needs a column."`
	Timeout time.Duration `key:"timeout" default:"1m" min:"1s" doc:"How long one statement may take before the sink connects again."`
}

// Sink declares the postgres sink.
func Sink() flow.Part {
	return flow.NewSink(flow.Spec{
		Name: "postgres",
		Doc: "Inserts or upserts each event as a row of a PostgreSQL table.\n\n" +
			"Fields go to the columns of their names. An event that the table refuses goes to `SINK.failed`.\n\n" +
			"Each event is written **exactly once**: the sink's position is stored in the same transaction. " +
			"See [PostgreSQL](../connectors/postgres.md).",
		Example: "postgres:\n  url: postgres://weir@db.example.com/reports\n  table: hourly_sales\n  mode: upsert",
	}, func(s sinkSettings, c flow.Checker) flow.Sink {
		checkURL(s.URL, c)
		if len(s.Key) > 0 && !s.upsert() {
			c.Errorf("key", `"key" is for upserts: add "mode: upsert"`)
		}
		return s
	})
}

func (s sinkSettings) upsert() bool { return s.Mode == "upsert" }

// maxWrite bounds a statement, and what is sent again to find a row that the table refuses.
const maxWrite = 10_000

// writer holds one transaction from a Write to the next Commit. While the
// server takes one Write's rows, the next are encoded; the connection and the
// ledger belong to that sending until wait returns.
type writer struct {
	sinkSettings
	*catalog
	outlet flow.Outlet
	ledger ledger
	target *target // nil between transactions
	given  offsets // how far Write has come, which is the cursor

	batch, spare *batch
	sending      chan error // nil when nothing is being sent
	refused      []refusal
	interrupt    func()
}

// refusal is an event that will never fit.
type refusal struct {
	position flow.Position
	event    event.Event
	cause    error
}

func (s sinkSettings) Open(ctx context.Context, outlet flow.Outlet) (flow.Writer, error) {
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	config, err := configure(s.URL)
	if err != nil {
		return nil, err
	}
	w := &writer{sinkSettings: s, outlet: outlet, batch: &batch{}, spare: &batch{}}
	if w.catalog, err = connect(ctx, config); err != nil {
		return nil, err
	}
	if err := w.open(ctx); err != nil {
		hangUp(w.conn.PgConn())
		return nil, err
	}
	return w, nil
}

// sinkCursor says how far Weir had come when it last stored its position. The database may be further.
type sinkCursor struct {
	ID    string
	Given offsets
}

func (w *writer) open(ctx context.Context) error {
	t, err := w.describe(ctx)
	if err != nil {
		return err
	}
	var stored sinkCursor
	w.given = offsets{}
	if json.Unmarshal(w.outlet.Cursor(), &stored) == nil && stored.ID == w.outlet.Identity().ID {
		w.given = stored.Given
	}
	w.ledger = newLedger(w.conn, t.schema, w.outlet.Identity())
	lost, err := w.ledger.open(ctx, w.given)
	if lost {
		w.outlet.Logger().Warn("the database lacks rows that it had confirmed, as after a restore or a change of url; they are not written again")
	}
	return err
}

func (w *writer) describe(ctx context.Context) (*target, error) {
	t, err := w.table(ctx, w.Table)
	if err != nil {
		return nil, err
	}
	return newTarget(t, w.sinkSettings)
}

// begin reads the table's columns anew, so that a field may be sent as soon as its column is added.
func (w *writer) begin(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, w.Timeout)
	defer cancel()
	if err := w.ledger.begin(ctx); err != nil {
		return err
	}
	w.target, err = w.describe(ctx)
	return err
}

func (w *writer) MaxWrite() int { return maxWrite }

func (w *writer) Write(ctx context.Context, events []event.Event) error {
	if w.target == nil {
		if err := w.begin(ctx); err != nil {
			return err
		}
	}
	b := w.spare
	b.reset(w.target)
	var again, refused []refusal
	for i := range events {
		e, at := &events[i], w.outlet.Position(i)
		w.given.pass(at)
		if w.ledger.has(at) {
			again = append(again, refusal{position: at, event: *e})
		} else if err := b.add(e, at); err != nil {
			refused = append(refused, refusal{at, *e, err})
		}
	}
	if err := w.wait(); err != nil {
		return err
	}
	if err := w.rejectAgain(ctx, again); err != nil {
		return err
	}
	w.batch, w.spare, w.refused = b, w.batch, refused
	ctx, w.interrupt = context.WithCancel(ctx)
	w.sending = make(chan error, 1)
	go func(done chan<- error) { done <- w.send(ctx) }(w.sending)
	return nil
}

// rejectAgain finds, among events that the database has dealt with, those that
// it refused. That they come again means that their rejection was not stored.
func (w *writer) rejectAgain(ctx context.Context, events []refusal) error {
	if len(events) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, w.Timeout)
	defer cancel()
	err := w.ledger.recall(ctx, events)
	w.reject(slices.DeleteFunc(events, func(r refusal) bool { return r.cause == nil }))
	return err
}

func (w *writer) reject(refused []refusal) {
	for _, r := range refused {
		w.outlet.Reject(r.event, r.cause)
	}
}

func (w *writer) wait() error {
	if w.sending == nil {
		return nil
	}
	err := <-w.sending
	w.interrupt()
	if w.sending = nil; errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("writing to %s: no answer within the timeout of %s", w.target, w.Timeout)
	} else if err != nil {
		return fmt.Errorf("writing to %s: %w", w.target, err)
	}
	w.reject(w.refused)
	return nil
}

func (w *writer) send(ctx context.Context) error {
	if err := w.sift(ctx, w.batch.rows); err != nil {
		return err
	}
	slices.SortStableFunc(w.refused, func(a, b refusal) int { return comparePositions(a.position, b.position) })
	ctx, cancel := context.WithTimeout(ctx, w.Timeout)
	defer cancel()
	return w.ledger.note(ctx, w.refused)
}

// sift writes the rows that the table takes, and finds the others by halving.
func (w *writer) sift(ctx context.Context, rows []row) error {
	if len(rows) == 0 {
		return nil
	}
	fault, err := w.attempt(ctx, rows)
	switch {
	case fault == nil:
		return err
	case len(rows) == 1:
		w.refused = append(w.refused, refusal{rows[0].position, rows[0].event, explain(fault)})
		return nil
	}
	if err := w.sift(ctx, rows[:len(rows)/2]); err != nil {
		return err
	}
	return w.sift(ctx, rows[len(rows)/2:])
}

// attempt writes all of the rows or, if it gives a fault of theirs, none.
func (w *writer) attempt(ctx context.Context, rows []row) (fault *pgconn.PgError, err error) {
	ctx, cancel := context.WithTimeout(ctx, w.Timeout)
	defer cancel()
	if _, err := w.conn.Exec(ctx, "savepoint attempt"); err != nil {
		return nil, err
	}
	end := "release attempt"
	if err = w.batch.execute(ctx, w.conn.PgConn(), rows); err != nil {
		if fault = rowFault(err); fault == nil {
			return nil, err
		}
		end = "rollback to attempt; release attempt"
	}
	if _, err := w.conn.Exec(ctx, end); err != nil {
		return nil, err
	}
	return fault, nil
}

func (w *writer) Commit(ctx context.Context) ([]byte, error) {
	if err := w.wait(); err != nil {
		return nil, err
	}
	if w.target != nil {
		ctx, cancel := context.WithTimeout(ctx, w.Timeout)
		defer cancel()
		if err := w.ledger.commit(ctx, w.given); err != nil {
			return nil, err
		}
		w.target = nil
	}
	return json.Marshal(sinkCursor{w.outlet.Identity().ID, w.given})
}

func (w *writer) Close() error {
	if w.sending != nil {
		w.interrupt()
		<-w.sending
	}
	hangUp(w.conn.PgConn())
	return nil
}
