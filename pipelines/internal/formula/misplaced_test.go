package formula

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weir/weir/engine/event"
)

func TestArrayFunctionsMeantForAllEventsAreRefused(t *testing.T) {
	eachCase(`
		sum(price * n) > 9 → write sum(price * n) in an aggregate step
		max(len(name)) → which "len(name)" is not
		last($time) → write last($time)
		count(n > 1) → works on an array
		n / sum(n) → write sum(n) in an aggregate step
		mean(n) < n → write avg(n) in an aggregate step`, func(text, want string) {
		if _, err := newTestCompiler().Compile(text, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v; want %s", text, err, want)
		}
	})
	eachCase(`
		median(n) → write percentile(n, 0.5)
		max(sum(a * b)) → in an earlier aggregate step`, func(text, want string) {
		if _, _, errs := newTestCompiler().Aggregation([]string{text}, []string{""}, nil); !strings.Contains(fmt.Sprint(errs), want) {
			t.Errorf("%s gave %v; want %s", text, errs, want)
		}
	})
}

func TestWhatMayBeAnArrayIsLetThrough(t *testing.T) {
	for _, text := range []string{`n / sum(all)`, `max(a * b, 0)`, `sum(a ?? [])`, `sum(1..n)`, `type(a) == "array" ? sum(a) : a + 1`} {
		if _, err := newTestCompiler().Compile(text, ""); err != nil {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestMaxOfALoneValueWarnsOnce(t *testing.T) {
	var warnings []string
	c := NewCompiler(event.NewLayout(), nil, nil, func(_, message string) { warnings = append(warnings, message) })
	expr := c.mustCompile(t, `max(v)`)
	for i, body := range []string{`{"v":[1,3]}`, `{"v":3}`, `{"v":3}`} {
		if got, err := expr.Eval(c.rowOf(body)); err != nil || got.Int() != 3 || len(warnings) != min(i, 1) {
			t.Errorf("%s gave %v, %v and the warnings %q", body, got, err, warnings)
		}
	}
}
