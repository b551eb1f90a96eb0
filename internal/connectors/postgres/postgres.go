// Package postgres is the source that follows a PostgreSQL table by logical
// replication, and the sink that writes to one.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/weir/weir/engine/flow"
)

const (
	connectTimeout = 10 * time.Second
	closeTimeout   = time.Second
)

// checkURL finds what can be found without pgx, whose parser reads files.
func checkURL(address flow.Secret, c flow.Checker) {
	switch scheme, _, _ := strings.Cut(string(address), "://"); {
	case address == "":
	case scheme == "postgres" || scheme == "postgresql":
		if _, err := url.Parse(string(address)); err != nil {
			c.Errorf("url", `"url" cannot be read: in a password, write @ : / ? # and %% as %%40 %%3A %%2F %%3F %%23 and %%25`)
		}
	case !strings.Contains(scheme, "="): // nor is it like host=… user=…
		c.Errorf("url", `"url" must look like postgres://user:password@host:5432/database`)
	}
}

func configure(address flow.Secret) (*pgx.ConnConfig, error) {
	config, err := pgx.ParseConfig(string(address))
	if err != nil {
		return nil, err
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	params := config.RuntimeParams
	params["application_name"] = cmp.Or(params["application_name"], "weir")
	params["client_encoding"], params["timezone"] = "UTF8", "UTC"
	return config, nil
}

func hangUp(conn *pgconn.PgConn) {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	_ = conn.Close(ctx) // the server undoes what was not committed, however the connection ends
}

// badData starts the codes for a value that does not fit its type.
const badData = "22"

// sqlState gives the server's five-character code for err, or "".
func sqlState(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Code
	}
	return ""
}

func hasAnyPrefix(s string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(s, prefix) {
			return true
		}
	}
	return false
}

func quote(name ...string) string { return pgx.Identifier(name).Sanitize() }

// table is a table as the catalog has it.
type table struct {
	oid          uint32
	schema, name string
	partitioned  bool
	rowSecurity  bool // policies apply to this role
	columns      []column
}

type column struct {
	name string
	*sqlType
	number         int16
	typeOID        uint32
	hasDefault     bool
	notNull        bool
	generated      bool // from other columns
	alwaysIdentity bool // which no UPDATE may set
	inPrimary      int  // where it stands in the primary key, from 1, or else 0
}

func (t *table) String() string { return t.schema + "." + t.name }
func (t *table) quoted() string { return quote(t.schema, t.name) }

func (t *table) isGenerated(name string) bool {
	return slices.ContainsFunc(t.columns, func(c column) bool { return c.generated && c.name == name })
}

// catalog reads the definitions of tables and types.
type catalog struct {
	conn  *pgx.Conn
	types map[uint32]*sqlType
}

func connect(ctx context.Context, config *pgx.ConnConfig) (*catalog, error) {
	conn, err := pgx.ConnectConfig(ctx, config)
	return &catalog{conn, map[uint32]*sqlType{}}, err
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

// table finds a table by its name as it is spelled, or else as SQL would read it.
func (c *catalog) table(ctx context.Context, name string) (*table, error) {
	spelled, inSQL := quote(strings.SplitN(name, ".", 2)...), name
	if strings.Contains(name, `"`) {
		spelled = name
	} else if strings.ContainsAny(name, " \t") {
		inSQL = spelled
	}
	t := &table{}
	err := c.conn.QueryRow(ctx, tableQuery, spelled, inSQL).Scan(&t.oid, &t.schema, &t.name, &t.partitioned, &t.rowSecurity)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, fmt.Errorf("the database %q has no table %s", c.conn.Config().Database, name)
	} else if err != nil {
		return nil, fmt.Errorf("finding the table %s: %w", name, err)
	}
	rows, _ := c.conn.Query(ctx, columnQuery, t.oid)
	t.columns, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (next column, err error) {
		err = row.Scan(&next.name, &next.number, &next.typeOID, &next.hasDefault,
			&next.notNull, &next.generated, &next.alwaysIdentity, &next.inPrimary)
		return next, err
	})
	for i := 0; i < len(t.columns) && err == nil; i++ {
		t.columns[i].sqlType, err = c.typeOf(ctx, t.columns[i].typeOID)
	}
	return t, err
}

func (t *table) primaryKey() (names []string) {
	for n := 1; n <= len(t.columns); n++ {
		for _, c := range t.columns {
			if c.inPrimary == n {
				names = append(names, c.name)
			}
		}
	}
	return names
}

func columnList(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = quote(name)
	}
	return strings.Join(quoted, ", ")
}

// placeholders gives n of them, like "$3, $4".
func placeholders(first, n int) string {
	numbers := make([]string, n)
	for i := range n {
		numbers[i] = "$" + strconv.Itoa(first+i)
	}
	return strings.Join(numbers, ", ")
}
