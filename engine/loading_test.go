package engine_test

import (
	"context"
	"slices"
	"strconv"
	"testing"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/rig"
	"github.com/weir/weir/operators"
)

// priceList is a loader of one row, which it sends when told to. It then reads its topic back.
type priceList struct {
	load     chan struct{}
	recalled chan []string
}

func newPriceList() priceList { return priceList{make(chan struct{}), make(chan []string, 1)} }

func (priceList) Finite() bool              { return false }
func (priceList) Loaded(cursor []byte) bool { return cursor != nil }

func (l priceList) Run(ctx context.Context, feed flow.Feed) error {
	select {
	case <-l.load:
	case <-ctx.Done():
		return nil
	}
	feed.Add(event.Event{Key: []byte("1"), Body: []byte(`{"id":1,"price":5}`)})
	if err := feed.Commit([]byte("loaded")); err != nil {
		return err
	}
	var keys []string
	expired, err := feed.(flow.Recaller).Recall(ctx, func(e event.Event) error {
		keys = append(keys, string(e.Key))
		return nil
	})
	l.recalled <- append(keys, strconv.FormatBool(expired))
	<-ctx.Done()
	return err
}

func (l priceList) mustRecallItsRow(t *testing.T) {
	t.Helper()
	if got := <-l.recalled; !slices.Equal(got, []string{"1", "false"}) {
		t.Errorf("the source recalls %q", got)
	}
}

const pricedByALoader = `
topics: {sales: {}, list: {partitions: 3}, prices: {key: id}}
pipelines:
  tidy: {from: list, to: prices}
  price:
    from: sales
    steps: [{lookup: {topic: prices, key: item, as: found}}, {map: {price: found.price}}]
    to: priced
  copy: {from: sales, to: copied}`

func (l priceList) addTo(p *plan.Plan) {
	p.Sources = []*plan.Source{{Name: "prices", Kind: "list", To: p.Topics["list"], Source: l}}
}

func TestOnlyALookupWaitsForASourceToLoadItsTable(t *testing.T) {
	list, r := newPriceList(), rig.New(t, operators.All(), pricedByALoader, 0)
	list.addTo(r.Plan)
	copied, stop := r.Log.Watch("copied")
	defer stop()
	r.Publish(rig.Events("sales", `{"item":1}`)...)
	r.Restart()
	<-copied
	close(list.load)
	list.mustRecallItsRow(t)
	r.Settle(false)
	if got := r.Rows("priced"); !slices.Equal(got, []string{`{"price":5}`}) {
		t.Errorf("the rows are %q", got)
	}
}

func TestALookupWaitsForASourceToLoadItsTableOnKafka(t *testing.T) {
	f, list := newFleet(t), newPriceList()
	p := f.open(pricedByALoader)
	list.addTo(p.plan)
	f.must(p.Load(p.plan, nil))
	f.publish(p.plan, rig.Events("sales", `{"item":1}`)...)
	f.must(p.Start(nil))
	f.awaitRows("copied", 1)
	close(list.load)
	list.mustRecallItsRow(t)
	f.awaitRows("priced", 1)
	f.expect("priced", `{"price":5}`)
}
