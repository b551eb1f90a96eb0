// Package postgres_test runs the postgres source and sink against PostgreSQL.
package postgres_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/interop/internal/harness"
)

type server struct {
	build
	folder, port string
	process      *harness.Process
	databases    atomic.Int32
}

// build is one of the two that .ci/postgres/install puts in place.
type build string

const debian, version18 build = "Debian's", "18"

func (b build) command(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(harness.InRepository(".ci/postgres/server"), args...)
	if b == debian {
		harness.Need(t, "pg_ctlcluster")
	} else {
		cmd.Env = append(cmd.Environ(), "POSTGRES_BIN="+harness.Installed(t, "postgres", "bin"))
	}
	return cmd
}

func startServer(t *testing.T, b build) *server {
	t.Helper()
	folder, err := os.MkdirTemp("", "weir-postgres") // the server's user cannot reach t.TempDir
	harness.Must(t, err)
	t.Cleanup(func() { os.RemoveAll(folder) })
	s := &server{build: b, folder: folder, port: harness.FreePort(t)}
	s.start(t)
	return s
}

// start gives the server habits that are not Weir's, to show that they do not matter.
func (s *server) start(t *testing.T) {
	t.Helper()
	process := harness.Launch(t, s.command(t, s.folder, s.port,
		"fsync=off", "max_replication_slots=50", "max_wal_senders=50",
		"datestyle=German", "timezone=Asia/Tokyo", "log_min_messages=fatal"))
	t.Cleanup(func() {
		_ = process.Cmd.Process.Signal(syscall.SIGQUIT) // it may have ended
		process.Wait(t)
	})
	s.process = process
	harness.Eventually(t, func() error {
		process.MustBeRunning(t)
		conn, err := pgx.Connect(t.Context(), s.url("postgres", "postgres"))
		if err != nil {
			return err
		}
		return conn.Close(t.Context())
	})
}

// The two ways to stop a server: in good order, and as in a crash.
const fast, immediate = syscall.SIGINT, syscall.SIGQUIT

func (s *server) stop(t *testing.T, how os.Signal) {
	t.Helper()
	harness.Must(t, s.process.Cmd.Process.Signal(how))
	s.process.Wait(t)
}

func (s *server) url(login, database string) string {
	return fmt.Sprintf("postgres://%s@127.0.0.1:%s/%s", login, s.port, database)
}

// database is one test's own.
type database struct {
	*server
	t         *testing.T
	name, url string
}

func (s *server) newDatabase(t *testing.T, setup string) database {
	t.Helper()
	name := fmt.Sprint("db", s.databases.Add(1))
	database{s, t, "postgres", s.url("postgres", "postgres")}.exec("create database " + name)
	d := database{s, t, name, s.url("postgres", name)}
	d.exec(setup)
	return d
}

// connect is called for each statement, so that a restart of the server breaks nothing.
func (d database) connect() (conn *pgx.Conn, hangUp func()) {
	d.t.Helper()
	conn, err := pgx.Connect(d.t.Context(), d.url+"?datestyle=ISO&timezone=UTC")
	harness.Must(d.t, err)
	return conn, func() { conn.Close(context.Background()) }
}

func (d database) exec(statements ...string) {
	d.t.Helper()
	conn, hangUp := d.connect()
	defer hangUp()
	for _, statement := range statements {
		_, err := conn.Exec(d.t.Context(), statement)
		harness.Must(d.t, err)
	}
}

// rows gives each row of a query as text, like (1,a).
func (d database) rows(query string) []string {
	d.t.Helper()
	conn, hangUp := d.connect()
	defer hangUp()
	rows, _ := conn.Query(d.t.Context(), "select q::text from ("+query+") q")
	texts, err := pgx.CollectRows(rows, pgx.RowTo[string])
	harness.Must(d.t, err)
	return texts
}

func (d database) await(query string, want ...string) {
	d.t.Helper()
	harness.Eventually(d.t, func() error {
		if got := d.rows(query); !slices.Equal(got, want) {
			return fmt.Errorf("%s gives %q, not %q", query, got, want)
		}
		return nil
	})
}

func same(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got  %.300q\nwant %.300q", got, want)
	}
}

// onEachBuild runs tests that leave the server up, each of which makes its own database.
func onEachBuild(t *testing.T, tests map[string]func(*testing.T, *server)) {
	for _, b := range []build{debian, version18} {
		t.Run(string(b), func(t *testing.T) {
			t.Parallel()
			s := startServer(t, b)
			for name, test := range tests {
				t.Run(name, func(t *testing.T) { test(t, s) })
			}
		})
	}
}
