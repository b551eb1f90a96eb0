package formula

import (
	"errors"
	"strings"
	"testing"

	"github.com/weir/weir/engine/event"
)

func TestAggregatesAreToldFromArrayFunctions(t *testing.T) {
	eachCase(`
		sum( km )/count() + sum(km) → count() sum(km)
		sum(count(items, # > 1)) + max(sum(items)) → max(sum(items)) sum(count(items, # > 1))
		max(avg(a), count(b), origin) → avg(a) count(b)
		len(collect(x)) + max(collect(x)) + sum(collect(x), # * 2) → collect(x)
		map(collect(x), sum(#) / sum(count(items, # > 1))) → collect(x) sum(count(items, # > 1))
		let all = collect(x); last(all) → collect(x)
		percentile(x, 95 / 100) → percentile(x, 95 / 100)
		km / count() → "km" is not a field of the group
		orign → did you mean "origin"?
		$offset → inside an aggregate
		sum(avg(x)) → cannot stand inside another
		avg() → takes 1 argument, not 0
		percentile(x, y) → must be fixed in the file
		percentile(x, 95) → the fraction is above 1
		map(collect(x), avg(#)) → cannot use a variable of the loop`, func(text, want string) {
		_, calls, errs := newTestCompiler().Aggregation([]string{text}, []string{""}, []string{"origin"})
		var texts []string
		for _, call := range calls {
			texts = append(texts, call.Text)
		}
		if got := strings.Join(texts, " "); errs[0] == nil && got != want || errs[0] != nil && !strings.Contains(errs[0].Error(), want) {
			t.Errorf("%s gave %s, %v; want %s", text, got, errs[0], want)
		}
	})
}

func TestAggregateResultsReadTheirCallsByIndex(t *testing.T) {
	c := newTestCompiler()
	results, calls, errs := c.Aggregation([]string{"sum(n * 2) / count()", "[s, percentile(f, 0.5)]"}, []string{"", ""}, []string{"s"})
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
	row := c.rowOf(sample)
	row.Vars = []event.Value{event.Int(4)}
	for _, call := range calls[1:] {
		v, _ := call.Args[len(call.Args)-1].Eval(row)
		row.Vars = append(row.Vars, v)
	}
	for i, want := range []string{"3.5", `["Århus",2.50]`} {
		if got, err := results[i].Eval(row); err != nil || got.String() != want {
			t.Errorf("%s = %v, %v; want %s", results[i], got, err, want)
		}
	}
}

func TestCallsShareAnArgumentUnlessItIsRandom(t *testing.T) {
	for text, shared := range map[string]bool{
		"sum(n * 2) + max(n*2)":         true,
		"sum(n * 2) + max(n * 2.0)":     false,
		"sum(random()) + max(random())": false,
	} {
		_, calls, errs := newTestCompiler().Aggregation([]string{text}, []string{""}, nil)
		if errs[0] != nil {
			t.Fatal(errs[0])
		}
		if got := calls[0].Args[0] == calls[1].Args[0]; got != shared {
			t.Errorf("%s: shared is %v", text, got)
		}
	}
}
