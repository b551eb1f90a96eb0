package postgres

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/weir/weir/engine/flow"
)

const (
	never = pglogrepl.LSN(math.MaxUint64)
	// confirmEvery is how often the server is told what it may forget.
	confirmEvery = time.Second
	// watchEvery is how often the table is looked for in its publication, which also finds a server that has gone silent.
	watchEvery = 10 * time.Second
)

// stream reads the slot. The server sends whole transactions in commit order,
// and the same again after a restart, so a count finds the place inside one.
type stream struct {
	*capture
	replication *pgconn.PgConn
	end         pglogrepl.LSN
	relation    *relation
	open        *transaction // nil between two
	warnedToast bool
}

type transaction struct {
	*pglogrepl.BeginMessage
	changes int64
	columns []string // those that the table has now; nil until other sessions are known to see the transaction
}

// stream takes the transactions that commit before end.
func (c *capture) stream(ctx context.Context, end pglogrepl.LSN) error {
	conn, err := c.replicate(ctx)
	if err != nil {
		return err
	}
	defer hangUp(conn)
	if err := c.startStream(ctx, conn); err != nil {
		return err
	}
	s := &stream{capture: c, replication: conn, end: end}
	for watched := time.Now(); c.at.LSN < end; {
		if err := s.receive(ctx); err != nil {
			return err
		}
		if err := s.confirm(); err != nil {
			return err
		}
		if time.Since(watched) > watchEvery {
			if err := s.watch(ctx); err != nil {
				return err
			}
			watched = time.Now()
		}
	}
	return nil
}

func (s *stream) watch(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	return s.readPublication(ctx)
}

// confirm lets the server drop its log up to the cursor, once that is durable.
func (s *stream) confirm() error {
	if err := s.commitDurably(); err != nil {
		return err
	}
	return pglogrepl.SendStandbyStatusUpdate(context.Background(), s.replication,
		pglogrepl.StandbyStatusUpdate{WALWritePosition: s.at.LSN, ReplyRequested: s.end != never})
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
	switch m := message.(type) {
	case *pglogrepl.BeginMessage:
		s.open = &transaction{BeginMessage: m}
		if m.FinalLSN >= s.end {
			s.reach(s.end)
		}
	case *pglogrepl.CommitMessage:
		s.open, s.at.LSN, s.at.Taken = nil, m.TransactionEndLSN, 0
	case *pglogrepl.RelationMessage:
		if m.RelationID == s.table.oid {
			return s.describe(ctx, m)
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
			return s.emit(ctx, opDelete, cellsOf(m.OldTuple))
		}
	case *pglogrepl.TruncateMessage:
		for _, table := range m.RelationIDs {
			if s.isNews(table) {
				s.feed.Skip(fmt.Sprintf("a TRUNCATE of %s at %s", s.table, s.open.FinalLSN),
					errors.New("it does not say which rows it removed, so they stay in the topic; DELETE would"))
			}
		}
	}
	return nil
}

// isNews counts a change, and reports whether the topic has yet to get it.
func (s *stream) isNews(table uint32) bool {
	if table != s.table.oid {
		return false
	}
	if s.open.changes++; s.open.changes <= s.at.Taken {
		return false
	}
	s.at.Taken = s.open.changes
	return true
}

func (s *stream) describe(ctx context.Context, m *pglogrepl.RelationMessage) (err error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	columns := make([]column, len(m.Columns))
	for i, each := range m.Columns {
		columns[i].name = each.Name
		if columns[i].sqlType, err = s.typeOf(ctx, each.DataType); err != nil {
			return err
		}
	}
	if s.relation, err = s.newRelation(columns); err != nil {
		return fmt.Errorf("%w: %s", err, startOver)
	}
	for _, i := range s.relation.key {
		if inIdentity := m.Columns[i].Flags&1 != 0; !inIdentity {
			return fmt.Errorf("the replica identity of %s has lost the key's column %q: %s", s.table, columns[i].name, startOver)
		}
	}
	return nil
}
