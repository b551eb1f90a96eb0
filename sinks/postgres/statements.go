package postgres

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/weir/weir/internal/clients/pgclient"
)

const (
	// minCopy rows of one shape are worth the round trip that COPY takes.
	minCopy = 64
	// maxValues rows go into any other statement.
	maxValues = 200
)

// execute writes rows in their order. Their text travels as COPY data or as parameters, never in the SQL.
func (b *batch) execute(ctx context.Context, conn *pgconn.PgConn, rows []row) error {
	var queued *pgconn.Batch
	flush := func() (err error) {
		if queued != nil {
			err, queued = conn.ExecBatch(ctx, queued).Close(), nil
		}
		return err
	}
	for len(rows) > 0 {
		n := 1
		for n < len(rows) && rows[n].shape == rows[0].shape {
			n++
		}
		run := rows[:n]
		rows = rows[n:]
		if n >= minCopy && b.target.key == nil && !b.target.table.RowSecurity {
			if err := flush(); err != nil {
				return err
			}
			if err := b.copyIn(ctx, conn, run); err != nil {
				return err
			}
			continue
		}
		if queued == nil {
			queued = &pgconn.Batch{}
		}
		for len(run) > 0 {
			n = b.fitInStatement(run)
			queued.ExecParams(b.statement(run[0].shape, n), b.arguments(run[:n]), nil, nil, nil)
			run = run[n:]
		}
	}
	return flush()
}

func (b *batch) names(places []int) []string {
	names := make([]string, len(places))
	for n, i := range places {
		names[n] = b.target.columns[i].Name
	}
	return names
}

func (b *batch) copyIn(ctx context.Context, conn *pgconn.PgConn, rows []row) error {
	data := b.copy[:0]
	plain := !slices.ContainsFunc([]byte(copySyntax), func(c byte) bool { return bytes.IndexByte(b.text, c) >= 0 })
	for i := range rows {
		for _, c := range b.cellsOf(&rows[i]) {
			switch text := b.textOf(c); {
			case text == nil:
				data = append(data, `\N`...)
			case plain:
				data = append(data, text...)
			default:
				data = appendEscaped(data, text)
			}
			data = append(data, '\t')
		}
		data[len(data)-1] = '\n'
	}
	b.copy = data
	columns := pgclient.ColumnList(b.names(rows[0].shape.places))
	statement := fmt.Sprintf("copy %s (%s) from stdin", b.target.table.Quoted(), columns)
	_, err := conn.CopyFrom(ctx, bytes.NewReader(data), statement)
	return err
}

// copySyntax is the bytes that mean something to COPY. After a backslash, each stands for itself.
const copySyntax = "\\\t\n\r"

func appendEscaped(dst, text []byte) []byte {
	for {
		i := bytes.IndexAny(text, copySyntax)
		if i < 0 {
			return append(dst, text...)
		}
		dst = append(append(dst, text[:i]...), '\\', text[i])
		text = text[i+1:]
	}
}

// fitInStatement says how many of the rows one statement can take. An upsert may not touch a row twice.
func (b *batch) fitInStatement(rows []row) int {
	places := rows[0].shape.places
	rows = rows[:min(len(rows), maxValues, math.MaxUint16/len(places))]
	if b.target.key == nil || rows[0].shape.delete {
		return len(rows)
	}
	seen := make(map[string]bool, len(rows))
	var key []byte
	for n := range rows {
		key = key[:0]
		for _, i := range b.target.key {
			key = append(append(key, b.textOf(b.cellsOf(&rows[n])[slices.Index(places, i)])...), 0)
		}
		if seen[string(key)] {
			return n
		}
		seen[string(key)] = true
	}
	return len(rows)
}

func (b *batch) arguments(rows []row) (arguments [][]byte) {
	for i := range rows {
		for _, c := range b.cellsOf(&rows[i]) {
			arguments = append(arguments, b.textOf(c))
		}
	}
	return arguments
}

func (b *batch) statement(s *shape, rows int) string {
	tuples := make([]string, rows)
	for n := range tuples {
		tuples[n] = "(" + pgclient.Placeholders(n*len(s.places)+1, len(s.places)) + ")"
	}
	columns, values := pgclient.ColumnList(b.names(s.places)), strings.Join(tuples, ", ")
	if s.delete {
		return fmt.Sprintf("delete from %s where (%s) in (%s)", b.target.table.Quoted(), columns, values)
	}
	// Like COPY, this takes a value that is given for an identity column.
	insert := fmt.Sprintf("insert into %s (%s) overriding system value values %s", b.target.table.Quoted(), columns, values)
	if b.target.key == nil {
		return insert
	}
	var updates []string
	for _, i := range s.places {
		name := pgclient.Quote(b.target.columns[i].Name)
		if !slices.Contains(b.target.key, i) && !b.target.columns[i].AlwaysIdentity {
			updates = append(updates, name+" = excluded."+name)
		}
	}
	action := "nothing"
	if updates != nil {
		action = "update set " + strings.Join(updates, ", ")
	}
	return fmt.Sprintf("%s on conflict (%s) do %s", insert, pgclient.ColumnList(b.names(b.target.key)), action)
}

// rowFault gives err if it blames a row's values, and not the table, the role or the server.
func rowFault(err error) *pgconn.PgError {
	const (
		repeatedKey, brokenConstraint = "21", "23"
		badLiteral                    = "42601" // as of a tsvector
		tooLarge, inProcedure         = "54", "P0"
		// These come with any code, or with that of a missing right.
		raisedByTrigger, againstPolicy = "exec_stmt_raise", "ExecWithCheckOptions"
		// Extensions such as hstore give this for text that they cannot read, and say where it was.
		noCode = "XX000"
	)
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return nil
	}
	byCode := pgclient.HasAnyPrefix(refusal.Code,
		repeatedKey, pgclient.BadData, brokenConstraint, badLiteral, tooLarge, inProcedure)
	byRoutine := refusal.Routine == raisedByTrigger || refusal.Routine == againstPolicy
	byExtension := refusal.Code == noCode && refusal.Where != ""
	if byCode || byRoutine || byExtension {
		return refusal
	}
	return nil
}

func explain(fault *pgconn.PgError) error {
	if fault.Detail == "" {
		return errors.New(fault.Message)
	}
	return errors.New(fault.Message + ": " + fault.Detail)
}
