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
	"github.com/weir/weir/internal/clients/pgclient"
)

const (
	// A transaction's first batch is small, so that the server is soon at work. Later
	// ones double, since each COPY costs the server as much as a thousand rows do.
	firstBatch, largestBatch = 5000, 40_000
	// They stop growing in a transaction that is slow, lest one outlast the timeout.
	slowTransaction = 500 * time.Millisecond
	// batchBytes of text end a batch early. That bounds what is sent again to find a row at fault.
	batchBytes = 1 << 20
	// pruneEvery is many times as long as Weir writes without storing its position.
	pruneEvery = time.Second
)

// writer holds one transaction from a Write to the next Commit. While the
// server takes one batch, the next is filled; the connection belongs to the
// first until wait returns.
type writer struct {
	settings sinkSettings
	catalog  *pgclient.Catalog
	outlet   flow.Outlet
	store    positionStore
	target   *target   // nil between transactions
	given    offsets   // how far Write has come
	began    time.Time // the transaction

	// former and latter are what given was at the last two prunings. At least pruneEvery lies
	// between them, so Weir has stored the rejections before former, and the database may forget them.
	former, latter offsets
	pruned         time.Time

	batchSize     int
	filling, sent *batch
	sending       chan error // nil when nothing is being sent
	interrupt     func()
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
	config, err := pgclient.Configure(s.URL)
	if err != nil {
		return nil, err
	}
	w := &writer{settings: s, outlet: outlet, filling: &batch{}, sent: &batch{}}
	if w.catalog, err = pgclient.Connect(ctx, config); err != nil {
		return nil, err
	}
	if err := w.open(ctx); err != nil {
		pgclient.HangUp(w.catalog.Conn.PgConn())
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
	w.store = newPositionStore(w.catalog.Conn, t.table.Schema, w.outlet.Identity())
	isNew, err := w.store.open(ctx, w.given)
	if err != nil {
		return err
	}
	if isNew && len(w.given) > 0 {
		w.outlet.Logger().Warn("the database does not know this sink, as after a change of url; it gets the events from here on")
	}
	return w.rewind()
}

// rewind asks again for the events whose rows the database has lost, as in a restore or a failover.
func (w *writer) rewind() error {
	for lane, given := range w.given {
		kept := flow.Position{Lane: int32(lane), Offset: w.store.stored.next(int32(lane))}
		if kept.Offset >= given {
			continue
		}
		err := errors.ErrUnsupported
		if outlet, can := w.outlet.(flow.Rewinder); can {
			err = outlet.Rewind(kept)
		}
		if err != nil {
			return fmt.Errorf("the database has lost rows, which cannot be written again: %w; to go on without them, "+
				"run delete from %s where id = %s", err, w.store.positions, pgclient.Literal(w.store.sink.ID))
		}
		w.outlet.Logger().Warn("the database has lost rows that it had confirmed; they are written again",
			"partition", lane, "from", kept.Offset)
		w.given[lane] = kept.Offset
	}
	return nil
}

func (w *writer) describe(ctx context.Context) (*target, error) {
	t, err := w.catalog.FindTable(ctx, w.settings.Table)
	if err != nil {
		return nil, err
	}
	return newTarget(t, w.settings)
}

// begin reads the table's columns anew, so that a field may be sent as soon as its column is added.
func (w *writer) begin(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, w.settings.Timeout)
	defer cancel()
	if err := w.store.begin(ctx); err != nil {
		return err
	}
	w.began, w.batchSize = time.Now(), firstBatch
	if err := w.pruneRefusals(ctx); err != nil {
		return err
	}
	if w.target, err = w.describe(ctx); err == nil {
		w.filling.reset(w.target)
	}
	return err
}

// pruneRefusals keeps the stored refusals from piling up while the sink stays open.
func (w *writer) pruneRefusals(ctx context.Context) error {
	if time.Since(w.pruned) < pruneEvery {
		return nil
	}
	stored := w.former
	w.former = w.latter
	w.latter = slices.Clone(w.given)
	w.pruned = time.Now()
	return w.store.forget(ctx, stored)
}

func (w *writer) Write(ctx context.Context, events []event.Event) error {
	if w.target == nil {
		if err := w.begin(ctx); err != nil {
			return err
		}
	}
	for i := range events {
		b, e, at := w.filling, &events[i], w.outlet.Position(i)
		w.given.pass(at)
		if w.store.has(at) {
			b.repeated = append(b.repeated, refusal{position: at, event: *e})
		} else if err := b.add(e, at); err != nil {
			b.refused = append(b.refused, refusal{at, *e, err})
		}
		if len(b.rows)+len(b.repeated)+len(b.refused) >= w.batchSize || len(b.text) >= batchBytes {
			if err := w.dispatch(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// dispatch starts to send the batch that was being filled.
func (w *writer) dispatch(ctx context.Context) error {
	if err := w.wait(); err != nil {
		return err
	}
	if time.Since(w.began) < slowTransaction {
		w.batchSize = min(2*w.batchSize, largestBatch)
	}
	w.sent, w.filling = w.filling, w.sent
	w.filling.reset(w.target)
	ctx, w.interrupt = context.WithCancel(ctx)
	w.sending = make(chan error, 1)
	go func(done chan<- error) { done <- w.send(ctx, w.sent) }(w.sending)
	return nil
}

func (w *writer) wait() error {
	if w.sending == nil {
		return nil
	}
	err := <-w.sending
	w.interrupt()
	w.sending = nil
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("writing to %s: no answer within the timeout of %s", w.target, w.settings.Timeout)
	} else if err != nil {
		return fmt.Errorf("writing to %s: %w", w.target, err)
	}
	for _, r := range w.sent.refused {
		w.outlet.Reject(r.event, r.cause)
	}
	return nil
}

// send leaves in b.refused all that is to be rejected. That includes events that
// were refused before: since they come again, their rejection was not stored.
func (w *writer) send(ctx context.Context, b *batch) error {
	if err := w.writeOrSplit(ctx, b.rows); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, w.settings.Timeout)
	defer cancel()
	if err := w.store.note(ctx, b.refused); err != nil {
		return err
	}
	earlier, err := w.store.recall(ctx, b.repeated)
	b.refused = append(b.refused, earlier...)
	slices.SortFunc(b.refused, func(a, b refusal) int { return comparePositions(a.position, b.position) })
	return err
}

// writeOrSplit writes the rows that the table takes, and finds the others by halving.
func (w *writer) writeOrSplit(ctx context.Context, rows []row) error {
	if len(rows) == 0 {
		return nil
	}
	fault, err := w.attempt(ctx, rows)
	switch {
	case fault == nil:
		return err
	case len(rows) == 1:
		w.sent.refused = append(w.sent.refused, refusal{rows[0].position, rows[0].event, explain(fault)})
		return nil
	}
	if err := w.writeOrSplit(ctx, rows[:len(rows)/2]); err != nil {
		return err
	}
	return w.writeOrSplit(ctx, rows[len(rows)/2:])
}

// attempt writes all of the rows or, if it gives a fault of theirs, none.
func (w *writer) attempt(ctx context.Context, rows []row) (fault *pgconn.PgError, err error) {
	ctx, cancel := context.WithTimeout(ctx, w.settings.Timeout)
	defer cancel()
	if _, err := w.catalog.Conn.Exec(ctx, "savepoint attempt"); err != nil {
		return nil, err
	}
	end := "release attempt"
	if err = w.sent.execute(ctx, w.catalog.Conn.PgConn(), rows); err != nil {
		fault = rowFault(err)
		if fault == nil {
			return nil, err
		}
		end = "rollback to attempt; release attempt"
	}
	if _, err := w.catalog.Conn.Exec(ctx, end); err != nil {
		return nil, err
	}
	return fault, nil
}

func (w *writer) commit(ctx context.Context) error {
	if err := w.dispatch(ctx); err != nil {
		return err
	}
	if err := w.wait(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, w.settings.Timeout)
	defer cancel()
	w.target = nil
	return w.store.commit(ctx, w.given)
}

func (w *writer) Commit(ctx context.Context) ([]byte, error) {
	if w.target != nil {
		if err := w.commit(ctx); err != nil {
			return nil, err
		}
	}
	return json.Marshal(sinkCursor{w.outlet.Identity().ID, w.given})
}

func (w *writer) Close() error {
	if w.sending != nil {
		w.interrupt()
		_ = w.wait() // the transaction is being given up
	}
	pgclient.HangUp(w.catalog.Conn.PgConn())
	return nil
}
