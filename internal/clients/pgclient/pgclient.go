// Package pgclient is what the postgres source and sink share: connecting, the catalog,
// the conversions between SQL's text and JSON, and the headers of a change.
package pgclient

import (
	"cmp"
	"context"
	"errors"
	"net/url"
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

// CheckURL reports the mistakes that can be found without pgx, whose parser reads files.
func CheckURL(address flow.Secret, c flow.Checker) {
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

// Configure parses a URL, and has the session use UTF-8 and UTC.
func Configure(address flow.Secret) (*pgx.ConnConfig, error) {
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

// HangUp closes conn without waiting long for the server.
func HangUp(conn *pgconn.PgConn) {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	_ = conn.Close(ctx) // the server undoes what was not committed, however the connection ends
}

// BadData starts the codes for a value that does not fit its type.
const BadData = "22"

// SQLState gives the server's five-character code for err, or "".
func SQLState(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Code
	}
	return ""
}

// HasAnyPrefix reports whether s, such as an SQLSTATE, starts with one of prefixes.
func HasAnyPrefix(s string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(s, prefix) {
			return true
		}
	}
	return false
}

// Quote writes a name, or a schema and a name, as an SQL identifier.
func Quote(name ...string) string { return pgx.Identifier(name).Sanitize() }

// ColumnList quotes names, and sets commas between them.
func ColumnList(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = Quote(name)
	}
	return strings.Join(quoted, ", ")
}

// Placeholders gives n of them, like "$3, $4".
func Placeholders(first, n int) string {
	numbers := make([]string, n)
	for i := range n {
		numbers[i] = "$" + strconv.Itoa(first+i)
	}
	return strings.Join(numbers, ", ")
}

// Literal writes text as an SQL string, for statements that take no parameters.
func Literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
