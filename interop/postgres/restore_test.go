package postgres_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/weir/weir/interop/internal/harness"
)

func TestRestore(t *testing.T) {
	t.Parallel()
	onEachBuild(t, map[string]func(*testing.T, *server){
		"a sink writes other events at old offsets": func(t *testing.T, s *server) {
			sinkAfterRestore(t, s, nil, 10, "(0)", "(1)", "(2)", "(10)", "(11)", "(12)")
		},
		"a sink passes over the same input": func(t *testing.T, s *server) {
			sinkAfterRestore(t, s, []string{"--same-input"}, 1, "(0)", "(1)", "(2)", "(3)")
		},
		"a source names the changes that are gone":   sourceAfterRestore,
		"a sink writes again what the database lost": sinkAfterTheDatabaseWentBack,
	})
}

func backUp(t *testing.T, n *harness.Node) { harness.Run(t, n.Command("backup", "cut.weir")) }

// goBack loses the data folder, and restores it.
func goBack(t *testing.T, n *harness.Node, flags ...string) {
	n.Kill()
	harness.Must(t, os.RemoveAll(filepath.Join(n.Folder, "weir-data")))
	harness.Run(t, n.Command(append([]string{"restore", "cut.weir"}, flags...)...))
}

// sinkAfterRestore loses the events 1 and 2, and then publishes three from next on.
func sinkAfterRestore(t *testing.T, s *server, flags []string, next int, want ...string) {
	const body = `{"id":%d}`
	d := s.newDatabase(t, "create table t (id int)")
	n := d.fill("t")
	n.Publish("in", numbered(body, 0, 1)...)
	n.AwaitWritten("out", 1)
	backUp(t, n)
	n.Publish("in", numbered(body, 1, 2)...)
	n.AwaitWritten("out", 3)
	goBack(t, n, flags...)
	n.Start().Publish("in", numbered(body, next, 3)...)
	n.AwaitWritten("out", 4)
	same(t, d.rows("select id from t order by id"), want...)
}

func sinkAfterTheDatabaseWentBack(t *testing.T, s *server) {
	const body = `{"id":%d}`
	d := s.newDatabase(t, "create table t (id int)")
	n := harness.NewNode(t, sinkFile, 3, d.url, "t").Start()
	n.Publish("in", numbered(body, 0, 2)...)
	n.AwaitWritten("out", 2)
	d.exec("create table saved as table weir_positions")
	n.Publish("in", numbered(body, 2, 5)...)
	n.AwaitWritten("out", 7)
	n.Stop(t)
	d.exec("delete from t where id >= 2; delete from weir_positions; insert into weir_positions table saved")
	n.Start().Publish("in", numbered(body, 7, 1)...)
	d.await("select from t where id = 7", "()")
	same(t, d.rows("select count(*), count(distinct id) from t"), "(8,8)")
}

func sourceAfterRestore(t *testing.T, s *server) {
	d := s.newDatabase(t, "create table t (id int primary key); insert into t values (1)")
	n := d.follow("t, slot: restored")
	n.AwaitWritten("capture", 1)
	backUp(t, n)
	d.exec("create table marks as select pg_current_wal_lsn() as backed_up", "insert into t values (2)")
	n.AwaitWritten("capture", 2)
	d.await("select confirmed_flush_lsn > backed_up from pg_replication_slots, marks where slot_name = 'restored'", "(t)")
	goBack(t, n)
	n.Start().AwaitTrouble("capture", "was read past")
}
