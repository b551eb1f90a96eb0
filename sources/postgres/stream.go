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
	*capture
	replication *pgconn.PgConn
	end         pglogrepl.LSN
	durable     pglogrepl.LSN // what the server may forget
	relation    *relation
	described   bool         // the last message described the table, so one of its partitions may be next
	open        *transaction // nil between two
	warnedToast bool
}

type transaction struct {
	*pglogrepl.BeginMessage
	changes int64
	columns []string // those that the table has now; nil until other sessions are known to see the transaction
}

// follow takes the transactions that commit before end, or until the topic has to be compared with the table.
func (c *capture) follow(ctx context.Context, end pglogrepl.LSN) error {
	due := time.Now().Add(inspectEvery)
	err := c.stream(ctx, end, func(s *stream) (more bool, err error) {
		if began := time.Now(); began.After(due) || c.at.LSN >= end {
			if err := c.inspect(ctx); err != nil {
				return false, err
			}
			due = time.Now().Add(min(max(inspectEvery, inspectShare*time.Since(began)), maxInspectPause))
		}
		return c.at.Drift == inStep, s.confirm()
	})
	if err != nil {
		return err
	}
	return c.commit()
}

// catchUp takes the transactions that commit before a snapshot. It commits only
// if there are events, so that a snapshot that keeps failing is seen to be in trouble.
func (c *capture) catchUp(ctx context.Context, end pglogrepl.LSN) error {
	return c.stream(ctx, end, func(s *stream) (more bool, err error) { return true, s.report() })
}

// stream calls between about once a second. It ends early, with drift, at a part of the log that the server cannot send.
func (c *capture) stream(ctx context.Context, end pglogrepl.LSN, between func(*stream) (more bool, err error)) error {
	conn, err := c.replicate(ctx)
	if err != nil {
		return err
	}
	defer pgclient.HangUp(conn)
	if err := c.startStream(ctx, conn); err != nil {
		return err
	}
	s := &stream{capture: c, replication: conn, end: end}
	for more := true; more && c.at.LSN < end; {
		err := s.receive(ctx)
		if pgclient.SQLState(err) == undefinedObject { // servers before 18 fail each change from before the publication was made
			c.drifted(stale, "its publication did not exist for a while")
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
	if err := s.commitDurably(); err != nil {
		return err
	}
	s.durable = s.at.LSN
	return s.report()
}

// report confirms nothing before the first confirm, since the server passes over a position of 0.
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
	for s.at.LSN < s.end {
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
		if s.queued >= commitBytes || s.queued > 0 && caughtUp {
			if err := s.commit(); err != nil {
				return err
			}
		}
	}
	return nil
}

// take reports whether the server asks for a reply.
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

// reach notes that nothing commits before at that has not been taken.
func (s *stream) reach(at pglogrepl.LSN) { s.at.LSN = max(s.at.LSN, min(at, s.end)) }

func (s *stream) apply(ctx context.Context, message pglogrepl.Message) (err error) {
	afterTable := s.described
	s.described = false
	switch m := message.(type) {
	case *pglogrepl.BeginMessage:
		s.open = &transaction{BeginMessage: m}
		if m.FinalLSN >= s.end {
			s.reach(s.end)
		}
	case *pglogrepl.CommitMessage:
		s.open = nil
		s.at.LSN = m.TransactionEndLSN
		s.at.Taken = 0
	case *pglogrepl.RelationMessage:
		if m.RelationID == s.table.OID {
			s.described = true
			return s.describe(ctx, m)
		}
		if afterTable && s.table.Partitioned {
			s.at.Layout.notePartition(m.RelationID)
			s.checkIdentity(m)
		}
	case *pglogrepl.InsertMessage:
		if s.isNews(m.RelationID) {
			return s.insert(ctx, m)
		}
	case *pglogrepl.UpdateMessage:
		if s.isNews(m.RelationID) {
			return s.update(ctx, m)
		}
	case *pglogrepl.DeleteMessage:
		if s.isNews(m.RelationID) {
			return s.emit(ctx, pgclient.OpDelete, cellsOf(m.OldTuple))
		}
	case *pglogrepl.TruncateMessage:
		for _, table := range m.RelationIDs {
			if s.isNews(table) {
				return s.truncate(ctx)
			}
		}
	}
	return nil
}

// isNews counts a change, and reports whether the topic has yet to get it.
func (s *stream) isNews(table uint32) bool {
	if table != s.table.OID {
		return false
	}
	s.open.changes++
	if s.open.changes <= s.at.Taken {
		return false
	}
	s.at.Taken = s.open.changes
	return true
}

func (s *stream) describe(ctx context.Context, m *pglogrepl.RelationMessage) (err error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	columns := make([]pgclient.Column, len(m.Columns))
	for i, each := range m.Columns {
		columns[i].Name = each.Name
		if columns[i].Type, err = s.catalog.TypeOf(ctx, each.DataType); err != nil {
			return err
		}
	}
	if s.relation, err = s.newRelation(columns); err != nil {
		return fmt.Errorf("%w: %s", err, startOver)
	}
	if !s.table.Partitioned {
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
	if !holdsAll(identity, s.at.Key) {
		s.drifted(stale, fmt.Sprintf("the replica identity of %s did not hold the key", m.RelationName))
	}
}
