package postgres_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/interop/internal/harness"
)

func TestWhatTheLogDoesNotName(t *testing.T) {
	t.Parallel()
	onEachBuild(t, map[string]func(*testing.T, *server){
		"is caught up with after a stop":          driftIsCaughtUpWith,
		"is found while the source runs":          driftIsFoundWhileRunning,
		"a new partition needs no comparison":     newPartitionsCostNothing,
		"a TRUNCATE deletes only its table's":     truncateDeletesItsOwnRows,
		"a new slot deletes what went in the gap": newSlotDeletesWhatWent,
		"a row that is too large is waited for":   largeRowStopsTheSource,
		"a snapshot outlasts a change of its key": snapshotOutlastsAKeysNewType,
	})
}

// rowsInTopic replays the topic. It fails on a delete of a row that is not there.
func rowsInTopic(t *testing.T, n *harness.Node) []string {
	t.Helper()
	rows := map[string]string{}
	for _, e := range n.Events("rows") {
		if e.Headers["postgres-op"] != "delete" {
			rows[e.Key] = string(e.Body)
			continue
		}
		if _, there := rows[e.Key]; !there {
			t.Fatalf("the row %q is deleted, but is not there", e.Key)
		}
		delete(rows, e.Key)
	}
	return slices.Sorted(maps.Values(rows))
}

func (d database) rowsInTable(table string) []string {
	d.t.Helper()
	conn, hangUp := d.connect()
	defer hangUp()
	found, _ := conn.Query(d.t.Context(), "select row_to_json(q)::text from "+table+" q")
	rows, err := pgx.CollectRows(found, pgx.RowTo[string])
	harness.Must(d.t, err)
	slices.Sort(rows)
	return rows
}

func (d database) awaitInTopic(n *harness.Node, table string) {
	d.t.Helper()
	harness.Eventually(d.t, func() error {
		if got, want := rowsInTopic(d.t, n), d.rowsInTable(table); !slices.Equal(got, want) {
			return fmt.Errorf("the topic has %q, and the table %q", got, want)
		}
		return nil
	})
}

const (
	plainTable       = "create table t (id int primary key, v int); insert into t values (1, 0), (2, 0), (11, 0);"
	partitionedTable = `create table t (id int primary key, v int) partition by range (id);
		create table low partition of t for values from (0) to (10); create table high partition of t for values from (10) to (20);
		insert into t values (1, 0), (2, 0), (11, 0);`
	attach = `create table more (id int primary key, v int); insert into more values (21, 0);
		alter table t attach partition more for values from (20) to (30)`
	unheardChanges = "update t set v = 1 where id = 1; delete from t where id = 2; insert into t values (3, 0)"
	publish        = "create publication p for table t with (publish_via_partition_root)"
)

func driftIsCaughtUpWith(t *testing.T, s *server) {
	for name, each := range map[string]struct {
		table      string
		statements []string
		events     int // after the snapshot
	}{
		"TRUNCATE":             {plainTable, []string{"insert into t values (5, 0); truncate t; insert into t values (1, 1)"}, 6},
		"unpublished TRUNCATE": {plainTable + publish + "; alter publication p set (publish = 'insert, update, delete')", []string{"truncate t"}, 3},
		"attached partition":   {partitionedTable, []string{attach}, 1},
		"dropped partition":    {partitionedTable, []string{"drop table low"}, 2},
		"truncated partition":  {partitionedTable, []string{"truncate low"}, 2},
		"short-lived partition": {partitionedTable, []string{
			"create table more partition of t default", "insert into t values (21, 0)", "drop table more",
		}, 2},
		"partition put back": {partitionedTable, []string{
			"alter table t detach partition high", "update high set v = 1", "alter table t attach partition high default",
		}, 1},
		"table put back":   {plainTable, []string{"alter publication p drop table t", unheardChanges, "alter publication p add table t"}, 3},
		"publication anew": {plainTable, []string{"drop publication p", unheardChanges, publish}, 3},
		"deletes left out": {plainTable, []string{"alter publication p set (publish = 'insert')", unheardChanges, "alter publication p set (publish = 'insert, update, delete')"}, 3},
		"schema left and come back to": {plainTable + "create schema away; create publication p for tables in schema public", []string{
			"alter table t set schema away", "update away.t set v = 1", "alter table away.t set schema public",
		}, 3},
		"key's type":         {plainTable, []string{"alter table t alter id type text using 'n' || id"}, 6},
		"rewritten values":   {plainTable, []string{"alter table t alter v type int using id / 2"}, 2},
		"column and default": {plainTable, []string{"alter table t add w int default 5", "alter table t alter w drop default"}, 3},
	} {
		t.Run(name, func(t *testing.T) {
			d := s.newDatabase(t, each.table)
			if !strings.Contains(each.table, "create publication") {
				d.exec(publish)
			}
			n := harness.NewNode(t, sourceFile, d.url, "t, publication: p, follow: false")
			harness.Run(t, n.Command("run", "weir.yaml"))
			d.exec(each.statements...)
			harness.Run(t, n.Command("run", "weir.yaml"))
			same(t, rowsInTopic(t, n), d.rowsInTable("t")...)
			d.exec("update t set v = 9")
			harness.Run(t, n.Command("run", "weir.yaml"))
			if got, want := len(n.Events("rows")), 3+each.events+len(d.rowsInTable("t")); got != want {
				t.Errorf("there are %d events, not %d", got, want)
			}
		})
	}
}

func driftIsFoundWhileRunning(t *testing.T, s *server) {
	d := s.newDatabase(t, partitionedTable+"create table b (id int primary key, v int); alter table t rename to a")
	n := d.mirror("b")
	n.AwaitWritten("out", 3)
	d.exec(strings.Replace(attach, "table t", "table a", 1) + "; drop table low")
	d.await("select id from b order by id", "(11)", "(21)")
	d.exec("truncate a")
	d.await("select from b")
}

func newPartitionsCostNothing(t *testing.T, s *server) {
	d := s.newDatabase(t, partitionedTable)
	n := harness.NewNode(t, sourceFile, d.url, "t, follow: false")
	harness.Run(t, n.Command("run", "weir.yaml"))
	d.exec("create table more partition of t for values from (20) to (30); insert into t values (21, 0)",
		"create table empty (like t including all); alter table t attach partition empty default", "alter table t add w int")
	said, err := n.Command("run", "weir.yaml").CombinedOutput()
	if err != nil || strings.Contains(string(said), "will be compared") {
		t.Fatalf("%v: %s", err, said)
	}
	d.exec("drop table more")
	said, err = n.Command("run", "weir.yaml").CombinedOutput()
	if err != nil || !strings.Contains(string(said), "will be compared") {
		t.Fatalf("%v: %s", err, said)
	}
}

func truncateDeletesItsOwnRows(t *testing.T, s *server) {
	d := s.newDatabase(t, plainTable+"create schema other; create table other.t (like t including all); insert into other.t values (7, 0)")
	n := harness.NewNode(t, sourceFile+"  second: {to: rows, postgres: {url: %[1]q, table: other.t}}", d.url, "t").Start()
	n.AwaitWritten("capture", 3)
	n.AwaitWritten("second", 1)
	same(t, d.rows("select slot_name from pg_replication_slots where database = current_database() order by 1"),
		"(weir_"+d.name+"_other_t)", "(weir_"+d.name+"_public_t)")
	d.exec("truncate t; insert into t values (3, 0)")
	d.awaitInTopic(n, "(table t union all table other.t)")
}

func newSlotDeletesWhatWent(t *testing.T, s *server) {
	d := s.newDatabase(t, plainTable)
	n := harness.NewNode(t, sourceFile, d.url, "t, follow: false")
	harness.Run(t, n.Command("run", "weir.yaml"))
	d.exec(unheardChanges)
	n.Define(sourceFile, d.url, "t, follow: false, slot: anew")
	harness.Run(t, n.Command("run", "weir.yaml"))
	same(t, rowsInTopic(t, n), d.rowsInTable("t")...)
}

func largeRowStopsTheSource(t *testing.T, s *server) {
	d := s.newDatabase(t, "create table t (id int primary key, v text); insert into t values (1, '')")
	n := d.follow("t")
	n.AwaitWritten("capture", 1)
	d.exec("update t set v = repeat('x', 2000000)")
	n.AwaitTrouble("capture", "over the topic's max_size")
	n.Kill()
	n.Define(sourceFile+"topics: {rows: {max_size: 4MB}}", d.url, "t")
	d.awaitInTopic(n.Start(), "t")
}

func snapshotOutlastsAKeysNewType(t *testing.T, s *server) {
	d := s.newDatabase(t, `create table t (id text primary key, v text);
		insert into t select 'n' || n, repeat('x', 10000) from generate_series(1, 200) n`)
	n := harness.NewNode(t, sourceFile, strings.Replace(d.url, s.port, stallAfter(t, s, 1<<20), 1), "t").Start()
	n.AwaitWritten("capture", 1)
	n.Kill()
	d.exec("alter table t alter id type int using substr(id, 2)::int")
	n.Define(sourceFile, d.url, "t, follow: false")
	harness.Run(t, n.Command("run", "weir.yaml"))
	same(t, rowsInTopic(t, n), d.rowsInTable("t")...)
}

// The keys are long, so that they do not fit in the memory that sorting may take, nor their deletes in one sync.
func TestDeletesGoOnAfterAKill(t *testing.T) {
	t.Parallel()
	const rows = 20_000
	s := startServer(t, version18)
	for _, statement := range []string{"truncate t", "drop table part"} {
		d := s.newDatabase(t, fmt.Sprintf(`create table t (id text primary key) partition by range (id);
			create table part partition of t default;
			insert into t select n || repeat('x', 900) from generate_series(1, %d) n`, rows))
		n := d.follow("t")
		n.AwaitWritten("capture", rows)
		d.exec(statement)
		n.AwaitWritten("capture", rows+1)
		n.Kill()
		n.Define(sourceFile, d.url, "t, follow: false")
		harness.Run(t, n.Command("run", "weir.yaml"))
		same(t, rowsInTopic(t, n))
	}
}
