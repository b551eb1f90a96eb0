package pgclient

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

// Type says how an SQL type's text is converted to and from JSON. Values travel as text
// both ways, so a type that Weir has never heard of is carried as a string.
type Type struct {
	Kind    Kind
	Element *Type // of an array
}

// Kind is a group of SQL types that are converted alike.
type Kind uint8

const (
	KindText Kind = iota
	KindBool
	KindInteger
	KindNumber
	KindJSON
	KindInstant   // timestamp with time zone
	KindLocalTime // timestamp without
	KindArray
)

func builtInKind(oid uint32) Kind {
	switch oid {
	case pgtype.BoolOID:
		return KindBool
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.OIDOID:
		return KindInteger
	case pgtype.Float4OID, pgtype.Float8OID, pgtype.NumericOID:
		return KindNumber
	case pgtype.JSONOID, pgtype.JSONBOID:
		return KindJSON
	case pgtype.TimestamptzOID:
		return KindInstant
	case pgtype.TimestampOID:
		return KindLocalTime
	}
	return KindText
}

const typeQuery = `
select typbasetype, case when typoutput = 'array_out'::regproc and typdelim = ',' then typelem else 0 end
from pg_type where oid = $1`

// TypeOf sees through domains. A type that has since been dropped is text.
func (c *Catalog) TypeOf(ctx context.Context, oid uint32) (*Type, error) {
	if known, ok := c.types[oid]; ok {
		return known, nil
	}
	t := &Type{Kind: builtInKind(oid)}
	var base, element uint32
	err := c.Conn.QueryRow(ctx, typeQuery, oid).Scan(&base, &element)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		err = nil
	case base != 0:
		t, err = c.TypeOf(ctx, base)
	case element != 0:
		t.Kind = KindArray
		t.Element, err = c.TypeOf(ctx, element)
	}
	if err == nil {
		c.types[oid] = t
	}
	return t, err
}
