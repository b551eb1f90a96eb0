package postgres_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/interop/internal/harness"
)

const sourceFile = `
sources:
  capture: {to: rows, postgres: {url: %q, table: %s}}
`

// follow starts a source. More settings may follow the table's name.
func (d database) follow(table string) *harness.Node {
	return harness.NewNode(d.t, sourceFile, d.url, table).Start()
}

// changes waits for so many events, and gives each as its operation, key and body.
func changes(n *harness.Node, count int) (lines []string) {
	n.AwaitWritten("capture", count)
	for _, e := range n.Events("rows") {
		line := e.Headers["postgres-op"] + " " + e.Key
		if e.Headers["postgres-op"] != "delete" {
			line += " " + string(e.Body)
		}
		lines = append(lines, line)
	}
	return lines
}

func TestSource(t *testing.T) {
	t.Parallel()
	onEachBuild(t, map[string]func(*testing.T, *server){
		"changes follow the snapshot":                changesFollowTheSnapshot,
		"a table feeds lookup":                       tableFeedsLookup,
		"types are the same in snapshot and log":     typesBecomeJSON,
		"updates keep large values":                  updatesKeepLargeValues,
		"a publication picks rows and columns":       publicationPicksRowsAndColumns,
		"partitions are one table":                   partitionsAreOneTable,
		"a table that cannot be followed is named":   unfitTablesAreRefused,
		"a gap in the changes is never passed":       gapsStopTheSource,
		"a quiet table does not hold the log":        quietTableReleasesTheLog,
		"a snapshot resumes after a kill":            snapshotResumes,
		"a source keeps the slot that it began with": slotOutlastsTheDefault,
	})
}

func changesFollowTheSnapshot(t *testing.T, s *server) {
	d := s.newDatabase(t, `create table "Odd; Name" (id int primary key, v text); insert into "Odd; Name" values (2, 'b'), (1, 'a')`)
	n := d.follow(`Odd; Name`)
	n.AwaitWritten("capture", 2)
	d.exec(`insert into "Odd; Name" values (3, '')`, `begin; insert into "Odd; Name" values (9, 'undone'); rollback`,
		`update "Odd; Name" set v = null where id = 1`, `update "Odd; Name" set id = 4 where id = 2`, `delete from "Odd; Name" where id = 3`,
		`alter table "Odd; Name" add w bool`, `insert into "Odd; Name" values (6, 'f', true)`)
	same(t, changes(n, 8), `snapshot 1 {"id":1,"v":"a"}`, `snapshot 2 {"id":2,"v":"b"}`, `insert 3 {"id":3,"v":""}`, `update 1 {"id":1,"v":null}`,
		`delete 2`, `insert 4 {"id":4,"v":"b"}`, `delete 3`, `insert 6 {"id":6,"v":"f","w":true}`)
}

func tableFeedsLookup(t *testing.T, s *server) {
	d := s.newDatabase(t, `create table prices (shop text, item bigint, price numeric, primary key (item, shop));
		insert into prices values ('a"', 1, 1.50), ('b', 1, 2)`)
	n := harness.NewNode(t, sourceFile+`
topics: {rows: {compact: true}, sales: {}}
pipelines:
  price:
    from: sales
    steps:
      - lookup: {topic: rows, key: '[item, shop]', as: found}
      - map: {price: found.price}
    to: priced`, d.url, "prices").Start()
	sales := []string{`{"shop":"a\"","item":1}`, `{"shop":"b","item":1}`}
	n.AwaitWritten("capture", 2)
	n.Publish("sales", sales...)
	d.exec(`delete from prices where shop = 'b'; update prices set price = 3`)
	n.AwaitWritten("capture", 4)
	n.Publish("sales", sales...)
	n.AwaitWritten("price", 4)
	same(t, harness.Run(t, n.Command("consume", "priced")), `{"price":1.50}`, `{"price":2}`, `{"price":3}`, `{"price":null}`)
}

const manyTypes = `
create type mood as enum ('glad'); create domain amount as numeric(30, 2);
create table kinds (id uuid primary key, b bool, i bigint, n amount, f float8, nan real, t text, c char(3), j json, at timestamptz, local timestamp,
  never timestamptz, day date, span interval, raw bytea, m mood, grid int[], words text[], times timestamptz[], none amount[], docs jsonb[],
  twice bigint generated always as (i / 2) stored);`

const rowOfManyTypes = `insert into kinds values ('00000000-0000-0000-0000-00000000000%d', true, 9223372036854775807, 1234567890123456789012.5,
  0.1::float8 + 0.2, 'NaN', e'é\t"\\\n', 'a', '{"a":[1,2]}', '2026-03-04 05:06:07.5+01', '2026-03-04 05:06:07', 'infinity', '2026-03-04', '90 minutes',
  '\x00ff', 'glad', '{{1,2},{3,NULL}}', array['a,"b', '', null, 'NULL'], '{2026-03-04 05:06:07Z}', '{}', array['[1]'::jsonb, '"x"'])`

func typesBecomeJSON(t *testing.T, s *server) {
	d := s.newDatabase(t, manyTypes+fmt.Sprintf(rowOfManyTypes, 1)+"; create table mirror (like kinds including all)")
	n := harness.NewNode(t, sourceFile+"sinks: {out: {from: rows, postgres: {url: %[1]q, table: mirror, mode: upsert}}}", d.url, "kinds").Start()
	n.AwaitWritten("capture", 1)
	d.exec(fmt.Sprintf(rowOfManyTypes, 2))
	const want = `%s 00000000-0000-0000-0000-00000000000%[2]d {"id":"00000000-0000-0000-0000-00000000000%[2]d","b":true,"i":9223372036854775807,` +
		`"n":1234567890123456789012.50,"f":0.30000000000000004,"nan":"NaN","t":"é\t\"\\\n","c":"a  ","j":{"a":[1,2]},"at":"2026-03-04T04:06:07.5Z",` +
		`"local":"2026-03-04T05:06:07","never":"infinity","day":"2026-03-04","span":"PT1H30M","raw":"\\x00ff","m":"glad","grid":[[1,2],[3,null]],` +
		`"words":["a,\"b","",null,"NULL"],"times":["2026-03-04T05:06:07Z"],"none":[],"docs":[[1],"x"]}`
	same(t, changes(n, 2), fmt.Sprintf(want, "snapshot", 1), fmt.Sprintf(want, "insert", 2))
	d.exec(fmt.Sprintf(rowOfManyTypes, 3), "delete from kinds where id::text like '%2'")
	n.AwaitWritten("out", 4)
	same(t, d.rows("select * from mirror order by id"), d.rows("select * from kinds order by id")...)
}

func updatesKeepLargeValues(t *testing.T, s *server) {
	d := s.newDatabase(t, `create table docs (id int primary key, n int, body text); alter table docs alter body set storage external;
		insert into docs values (1, 0, repeat('a', 5000))`)
	n := d.follow("docs")
	n.AwaitWritten("capture", 1)
	d.exec("update docs set n = 1")
	n.AwaitWritten("capture", 2)
	d.exec("update docs set id = 2")
	n.AwaitWritten("capture", 4)
	d.exec("alter table docs replica identity full", "update docs set n = 2; delete from docs")
	row := `{"id":%d,"n":%d,"body":"` + strings.Repeat("a", 5000) + `"}`
	same(t, changes(n, 6), fmt.Sprintf("snapshot 1 "+row, 1, 0), fmt.Sprintf("update 1 "+row, 1, 1),
		"delete 1", fmt.Sprintf("insert 2 "+row, 2, 1), fmt.Sprintf("update 2 "+row, 2, 2), "delete 2")
}

func publicationPicksRowsAndColumns(t *testing.T, s *server) {
	d := s.newDatabase(t, `create table users (id int, mail text not null unique, hash text, bio text); create table other (id int);
		alter table users replica identity using index users_mail_key, alter bio set storage external;
		insert into users values (1, 'a', 'h', ''), (2, 'x', 'h', repeat('b', 5000));
		create publication chosen for table users (id, mail, bio) where (mail <> 'x'), other;
		create role reader login replication password 'hunter2'; grant select on users to reader`)
	n := harness.NewNode(t, sourceFile, s.url("reader:hunter2", d.name), "public.users").Start()
	n.AwaitTrouble("capture", `the table's owner can make one`)
	n.Kill()
	n.Define(sourceFile, s.url("reader:hunter2", d.name), "users, publication: chosen, follow: false")
	harness.Run(t, n.Command("run", "weir.yaml"))
	d.exec("insert into other values (1); update users set id = id + 10; update users set mail = 'y' where mail = 'x'")
	harness.Run(t, n.Command("run", "weir.yaml"))
	same(t, changes(n, 3), `snapshot a {"id":1,"mail":"a","bio":""}`, `update a {"id":11,"mail":"a","bio":""}`,
		`insert y {"id":12,"mail":"y","bio":"`+strings.Repeat("b", 5000)+`"}`)
}

func partitionsAreOneTable(t *testing.T, s *server) {
	d := s.newDatabase(t, `create table parts (id int primary key) partition by range (id);
		create table low partition of parts for values from (0) to (10); create table high partition of parts default; insert into parts values (1)`)
	n := d.follow("parts")
	n.AwaitWritten("capture", 1)
	d.exec("update parts set id = 20")
	same(t, changes(n, 3), `snapshot 1 {"id":1}`, "delete 1", `insert 20 {"id":20}`)
}

func unfitTablesAreRefused(t *testing.T, s *server) {
	d := s.newDatabase(t, `create table keyless (id int); create table deferred (id int primary key deferrable);
		create table mute (id int primary key); alter table mute replica identity nothing;
		create table private (id int primary key); create role stranger login replication password 'hunter2'`)
	n := harness.NewNode(t, `
sources:
  keyless: {to: rows, postgres: {url: %[1]q, table: keyless}}
  deferred: {to: rows, postgres: {url: %[1]q, table: deferred}}
  mute: {to: rows, postgres: {url: %[1]q, table: mute}}
  absent: {to: rows, postgres: {url: %[1]q, table: absent}}
  private: {to: rows, postgres: {url: %[2]q, table: private}}
  login: {to: rows, postgres: {url: %[3]q, table: private}}`, d.url, s.url("stranger:hunter2", d.name), s.url("stranger:hunter3", d.name)).Start()
	for name, cause := range map[string]string{
		"keyless": "needs a primary key", "deferred": "needs a primary key", "mute": "REPLICA IDENTITY NOTHING",
		"absent": "has no table absent", "private": "permission denied for table", "login": "password authentication failed",
	} {
		if shown := n.AwaitTrouble(name, cause).Trouble + n.Log.Tail(); strings.Contains(shown, "hunter") {
			t.Errorf("the password is shown: %s", shown)
		}
	}
	same(t, d.rows("select pubname from pg_publication union all select slot_name from pg_replication_slots where database = current_database()"))
}

func gapsStopTheSource(t *testing.T, s *server) {
	d := s.newDatabase(t, "create table t (id int primary key); insert into t values (1)")
	n := harness.NewNode(t, "")
	for i, gap := range []struct{ cause, statement string }{
		{"is gone", "select pg_drop_replication_slot('gap0')"},
		{"was read past", "select pg_replication_slot_advance('gap1', pg_current_wal_lsn())"},
		{"dropped and made again", "drop table t; create table t (id int primary key); insert into t values (1)"},
	} {
		n.Define(sourceFile, d.url, fmt.Sprint("t, slot: gap", i))
		n.Start().AwaitWritten("capture", i+1)
		n.Stop(t)
		d.await("select from pg_replication_slots where active and database = current_database()")
		d.exec("update t set id = 1", gap.statement)
		n.Start().AwaitTrouble("capture", gap.cause)
		n.Kill()
	}
	same(t, changes(n, 3), slices.Repeat([]string{`snapshot 1 {"id":1}`}, 3)...)
	d.follow("t, slot: gap2").AwaitTrouble("capture", "this source did not make it")
}

func slotOutlastsTheDefault(t *testing.T, s *server) {
	d := s.newDatabase(t, "create table t (id int primary key); insert into t values (1)")
	n := harness.NewNode(t, sourceFile, d.url, "t, follow: false, slot: weir_"+d.name+"_t")
	harness.Run(t, n.Command("run", "weir.yaml"))
	d.exec("insert into t values (2)")
	n.Define(sourceFile, d.url, "t, follow: false")
	harness.Run(t, n.Command("run", "weir.yaml"))
	same(t, changes(n, 2), `snapshot 1 {"id":1}`, `insert 2 {"id":2}`)
	same(t, d.rows("select pubname from pg_publication"), "(weir_"+d.name+"_t)")
}

func quietTableReleasesTheLog(t *testing.T, s *server) {
	d := s.newDatabase(t, "create table quiet (id int primary key); insert into quiet values (1)")
	d.follow("quiet").AwaitWritten("capture", 1)
	d.exec("create table busy as select generate_series(1, 1000)")
	end := strings.Trim(d.rows("select pg_current_wal_lsn()")[0], "()")
	d.await("select confirmed_flush_lsn >= '"+end+"' from pg_replication_slots where database = current_database()", "(t)")
}

// mustMirror replays the topic, in which each row's version must rise by one at a time, and compares the outcome with the table.
func mustMirror(t *testing.T, n *harness.Node, d database) {
	t.Helper()
	d.exec("insert into t values ('end', 0)")
	versions := map[string]int{}
	harness.Eventually(t, func() error {
		clear(versions)
		for _, e := range n.Events("rows") {
			var row struct{ Version int }
			before, had := versions[e.Key]
			op := e.Headers["postgres-op"]
			if op != "delete" {
				harness.Must(t, json.Unmarshal(e.Body, &row))
			}
			if had != (op == "update" || op == "delete") || op == "update" && row.Version != before+1 {
				t.Fatalf("%s of %s to version %d, which was at %d (present: %t)", op, e.Key, row.Version, before, had)
			}
			if versions[e.Key] = row.Version; op == "delete" {
				delete(versions, e.Key)
			}
		}
		if _, ended := versions["end"]; !ended {
			return fmt.Errorf("the topic has %d rows, but not the last", len(versions))
		}
		return nil
	})
	var got []string
	for id, version := range versions {
		got = append(got, fmt.Sprintf("(%s,%d)", id, version))
	}
	want := d.rows("select id, version from t")
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Fatalf("the topic's %d rows differ from the table's %d", len(got), len(want))
	}
}

// The keys' collation sorts them otherwise than their bytes would.
const versionedTable = `create table t (id text collate "en-x-icu" primary key, version int, padding text);
	insert into t select case when n %% 2 = 0 then 'a' else 'B' end || n, 0, repeat('x', %d) from generate_series(1, %d) n`

func snapshotResumes(t *testing.T, s *server) {
	const rows = 20_000
	d := s.newDatabase(t, fmt.Sprintf(versionedTable, 1000, rows))
	n := harness.NewNode(t, "")
	copied := 0
	for round := range 2 {
		n.Define(sourceFile, strings.Replace(d.url, s.port, stallAfter(t, s, 6<<20), 1), "t")
		n.Start().AwaitWritten("capture", copied+3000)
		n.Kill()
		copied = n.AwaitWritten("capture", 0).Total.Written
		d.exec("update t set version = version + 1 where id like '%17'", fmt.Sprintf("delete from t where id like '%%2%d'", round),
			fmt.Sprintf("update t set id = translate(id, 'aB', 'Ba') || '_' where id like '%%3%d'", round),
			fmt.Sprintf("insert into t values ('a0_%d', 0), ('Z%[1]d', 0)", round))
	}
	if copied >= rows {
		t.Fatal("the snapshot was not cut short")
	}
	n.Define(sourceFile, d.url, "t")
	n.Start().Await("capture", func(p harness.Part) bool { return p.Total.Written > copied+1000 })
	mustMirror(t, n, d)
	d.await("select count(*) from pg_replication_slots where database = current_database()", "(1)")
}

func TestSourceOutlivesKillsAndRestarts(t *testing.T) {
	t.Parallel()
	const rows = 15_000
	s := startServer(t, version18)
	d := s.newDatabase(t, fmt.Sprintf(versionedTable, 200, rows))
	n := d.follow("t")
	n.AwaitWritten("capture", rows)
	n.Kill()

	d.exec("update t set version = 1")
	n.Define(sourceFile, strings.Replace(d.url, s.port, stallAfter(t, s, 2<<20), 1), "t")
	n.Start().AwaitWritten("capture", rows+1)
	n.Kill()
	if written := n.AwaitWritten("capture", 0).Total.Written; written >= 2*rows {
		t.Fatal("the transaction was not cut short")
	}

	n.Define(sourceFile, d.url, "t")
	n.Start()
	d.exec("update t set version = 2")
	s.stop(t, immediate)
	n.AwaitTrouble("capture", "unavailable")
	s.start(t)
	d.exec("delete from t where id like '%5'")
	n.AwaitWritten("capture", 3*rows)
	s.stop(t, fast)
	n.AwaitTrouble("capture", "unavailable")
	s.start(t)
	mustMirror(t, n, d)
}
