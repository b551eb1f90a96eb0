package postgres

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/clients/pgclient"
)

func newBatch(t *testing.T, s sinkSettings) *batch {
	t.Helper()
	target, err := newTarget(&pgclient.Table{Schema: "s", Name: "t", Columns: []pgclient.Column{
		{Name: "k", Type: &pgclient.Type{}, InPrimary: 1},
		{Name: "n", Type: &pgclient.Type{Kind: pgclient.KindInteger}, InPrimary: 2},
		{Name: "v", Type: &pgclient.Type{}},
	}}, s)
	if err != nil {
		t.Fatal(err)
	}
	b := &batch{}
	b.reset(target)
	return b
}

func TestAnEmptyBodyDeletesByItsKey(t *testing.T) {
	upsert := sinkSettings{Mode: "upsert"}
	for _, each := range []struct {
		settings sinkSettings
		key      []byte
		want     string
	}{
		{upsert, []byte(`["a",1]`), `["a" "1"]`},
		{upsert, []byte(`{"n":1,"k":"a"}`), `["a" "1"]`},
		{sinkSettings{Mode: "upsert", Key: []string{"k"}}, []byte(`"1.0"`), `["\"1.0\""]`},
		{upsert, []byte(`a`), "no array of 2 values"},
		{upsert, []byte(`["a",null]`), `no value for "n"`},
		{upsert, nil, "no key"},
		{sinkSettings{}, []byte(`a`), "mode: upsert"},
	} {
		b := newBatch(t, each.settings)
		err := b.add(&event.Event{Key: each.key}, flow.Position{})
		if got := fmt.Sprintf("%q %v", b.arguments(b.rows), err); !strings.Contains(got, each.want) {
			t.Errorf("the key %s gives %s, not %s", each.key, got, each.want)
		}
	}
}

func TestOneStatementNeverUpsertsARowTwice(t *testing.T) {
	b := newBatch(t, sinkSettings{Mode: "upsert"})
	for _, body := range []string{`{"k":"a","n":1}`, `{"k":"a1","n":""}`, `{"n":2,"k":"a"}`, `{"k":"a","n":1.0}`} {
		if err := b.add(&event.Event{Body: []byte(body)}, flow.Position{}); err != nil {
			t.Fatal(err)
		}
	}
	if n := b.fitInStatement(b.rows); n != 3 {
		t.Errorf("%d rows share a statement, not 3", n)
	}
}

func TestOffsetsOnlyMoveForward(t *testing.T) {
	o := offsets{5, 1}
	o.cover(offsets{2, 3, 0, 4})
	if !slices.Equal(o, offsets{5, 3, 0, 4}) {
		t.Errorf("they are %v", o)
	}
}
