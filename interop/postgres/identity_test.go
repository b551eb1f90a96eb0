package postgres_test

import (
	"testing"

	"github.com/weir/weir/interop/internal/harness"
)

func TestReplicaIdentity(t *testing.T) {
	t.Parallel()
	onEachBuild(t, map[string]func(*testing.T, *server){
		"a partition with none is never published":     partitionWithoutIdentityIsRefused,
		"a partition with another is refused":          partitionWithAnotherIdentityIsRefused,
		"a generated column never blocks updates":      generatedColumnsNeverBlockUpdates,
		"a table that loses it is withdrawn till then": tableIsWithdrawnUntilMended,
		"changes logged under another are put right":   changesUnderAnotherIdentityArePutRight,
	})
}

// The table's identity is an index, and its partition has yet to be given the same.
const identifiedByIndex = `
create table t (id int not null, v int) partition by range (id); create unique index by_id on t (id);
alter table t replica identity using index by_id;
create table low partition of t for values from (0) to (10); insert into t values (1, 0);`

// The table's key is its id, and its partition has an index that could stand in for that.
const withSecondIndex = `
create table t (id int primary key, v int not null) partition by range (id);
create table low partition of t for values from (0) to (10); create unique index by_v on low (v);
insert into t values (1, 1), (2, 2), (3, 3);`

// awaitOutcome waits until the source has refused its table or sent a row.
func awaitOutcome(n *harness.Node) harness.Part {
	return n.Await("capture", func(p harness.Part) bool { return p.Trouble != "" || p.Total.Written > 0 })
}

func partitionWithoutIdentityIsRefused(t *testing.T, s *server) {
	d := s.newDatabase(t, identifiedByIndex)
	n := d.follow("t")
	awaitOutcome(n)
	d.exec("update t set v = 1")
	n.AwaitTrouble("capture", "low needs a primary key")
	same(t, d.rows("select from pg_publication"))
}

func partitionWithAnotherIdentityIsRefused(t *testing.T, s *server) {
	d := s.newDatabase(t, withSecondIndex+"alter table low replica identity using index by_v")
	n := d.follow("t")
	if part := awaitOutcome(n); part.Total.Written > 0 {
		t.Fatal("the table is followed")
	}
	n.AwaitTrouble("capture", `the partition low identifies its rows by ["v"]`)
	d.exec("alter table low replica identity full")
	n.AwaitWritten("capture", 3)
	d.exec("delete from t where id = 2")
	d.awaitInTopic(n, "t")
}

func generatedColumnsNeverBlockUpdates(t *testing.T, s *server) {
	d := s.newDatabase(t, `create table t (id int primary key, v int, twice int generated always as (2 * v) stored);
		alter table t replica identity full; insert into t values (1, 1)`)
	n := d.follow("t")
	awaitOutcome(n)
	d.exec("update t set v = 2")
	if s.build == debian {
		d.awaitInTopic(n, "(select id, v from t)")
		return
	}
	n.AwaitTrouble("capture", "has a generated column and REPLICA IDENTITY FULL")
	d.exec("create publication whole for table t with (publish_generated_columns = stored)")
	n = d.follow("t, publication: whole")
	n.AwaitWritten("capture", 1)
	d.exec("update t set v = 3")
	same(t, changes(n, 2), `snapshot 1 {"id":1,"v":2,"twice":4}`, `update 1 {"id":1,"v":3,"twice":6}`)
}

func tableIsWithdrawnUntilMended(t *testing.T, s *server) {
	d := s.newDatabase(t, identifiedByIndex+"alter table low replica identity using index low_id_idx")
	n := d.follow("t")
	n.AwaitWritten("capture", 1)
	d.exec("create table high partition of t default; insert into t values (20, 0)")
	n.AwaitTrouble("capture", "high needs a primary key")
	n.Kill()
	d.exec("update t set v = 1", "alter table high replica identity using index high_id_idx")
	d.awaitInTopic(n.Start(), "t")
	d.exec("delete from t where id = 20")
	d.awaitInTopic(n, "t")
}

func changesUnderAnotherIdentityArePutRight(t *testing.T, s *server) {
	d := s.newDatabase(t, withSecondIndex)
	n := d.follow("t")
	n.AwaitWritten("capture", 3)
	d.exec(`alter table low replica identity using index by_v;
		delete from t where id = 1; update t set id = 4 where id = 2; alter table low replica identity default`)
	d.awaitInTopic(n, "t")
}
