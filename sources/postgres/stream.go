package postgres

import (
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/clients/pgclient"
)

const (
	never = pglogrepl.LSN(math.MaxUint64)
	// confirmEvery is how often the server is told what it may forget.
	confirmEvery = time.Second
	// The catalog is inspected every inspectEvery, which also finds a server that
	// has gone silent. If that takes long, the pause is inspectShare times as long.
	inspectEvery    = 2 * time.Second
	inspectShare    = 20
	maxInspectPause = 30 * time.Second
)

// stream reads the slot. The server sends whole transactions in commit order,
// and the same again after a restart, so a count finds the place inside one.
type stream struct {
	follower    *follower
	replication *pgconn.PgConn
	end         pglogrepl.LSN
	durable     pglogrepl.LSN // what the server may forget
	relation    *relation
	described   bool         // the last message described the table, so one of its partitions may be next
	open        *transaction // nil between two
	warnedToast bool
}

type transaction struct {
	begin   *pglogrepl.BeginMessage
	changes int64
	columns []string // those that the table has now; nil until other sessions are known to see the transaction
}

// follow takes the transactions that commit before end, or until the topic has to be compared with the table.
func (f *follower) follow(ctx context.Context, end pglogrepl.LSN) error {
	due := time.Now().Add(inspectEvery)
	err := f.stream(ctx, end, func(s *stream) (more bool, err error) {
		if began := time.Now(); began.After(due) || f.cursor.LSN >= end {
			if err := f.inspect(ctx); err != nil {
				return false, err
			}
			due = time.Now().Add(min(max(inspectEvery, inspectShare*time.Since(began)), maxInspectPause))
		}
		return f.cursor.Drift == inStep, s.confirm()
	})
	if err != nil {
		return err
	}
	return f.commit()
}

// catchUp takes the transactions that commit before a snapshot. It commits only
// if there are events, so that a snapshot that keeps failing is seen to be in trouble.
func (f *follower) catchUp(ctx context.Context, end pglogrepl.LSN) error {
	return f.stream(ctx, end, func(s *stream) (more bool, err error) { return true, s.report() })
}

// stream calls between about once a second. It ends early, with drift, at a part of the log that the server cannot send.
func (f *follower) stream(ctx context.Context, end pglogrepl.LSN, between func(*stream) (more bool, err error)) error {
	conn, err := f.replicate(ctx)
	if err != nil {
		return err
	}
	defer pgclient.HangUp(conn)
	if err := f.startStream(ctx, conn); err != nil {
		return err
	}
	s := &stream{follower: f, replication: conn, end: end}
	for more := true; more && f.cursor.LSN < end; {
		err := s.receive(ctx)
		if pgclient.SQLState(err) == undefinedObject { // servers before 18 fail each change from before the publication was made
			f.noteDrift(stale, "its publication did not exist for a while")
			return nil
		}
		if err != nil {
			return err
		}
		if more, err = between(s); err != nil {
			return err
		}
	}
	return nil
}

// confirm lets the server drop its log up to the cursor, once that is durable.
func (s *stream) confirm() error {
	if err := s.follower.commitDurably(); err != nil {
		return err
	}
	s.durable = s.follower.cursor.LSN
	return s.report()
}

// report tells the server how far its log may be dropped. Before the first confirm that is 0, which it ignores.
func (s *stream) report() error {
	return pglogrepl.SendStandbyStatusUpdate(context.Background(), s.replication,
		pglogrepl.StandbyStatusUpdate{WALWritePosition: s.durable, ReplyRequested: s.end != never})
}

// keepAlive keeps the server from hanging up while the stream is not read.
func (s *stream) keepAlive() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var reporting sync.WaitGroup
	reporting.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(confirmEvery):
				_ = s.report() // the next read fails too
			}
		}
	})
	return func() {
		cancel()
		reporting.Wait()
	}
}

// receive returns when it is time to confirm.
func (s *stream) receive(ctx context.Context) error {
	round, cancel := context.WithTimeout(ctx, confirmEvery)
	defer cancel()
	for s.follower.cursor.LSN < s.end {
		message, err := s.replication.ReceiveMessage(round)
		if err != nil {
			if ctx.Err() == nil && round.Err() != nil && pgconn.Timeout(err) {
				return nil
			}
			return err
		}
		switch m := message.(type) {
		case *pgproto3.CopyData:
			if asked, err := s.take(ctx, m.Data); asked || err != nil {
				return err
			}
		case *pgproto3.ErrorResponse:
			return pgconn.ErrorResponseToPgError(m)
		case *pgproto3.CopyDone, *pgproto3.CommandComplete:
			return fmt.Errorf("the database is %w: it is shutting down", flow.ErrUnavailable)
		}
		caughtUp := s.open == nil && s.replication.Frontend().ReadBufferLen() == 0
		if s.follower.queued >= commitBytes || s.follower.queued > 0 && caughtUp {
			if err := s.follower.commit(); err != nil {
				return err
			}
		}
	}
	return nil
}

// take handles one message of the replication protocol, and reports whether the server asks for a reply.
func (s *stream) take(ctx context.Context, data []byte) (asked bool, err error) {
	switch data[0] {
	case pglogrepl.PrimaryKeepaliveMessageByteID:
		// Following the log's end keeps a quiet table's slot from holding the log of busy ones.
		alive, err := pglogrepl.ParsePrimaryKeepaliveMessage(data[1:])
		if s.open == nil {
			s.reach(alive.ServerWALEnd)
		}
		return alive.ReplyRequested, err
	case pglogrepl.XLogDataByteID:
		logged, err := pglogrepl.ParseXLogData(data[1:])
		if err != nil {
			return false, err
		}
		message, err := pglogrepl.Parse(logged.WALData)
		if err != nil {
			return false, err
		}
		return false, s.apply(ctx, message)
	}
	return false, nil
}

// reach moves the cursor up to at, as every transaction that commits before it has been taken.
func (s *stream) reach(at pglogrepl.LSN) {
	s.follower.cursor.LSN = max(s.follower.cursor.LSN, min(at, s.end))
}

func (s *stream) apply(ctx context.Context, message pglogrepl.Message) (err error) {
	afterTable := s.described
	s.described = false
	switch m := message.(type) {
	case *pglogrepl.BeginMessage:
		s.open = &transaction{begin: m}
		if m.FinalLSN >= s.end {
			s.reach(s.end)
		}
	case *pglogrepl.CommitMessage:
		s.open = nil
		s.follower.cursor.LSN = m.TransactionEndLSN
		s.follower.cursor.Taken = 0
	case *pglogrepl.RelationMessage:
		if m.RelationID == s.follower.table.OID {
			s.described = true
			return s.describe(ctx, m)
		}
		if afterTable && s.follower.table.Partitioned {
			s.follower.cursor.Layout.notePartition(m.RelationID)
			s.checkIdentity(m)
		}
	case *pglogrepl.InsertMessage:
		if s.countChange(m.RelationID) {
			return s.insert(ctx, m)
		}
	case *pglogrepl.UpdateMessage:
		if s.countChange(m.RelationID) {
			return s.update(ctx, m)
		}
	case *pglogrepl.DeleteMessage:
		if s.countChange(m.RelationID) {
			return s.emit(ctx, pgclient.OpDelete, cellsOf(m.OldTuple))
		}
	case *pglogrepl.TruncateMessage:
		for _, table := range m.RelationIDs {
			if s.countChange(table) {
				return s.truncate(ctx)
			}
		}
	}
	return nil
}

// countChange counts a change, and reports whether the topic has yet to get it.
func (s *stream) countChange(table uint32) bool {
	if table != s.follower.table.OID {
		return false
	}
	s.open.changes++
	if s.open.changes <= s.follower.cursor.Taken {
		return false
	}
	s.follower.cursor.Taken = s.open.changes
	return true
}

func (s *stream) describe(ctx context.Context, m *pglogrepl.RelationMessage) (err error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	columns := make([]pgclient.Column, len(m.Columns))
	for i, each := range m.Columns {
		columns[i].Name = each.Name
		if columns[i].Type, err = s.follower.catalog.TypeOf(ctx, each.DataType); err != nil {
			return err
		}
	}
	if s.relation, err = s.follower.newRelation(columns); err != nil {
		return fmt.Errorf("%w: %s", err, startOver)
	}
	if !s.follower.table.Partitioned {
		s.checkIdentity(m)
	}
	return nil
}

// checkIdentity finds changes that were logged while the replica identity lacked some of the key.
func (s *stream) checkIdentity(m *pglogrepl.RelationMessage) {
	var identity []string
	for _, each := range m.Columns {
		if inIdentity := each.Flags&1 != 0; inIdentity {
			identity = append(identity, each.Name)
		}
	}
	if !holdsAll(identity, s.follower.cursor.Key) {
		s.follower.noteDrift(stale, fmt.Sprintf("the replica identity of %s did not hold the key", m.RelationName))
	}
}
