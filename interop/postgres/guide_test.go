package postgres_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/weir/weir/interop/internal/harness"
)

// guideBlocks gives the blocks of code that the guide to following a database has in a language.
func guideBlocks(t *testing.T, language string, want int) (blocks []string) {
	t.Helper()
	page, err := os.ReadFile(harness.InRepository("docs/guides/database.md"))
	harness.Must(t, err)
	fence := regexp.MustCompile("(?ms)^```" + language + "\n(.*?)^```$")
	for _, match := range fence.FindAllStringSubmatch(string(page), -1) {
		blocks = append(blocks, match[1])
	}
	if len(blocks) != want {
		t.Fatalf("the guide has %d blocks of %s, and this test follows %d", len(blocks), language, want)
	}
	return blocks
}

func TestTheGuideToFollowingADatabaseWorksAsWritten(t *testing.T) {
	t.Parallel()
	file, sql := guideBlocks(t, "yaml", 2)[0], guideBlocks(t, "sql", 4)
	setUpShop, setUpReports, changeShop, cleanUpShop := sql[0], sql[1], sql[2], sql[3]

	s := startServer(t, debian)
	named := func(name string) database {
		return database{server: s, t: t, name: name, url: s.url("postgres", name)}
	}
	named("postgres").exec("create database shop", "create database reports")
	shop, reports := named("shop"), named("reports")
	shop.exec(setUpShop)
	reports.exec(setUpReports)

	urls := strings.NewReplacer("${SHOP_URL}", shop.url, "${REPORTS_URL}", reports.url)
	n := harness.NewNode(t, "%s", urls.Replace(file)).Start()
	n.Publish("orders", `{"id": 10, "customer_id": 1, "total": 40}`)
	reports.await("table sales", "(10,40,DK)")
	reports.await("table customers order by id", "(1,Ada,DK)", "(2,Bo,SE)")

	shop.exec(changeShop)
	reports.await("table customers", "(1,Ada,NO)")
	n.Publish("orders", `{"id": 11, "customer_id": 1, "total": 25}`)
	reports.await("table sales order by id", "(10,40,DK)", "(11,25,NO)")

	// An order that is ahead of its customer is mended by publishing it again.
	const early = `{"id": 12, "customer_id": 3, "total": 5}`
	n.Publish("orders", early)
	reports.await("select * from sales where id = 12", "(12,5,)")
	shop.exec("insert into customers values (3, 'Cy', 'FI')")
	reports.await("select id from customers order by id", "(1)", "(3)")
	n.Publish("orders", early)
	reports.await("select * from sales where id = 12", "(12,5,FI)")

	// A row with a column that the copy lacks waits in the failed topic.
	shop.exec("alter table customers add phone text", "update customers set phone = '555' where id = 3")
	n.Await("copy", func(p harness.Part) bool { return p.Total.Failed == 1 })
	reports.exec("alter table customers add phone text")
	harness.Run(t, n.Command("redrive", "copy"))
	reports.await("select phone from customers where id = 3", "(555)")

	n.Stop(t)
	shop.await("select slot_name from pg_replication_slots where active")
	shop.exec(cleanUpShop)
	same(t, shop.rows("select slot_name from pg_replication_slots union select pubname from pg_publication"))
}
