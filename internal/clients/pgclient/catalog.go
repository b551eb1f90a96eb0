package pgclient

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

// Table is a table as the catalog has it.
type Table struct {
	OID          uint32
	Schema, Name string
	Partitioned  bool
	RowSecurity  bool // policies apply to this role
	Columns      []Column
}

// Column is a column as the catalog has it.
type Column struct {
	Name           string
	Type           *Type
	Number         int16
	TypeOID        uint32
	HasDefault     bool
	NotNull        bool
	Generated      bool // from other columns
	AlwaysIdentity bool // which no UPDATE may set
	InPrimary      int  // where it stands in the primary key, from 1, or else 0
}

func (t *Table) String() string { return t.Schema + "." + t.Name }

// Quoted gives the table's name for a statement.
func (t *Table) Quoted() string { return Quote(t.Schema, t.Name) }

// IsGenerated reports whether the named column is computed from others.
func (t *Table) IsGenerated(name string) bool {
	return slices.ContainsFunc(t.Columns, func(c Column) bool { return c.Generated && c.Name == name })
}

// PrimaryKey names the primary key's columns in their order, or gives nil.
func (t *Table) PrimaryKey() (names []string) {
	for n := 1; n <= len(t.Columns); n++ {
		for _, c := range t.Columns {
			if c.InPrimary == n {
				names = append(names, c.Name)
			}
		}
	}
	return names
}

// Catalog reads the definitions of tables and types.
type Catalog struct {
	Conn  *pgx.Conn
	types map[uint32]*Type
}

// Connect opens a connection. Close it with [HangUp].
func Connect(ctx context.Context, config *pgx.ConnConfig) (*Catalog, error) {
	conn, err := pgx.ConnectConfig(ctx, config)
	return &Catalog{conn, map[uint32]*Type{}}, err
}

const tableQuery = `
select c.oid, n.nspname, c.relname, c.relkind = 'p', row_security_active(c.oid)
from pg_class c join pg_namespace n on n.oid = c.relnamespace
where c.oid in (to_regclass($1), to_regclass($2)) and c.relkind in ('r', 'p')
order by c.oid = to_regclass($1) desc limit 1`

// An index's INCLUDE columns come after its key, and are not part of it.
const columnQuery = `
select a.attname, a.attnum, a.atttypid, a.atthasdef or a.attidentity <> '' or t.typdefault is not null,
  a.attnotnull or t.typnotnull, a.attgenerated <> '', a.attidentity = 'a',
  coalesce(array_position(p.indkey[:p.indnkeyatts - 1], a.attnum), 0)
from pg_attribute a join pg_type t on t.oid = a.atttypid
left join pg_index p on p.indrelid = a.attrelid and p.indisprimary
where a.attrelid = $1 and a.attnum > 0 and not a.attisdropped
order by a.attnum`

// FindTable finds a table by its name as it is spelled, or else as SQL would read it.
func (c *Catalog) FindTable(ctx context.Context, name string) (*Table, error) {
	spelled, inSQL := Quote(strings.SplitN(name, ".", 2)...), name
	if strings.Contains(name, `"`) {
		spelled = name
	} else if strings.ContainsAny(name, " \t") {
		inSQL = spelled
	}
	t := &Table{}
	err := c.Conn.QueryRow(ctx, tableQuery, spelled, inSQL).Scan(&t.OID, &t.Schema, &t.Name, &t.Partitioned, &t.RowSecurity)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, fmt.Errorf("the database %q has no table %s", c.Conn.Config().Database, name)
	} else if err != nil {
		return nil, fmt.Errorf("finding the table %s: %w", name, err)
	}
	rows, _ := c.Conn.Query(ctx, columnQuery, t.OID)
	t.Columns, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (next Column, err error) {
		err = row.Scan(&next.Name, &next.Number, &next.TypeOID, &next.HasDefault,
			&next.NotNull, &next.Generated, &next.AlwaysIdentity, &next.InPrimary)
		return next, err
	})
	for i := 0; i < len(t.Columns) && err == nil; i++ {
		t.Columns[i].Type, err = c.TypeOf(ctx, t.Columns[i].TypeOID)
	}
	return t, err
}
