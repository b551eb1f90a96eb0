package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

const postgresFile = `
sources:
  departures: {file: %q, to: flights}
topics:
  flights: {partitions: 4, key: origin}
sinks:
  out: {from: flights, postgres: {url: %q, table: ours}}
`

const postgresTables = `
drop table if exists ours, theirs;
create table ours (date timestamptz, delay integer, distance integer, origin text, destination text);
create table theirs (like ours);
checkpoint`

// postgres writes a topic to a table, and has psql COPY the same rows from a file in COPY's own format.
func postgres(b *bench) error {
	input, err := b.flightLines(1)
	if err != nil {
		return err
	}
	server, err := startPostgres()
	if err != nil {
		return err
	}
	defer server.stop()
	var peer, sink, ratio []float64
	for range b.rounds {
		copied, written, err := b.postgresRound(server, input)
		if err != nil {
			return err
		}
		peer = append(peer, copied.seconds)
		sink = append(sink, written.seconds)
		ratio = append(ratio, copied.seconds/written.seconds)
	}
	rows, err := server.query("select count(*) from ours")
	if err != nil {
		return err
	}
	table("Flights into a PostgreSQL table", "rows", "COPY", "postgres sink", "share of COPY's rate")
	fmt.Printf("| %s | %.2f s | %.2f s | %.2f |\n", rows, median(peer), median(sink), median(ratio))
	return nil
}

func (b *bench) postgresRound(server postgresServer, input string) (copied, written usage, err error) {
	file, data, err := b.job(fmt.Sprintf(postgresFile, input, server.url()))
	if err != nil {
		return
	}
	run := func(part string) (usage, error) {
		return measure(exec.Command(b.weir, "run", file, "--data", data, "--only", part))
	}
	text, err := b.input("flights.copy", b.writeFlightsForCopy)
	if err != nil {
		return
	}
	if _, err = run("departures"); err != nil {
		return
	}
	if _, err = server.query(postgresTables); err != nil {
		return
	}
	if copied, err = measure(server.psql(`\copy theirs from ` + sqlText(text))); err != nil {
		return
	}
	if _, err = server.query("checkpoint"); err != nil {
		return
	}
	if written, err = run("out"); err != nil {
		return
	}
	const digest = "(select (count(*), sum(hashtextextended(t::text, 0))) from %s t)"
	agree, err := server.query(fmt.Sprintf("select "+digest+" = "+digest, "ours", "theirs"))
	if err == nil && agree != "t" {
		err = errors.New("the sink's rows differ from COPY's")
	}
	return
}

func (b *bench) writeFlightsForCopy(w io.Writer) error {
	rows, err := b.readFlights()
	for _, row := range rows {
		fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	return err
}

type postgresServer struct{ *broker }

func startPostgres() (postgresServer, error) {
	dir, err := os.MkdirTemp("", "weir-bench-postgres") // where the server's user can reach it
	if err != nil {
		return postgresServer{}, err
	}
	started, err := startBroker(dir, func(dir, port string) (*exec.Cmd, error) {
		return exec.Command("../.ci/postgres/server", dir, port, "wal_level=replica"), nil
	})
	if err != nil {
		return postgresServer{}, err
	}
	s := postgresServer{started}
	for range 100 { // it listens before it is ready
		if _, err = s.query("select"); err == nil {
			return s, nil
		}
		time.Sleep(100 * time.Millisecond)
	}
	s.stop()
	return s, err
}

// stop has the server end its own children first.
func (s postgresServer) stop() {
	_ = s.cmd.Process.Signal(syscall.SIGQUIT)
	<-s.ended
	s.broker.stop()
}

func (s postgresServer) url() string { return "postgres://postgres@" + s.addr + "/postgres" }

func (s postgresServer) psql(command string) *exec.Cmd {
	return exec.Command("psql", "--no-psqlrc", "--tuples-only", "--no-align", "--command", command, s.url())
}

func (s postgresServer) query(statements string) (string, error) { return output(s.psql(statements)) }
