package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/clients/pgclient"
)

// offsets holds the next offset of each lane.
type offsets []int64

func (o offsets) next(lane int32) int64 {
	if int(lane) < len(o) {
		return o[lane]
	}
	return 0
}

func (o *offsets) pass(p flow.Position) {
	for len(*o) <= int(p.Lane) {
		*o = append(*o, 0)
	}
	(*o)[p.Lane] = max((*o)[p.Lane], p.Offset+1)
}

// cover moves o as far as other in each lane.
func (o *offsets) cover(other offsets) {
	for lane, next := range other {
		if next > o.next(int32(lane)) {
			o.pass(flow.Position{Lane: int32(lane), Offset: next - 1})
		}
	}
}

func comparePositions(a, b flow.Position) int {
	return cmp.Or(cmp.Compare(a.Lane, b.Lane), cmp.Compare(a.Offset, b.Offset))
}

// positionStore is a sink's position in the database, in two tables beside its own.
//
// Every transaction first locks the sink's row of weir_positions and reads it,
// writes only events beyond it, and moves it before committing. So no event is
// written twice, even by a former owner of the sink that wakes from a freeze.
//
// The database commits before Weir stores its own position, and with that the
// events that were refused. weir_refusals bridges a crash between the two.
type positionStore struct {
	conn                *pgx.Conn
	sink                flow.Identity
	positions, refusals string  // quoted names
	stored              offsets // as the open transaction found them
}

func newPositionStore(conn *pgx.Conn, schema string, sink flow.Identity) positionStore {
	return positionStore{
		conn: conn, sink: sink, positions: pgclient.Quote(schema, "weir_positions"),
		refusals: pgclient.Quote(schema, "weir_refusals"),
	}
}

// holder is the application_name of a connection that is in one of this sink's transactions.
func (s *positionStore) holder() string { return "weir " + s.sink.ID }

const positionTables = `
select pg_advisory_xact_lock(hashtext('weir_positions'));
create table if not exists %s (id text primary key, sink text not null, next_offsets bigint[] not null);
create table if not exists %s (id text, lane integer, "offset" bigint, reason bytea not null,
  primary key (id, lane, "offset"))`

// A former owner that is frozen or cut off would keep its lock for as long as its connection lasts.
const evictQuery = `
select pg_terminate_backend(pid) from pg_stat_activity where application_name = $1 and usename = session_user`

// open makes the tables and the sink's row if they are missing, and evicts any former owner of the sink.
// known is the position that Weir has stored. A sink that is new to the database starts there.
func (s *positionStore) open(ctx context.Context, known offsets) (isNew bool, err error) {
	var exist bool
	const existQuery = "select to_regclass($1) is not null and to_regclass($2) is not null"
	err = s.conn.QueryRow(ctx, existQuery, s.positions, s.refusals).Scan(&exist)
	if err == nil && !exist {
		_, err = s.conn.Exec(ctx, fmt.Sprintf(positionTables, s.positions, s.refusals))
	}
	if err != nil {
		return false, fmt.Errorf("making the tables for the sink's position: %w", err)
	}
	var steps pgx.Batch
	steps.Queue(evictQuery, s.holder())
	name := strings.TrimPrefix(s.sink.Namespace+"/"+s.sink.Name, "/")
	insert := steps.Queue("insert into "+s.positions+" values ($1, $2, $3) on conflict do nothing",
		s.sink.ID, name, append([]int64{}, known...))
	insert.Exec(func(done pgconn.CommandTag) error {
		isNew = done.RowsAffected() > 0
		return nil
	})
	if err := s.conn.SendBatch(ctx, &steps).Close(); err != nil {
		return false, err
	}
	if err := s.begin(ctx); err != nil {
		return false, err
	}
	if err := s.forget(ctx, known); err != nil {
		return false, err
	}
	return isNew, s.commit(ctx, nil)
}

// Constraints are checked at once, so that a row at fault can be found.
const beginScript = `
begin isolation level read committed;
set constraints all immediate;
set local application_name = %s;
select set_config('synchronous_commit', 'on', true) where current_setting('synchronous_commit') = 'off'`

func (s *positionStore) begin(ctx context.Context) error {
	if _, err := s.conn.Exec(ctx, fmt.Sprintf(beginScript, pgclient.Literal(s.holder()))); err != nil {
		return err
	}
	query := "select next_offsets from " + s.positions + " where id = $1 for update"
	err := s.conn.QueryRow(ctx, query, s.sink.ID).Scan((*[]int64)(&s.stored))
	if errors.Is(err, pgx.ErrNoRows) {
		return fmt.Errorf("the sink's row was removed from %s", s.positions)
	}
	return err
}

func (s *positionStore) has(p flow.Position) bool { return p.Offset < s.stored.next(p.Lane) }

func (s *positionStore) commit(ctx context.Context, reached offsets) error {
	s.stored.cover(reached)
	var steps pgx.Batch
	steps.Queue("update "+s.positions+" set next_offsets = $2 where id = $1", s.sink.ID, []int64(s.stored))
	steps.Queue("commit")
	return s.conn.SendBatch(ctx, &steps).Close()
}

func split(events []refusal) (lanes []int32, offsets []int64) {
	for _, e := range events {
		lanes = append(lanes, e.position.Lane)
		offsets = append(offsets, e.position.Offset)
	}
	return lanes, offsets
}

// note stores refusals in the open transaction.
func (s *positionStore) note(ctx context.Context, refused []refusal) error {
	if len(refused) == 0 {
		return nil
	}
	reasons := make([][]byte, len(refused)) // as bytes, since they may quote what no text column takes
	for i, r := range refused {
		reasons[i] = fmt.Appendf(nil, "%.1024s", r.cause)
	}
	lanes, offsets := split(refused)
	query := "insert into " + s.refusals +
		" select $1, * from unnest($2::integer[], $3::bigint[], $4::bytea[]) on conflict do nothing"
	_, err := s.conn.Exec(ctx, query, s.sink.ID, lanes, offsets, reasons)
	return err
}

// forget drops the refusals before a position that Weir has stored.
func (s *positionStore) forget(ctx context.Context, before offsets) error {
	query := "delete from " + s.refusals + ` where id = $1 and "offset" < ($2::bigint[])[lane + 1]`
	_, err := s.conn.Exec(ctx, query, s.sink.ID, []int64(before))
	return err
}

// recall gives those of the events that were refused, with the cause.
func (s *positionStore) recall(ctx context.Context, events []refusal) (refused []refusal, err error) {
	if len(events) == 0 {
		return nil, nil
	}
	lanes, offsets := split(events)
	query := `select n, reason from unnest($2::integer[], $3::bigint[]) with ordinality given (lane, "offset", n)` +
		` join ` + s.refusals + ` using (lane, "offset") where id = $1`
	rows, _ := s.conn.Query(ctx, query, s.sink.ID, lanes, offsets)
	var n int
	var reason []byte
	_, err = pgx.ForEachRow(rows, []any{&n, &reason}, func() error {
		refused = append(refused, refusal{events[n-1].position, events[n-1].event, errors.New(string(reason))})
		return nil
	})
	return refused, err
}
