package postgres_test

import (
	"testing"

	"github.com/weir/weir/interop/internal/harness"
)

func TestALookupWaitsForTheFirstSnapshot(t *testing.T) {
	t.Parallel()
	d := startServer(t, debian).newDatabase(t, "create table prices (id int primary key, price int); insert into prices values (1, 5)")
	conn, hangUp := d.connect()
	_, err := conn.Exec(t.Context(), "begin; select txid_current()") // no slot is made until this ends
	harness.Must(t, err)
	n := harness.NewNode(t, sourceFile+`
topics: {sales: {}}
pipelines:
  price:
    from: sales
    steps:
      - lookup: {topic: rows, key: item, as: found}
      - map: {price: found.price}
    to: priced
  copy: {from: sales, to: copied}`, d.url, "prices").Start()
	n.Publish("sales", `{"item":1}`)
	n.AwaitWritten("copy", 1)
	hangUp()
	n.AwaitWritten("price", 1)
	same(t, harness.Run(t, n.Command("consume", "priced")), `{"price":5}`)
}
