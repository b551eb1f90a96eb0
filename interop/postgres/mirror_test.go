package postgres_test

import (
	"testing"

	"github.com/weir/weir/interop/internal/harness"
)

func TestMirror(t *testing.T) {
	t.Parallel()
	onEachBuild(t, map[string]func(*testing.T, *server){
		"a delete finds its row by name":          deletesMatchByName,
		"an upsert goes beside an identity":       upsertsBesideAnIdentity,
		"JSON's null and SQL's stay apart":        jsonNullsStayApart,
		"null fits a json column that needs some": nullFitsARequiredJSONColumn,
	})
}

// mirror follows the table a, and upserts into b. More settings may follow b's name.
func (d database) mirror(b string) *harness.Node {
	const sink = "sinks: {out: {from: rows, postgres: {url: %[1]q, mode: upsert, table: %[3]s}}}"
	return harness.NewNode(d.t, sourceFile+sink, d.url, "a", b).Start()
}

func deletesMatchByName(t *testing.T, s *server) {
	d := s.newDatabase(t, `create table a (x int, y int, p int, r int, primary key (x, y));
		insert into a values (1, 2, 2, 1), (2, 1, 1, 2);
		create table turned (like a including all); create table other (like a, primary key (p, r));
		create table lacking (p int, r int, primary key (p, r))`)
	n := harness.NewNode(t, sourceFile+`sinks:
  turned: {from: rows, postgres: {url: %[1]q, mode: upsert, table: turned, key: [y, x]}}
  other: {from: rows, postgres: {url: %[1]q, mode: upsert, table: other}}
  out: {from: rows, postgres: {url: %[1]q, mode: upsert, table: lacking, columns: [p, r]}}`, d.url, "a").Start()
	n.AwaitWritten("capture", 2)
	d.exec("delete from a where x = 1")
	for _, mirror := range []string{"turned", "other"} {
		n.AwaitWritten(mirror, 3)
		same(t, d.rows("select * from "+mirror), "(2,1,1,2)")
	}
	settled(n, 3)
	same(t, d.rows("select count(*) from lacking"), "(2)")
	same(t, []string{n.Events("out.failed")[0].Key}, "[1,2]")
}

func upsertsBesideAnIdentity(t *testing.T, s *server) {
	d := s.newDatabase(t, `create table a (id int generated always as identity (start 7) primary key, mail text unique, v int);
		create table b (like a including all); insert into a (mail, v) values ('m', 1), ('n', 1)`)
	n := d.mirror("b, key: mail")
	n.AwaitWritten("out", 2)
	d.exec("update a set v = 2; delete from a where mail = 'n'")
	n.AwaitWritten("out", 5)
	same(t, d.rows("select * from b"), "(7,m,2)")
}

func jsonNullsStayApart(t *testing.T, s *server) {
	d := s.newDatabase(t, `create table a (id int primary key, j json, b jsonb, list jsonb[]); create table b (like a including all);
		insert into a values (1, 'null', null, array['null', null, '1']::jsonb[])`)
	n := d.mirror("b")
	n.AwaitWritten("out", 1)
	d.exec("insert into a values (2, null, 'null', null)")
	n.AwaitWritten("out", 2)
	same(t, d.rows("select * from b order by id"), d.rows("select * from a order by id")...)
}

func nullFitsARequiredJSONColumn(t *testing.T, s *server) {
	d := s.newDatabase(t, "create table t (required jsonb not null, optional jsonb)")
	n := d.fill("t")
	n.Publish("in", `{"required":null,"optional":null}`)
	settled(n, 1)
	same(t, d.rows("select * from t"), "(null,)")
}
