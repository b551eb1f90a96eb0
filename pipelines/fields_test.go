package pipelines_test

import (
	"testing"

	"github.com/weir/weir/engine/flow"
)

// matcher is a source that keeps the fields that it is told of.
type matcher struct {
	flow.Source
	fields []string
}

func (matcher) Finite() bool                          { return false }
func (matcher) WithFields(names []string) flow.Source { return matcher{fields: names} }

func TestSourcesLearnTheFieldsThatAreExpectedOfThem(t *testing.T) {
	part := flow.NewSource(flow.Spec{Name: "matcher"}, func(struct{}, flow.Checker) flow.Source { return matcher{} })
	p := load(t, `
topics:
  orders: {time: date}
  shops: {key: id}
sources:
  a: {matcher: {}, to: orders}
  b: {matcher: {}, to: shops}
pipelines:
  first:
    from: orders
    steps:
      - set: {total: price * 2, date: 1}
      - filter: total > 0
      - drop: [card]
      - lookup: {topic: shops, key: shop_id, as: shop}
    to: priced
  second:
    from: priced
    steps:
      - filter: total > floor_price && shop.town != nil
    to: out
sinks:
  table: {from: out, file: {path: out.csv, columns: [total, note]}}
`, part)
	expect(t, "orders", p.Sources[0].Source.(matcher).fields, []string{"card", "date", "floor_price", "note", "price", "shop_id"})
	expect(t, "shops", p.Sources[1].Source.(matcher).fields, []string{"id", "town"})
}
