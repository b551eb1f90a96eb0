package postgres_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/weir/weir/interop/internal/harness"
)

const sinkFile = `
listen: {http: "127.0.0.1:0"}
topics: {in: {partitions: %d}}
sinks:
  out: {from: in, postgres: {url: %q, table: %s}}
`

// fill starts a sink. More settings may follow the table's name.
func (d database) fill(table string) *harness.Node {
	return harness.NewNode(d.t, sinkFile, 1, d.url, table).Start()
}

func settled(n *harness.Node, events int) {
	n.Await("out", func(p harness.Part) bool { return p.Total.Written+p.Total.Failed >= events })
}

func TestSink(t *testing.T) {
	t.Parallel()
	onEachBuild(t, map[string]func(*testing.T, *server){
		"text stays text":                          textStaysText,
		"values are fitted to columns":             valuesFitColumns,
		"refused events fail and can be redriven":  refusedEventsFail,
		"policies and triggers fail single events": policiesAndTriggersFailEvents,
		"an extension's type fails single events":  extensionTypesFailEvents,
		"notes of failed events do not pile up":    refusalsAreCleared,
		"upserts and deletes keep their order":     upsertsKeepOrder,
		"a fault of the table fails no event":      tableFaultsAreRetried,
		"a frozen former owner writes nothing":     frozenOwnerWritesNothing,
	})
}

// numbered makes events from a format, with the numbers from first on.
func numbered(format string, first, count int) (bodies []string) {
	for n := range count {
		bodies = append(bodies, fmt.Sprintf(format, first+n))
	}
	return bodies
}

func textStaysText(t *testing.T, s *server) {
	d := s.newDatabase(t, `create table t (id int, "a""; drop" text)`)
	const body = `{"id":%d,"a\"; drop":"'); drop table t; --\t\\N\r\n\\.\n$1 \\"}`
	n := d.fill("t")
	n.Publish("in", numbered(body, 0, 1)...) // as a parameter
	n.AwaitWritten("out", 1)
	n.Publish("in", numbered(body, 1, 500)...) // by COPY
	n.AwaitWritten("out", 501)
	same(t, d.rows(`select count(distinct id) from t where "a""; drop" = e'\'); drop table t; --\t\\N\r\n\\.\n$1 \\'`), "(501)")
}

func valuesFitColumns(t *testing.T, s *server) {
	d := s.newDatabase(t, `create table t (id int generated always as identity, deviceid text default 'none', n int, at timestamptz, local timestamp, doc jsonb)`)
	n := d.fill("t, columns: [deviceId, n, at, local, doc]")
	n.Publish("in", `{"deviceId":7,"n":1e3,"at":1772600000000,"local":"2026-03-04T12:00:00+02:00","doc":"x","other":1}`,
		`{"n":"5","at":"2026-03-04 05:00","local":1772600000,"doc":{"a":null}}`, `{"deviceId":null}`, `{"deviceId":""}`)
	n.AwaitWritten("out", 4)
	same(t, d.rows("select * from t order by id"), `(1,7,1000,"2026-03-04 04:53:20+00","2026-03-04 10:00:00","""x""")`,
		`(2,none,5,"2026-03-04 05:00:00+00","2026-03-04 04:53:20","{""a"": null}")`, "(3,,,,,)", `(4,"",,,,)`)
}

func refusedEventsFail(t *testing.T, s *server) {
	d := s.newDatabase(t, `create table parents (id int primary key);
		create table t (id int primary key, code varchar(2), parent int references parents deferrable initially deferred)`)
	bad := []struct{ body, reason string }{
		{`not json`, "not JSON"}, {`[1]`, "JSON object"}, {`{"id":1001,"new":1}`, `no column for the field "new"`},
		{`{"id":1.5}`, "invalid input syntax"}, {`{"id":0}`, "duplicate key"}, {`{"id":1002,"code":"abc"}`, "too long"},
		{`{"id":1003,"code":"\u0000"}`, "0x00"}, {`{"id":1004,"parent":1}`, "foreign key"}, {`{}`, "null value"},
	}
	var bodies []string
	for i, each := range bad {
		bodies = append(append(bodies, numbered(`{"id":%d}`, 100*i, 100)...), each.body)
	}
	n := d.fill("t")
	n.Publish("in", bodies...)
	settled(n, len(bodies))
	same(t, d.rows("select count(*) from t"), "(900)")
	failed := n.Events("out.failed")
	if len(failed) != len(bad) {
		t.Fatalf("%d events failed, not %d", len(failed), len(bad))
	}
	for i, each := range bad {
		if reason := failed[i].Headers["weir-reason"]; !strings.Contains(reason, each.reason) {
			t.Errorf("%s failed with %q", each.body, reason)
		}
	}
	d.exec("insert into parents values (1); alter table t add new int")
	harness.Run(t, n.Command("redrive", "out"))
	d.await("select id from t where id > 1000 order by id", "(1001)", "(1004)")
}

func policiesAndTriggersFailEvents(t *testing.T, s *server) {
	d := s.newDatabase(t, `create table t (id int); alter table t enable row level security; create policy most on t using (id <> 7);
		create function refuse() returns trigger language plpgsql as $$ begin raise 'unlucky' using errcode = 'ZZ013'; end $$;
		create trigger refuse before insert on t for each row when (new.id = 13) execute function refuse();
		create role writer login password 'hunter2'; grant insert on t to writer; grant create on schema public to writer`)
	n := harness.NewNode(t, sinkFile, 1, s.url("writer:hunter2", d.name), "t").Start()
	n.Publish("in", numbered(`{"id":%d}`, 0, 100)...)
	settled(n, 100)
	same(t, d.rows("select count(*) from t"), "(98)")
	same(t, harness.Run(t, n.Command("consume", "out.failed")), `{"id":7}`, `{"id":13}`)
}

func extensionTypesFailEvents(t *testing.T, s *server) {
	d := s.newDatabase(t, "create extension hstore; create table t (id int, tags hstore)")
	const bad = `{"id":0,"tags":{"a":1}}`
	n := d.fill("t")
	n.Publish("in", append(numbered(`{"id":%d,"tags":"a=>1"}`, 1, 200), bad)...)
	settled(n, 201)
	same(t, d.rows("select count(*) from t"), "(200)")
	same(t, harness.Run(t, n.Command("consume", "out.failed")), bad)
}

func refusalsAreCleared(t *testing.T, s *server) {
	d := s.newDatabase(t, "create table t (id int)")
	n := d.fill("t")
	n.Publish("in", "not json")
	settled(n, 1)
	same(t, d.rows(`select "offset" from weir_refusals`), "(0)")
	harness.Eventually(t, func() error {
		n.Publish("in", `{"id":1}`)
		if left := d.rows("select from weir_refusals"); len(left) > 0 {
			return errors.New("the note is still there")
		}
		return nil
	})
	same(t, harness.Run(t, n.Command("consume", "out.failed")), "not json")
}

func upsertsKeepOrder(t *testing.T, s *server) {
	d := s.newDatabase(t, `create table a (k text, n int, v int, primary key (k, n));
		create table b (k text, n int, v int, note text default 'new', unique (k, n)); insert into b values ('x', 1, 0, 'kept')`)
	n := harness.NewNode(t, sourceFile+"sinks: {out: {from: rows, postgres: {url: %[1]q, table: b, mode: upsert, key: [k, n]}}}", d.url, "a").Start()
	d.await("select from pg_replication_slots where database = current_database() and confirmed_flush_lsn is not null", "()")
	d.exec(`insert into a select 'x', n, 1 from generate_series(1, 300) n; update a set v = 2; update a set v = 3 where n < 3;
		delete from a where n > 1; insert into a values ('x', 3, 4); update a set v = 5 where n = 3`)
	n.AwaitWritten("out", 903)
	same(t, d.rows("select * from b order by n"), "(x,1,3,kept)", "(x,3,5,new)")
}

func tableFaultsAreRetried(t *testing.T, s *server) {
	d := s.newDatabase(t, "")
	n := d.fill("t, mode: upsert, key: id, timeout: 2s")
	n.Publish("in", `{"id":1}`)
	n.AwaitTrouble("out", "has no table t")
	d.exec("create table t (id int)")
	n.AwaitTrouble("out", "no unique or exclusion constraint")
	d.exec("create unique index on t (id)")
	n.AwaitWritten("out", 1)

	conn, hangUp := d.connect()
	_, err := conn.Exec(t.Context(), "begin; lock t")
	harness.Must(t, err)
	n.Publish("in", `{"id":2}`)
	n.AwaitTrouble("out", "no answer within the timeout")
	hangUp()
	if part := n.AwaitWritten("out", 2); part.Total.Failed > 0 {
		t.Errorf("%d events failed", part.Total.Failed)
	}
	same(t, d.rows("select id from t order by id"), "(1)", "(2)")
}

// Two copies of one data folder stand for two processes that have each owned the sink.
// The copy is also what a crash leaves if it comes between the database's commit and Weir's.
func frozenOwnerWritesNothing(t *testing.T, s *server) {
	d := s.newDatabase(t, "create table t (id int check (id <> 7))")
	former := harness.NewNode(t, sinkFile, 3, d.url, "t").Start()
	former.Publish("in", `{"id":0}`)
	former.AwaitWritten("out", 1)
	former.Stop(t)
	former.Publish("in", numbered(`{"id":%d}`, 1, 999)...)
	latter := harness.NewNode(t, sinkFile, 3, d.url, "t")
	harness.Must(t, os.CopyFS(filepath.Join(latter.Folder, "weir-data"), os.DirFS(filepath.Join(former.Folder, "weir-data"))))

	conn, hangUp := d.connect()
	_, err := conn.Exec(t.Context(), "begin; lock t")
	harness.Must(t, err)
	former.Start()
	d.await("select from pg_locks where not granted", "()")
	harness.Must(t, former.Cmd.Process.Signal(syscall.SIGSTOP))
	hangUp()
	settled(latter.Start(), 1000)
	harness.Must(t, former.Cmd.Process.Signal(syscall.SIGCONT))
	settled(former, 1000)
	same(t, d.rows("select count(*), count(distinct id) from t"), "(999,999)")
	for _, n := range []*harness.Node{former, latter} {
		same(t, harness.Run(t, n.Command("consume", "out.failed")), `{"id":7}`)
	}
}

func TestSinkOutlivesKillsAndRestarts(t *testing.T) {
	t.Parallel()
	const step, rounds = 30_000, 6
	s := startServer(t, debian)
	d := s.newDatabase(t, "create table t (id int check (id % 5000 <> 0))")
	n := harness.NewNode(t, sinkFile, 4, d.url, "t").Start()
	for round := range rounds {
		n.Publish("in", numbered(`{"id":%d}`, round*step, step)...)
		d.await(fmt.Sprintf("select from t where id > %d limit 1", round*step-step/2), "()")
		if round%3 != 2 {
			n.Kill()
			n.Start()
			continue
		}
		s.stop(t, immediate)
		n.Publish("in", "{}")
		n.AwaitTrouble("out", "")
		s.start(t)
	}
	const refused = rounds * step / 5000
	settled(n, rounds*step+2)
	same(t, d.rows("select count(*) - count(id), count(id), count(distinct id) from t"), fmt.Sprintf("(2,%d,%[1]d)", rounds*step-refused))
	if failed := len(n.Events("out.failed")); failed != refused {
		t.Errorf("%d events failed, not %d", failed, refused)
	}
}
