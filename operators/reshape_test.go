package operators_test

import (
	"strings"
	"testing"
)

func TestStepsThatHoldNoState(t *testing.T) {
	for _, c := range []struct{ name, steps, in, out, failed string }{
		{name: "filter takes nil as false and fails on other values", steps: "filter: ok",
			in: `{"t":1,"ok":true} {"t":2,"ok":false} {"t":3} {"t":4,"ok":"yes"}`, out: `{"t":1,"ok":true}`, failed: `{"t":4,"ok":"yes"}`},
		{name: "map reads the event as it came", steps: "map: {a: b, b: a, c: missing}",
			in: `{"t":1,"a":1.50,"b":"x"}`, out: `{"a":"x","b":1.50,"c":null}`},
		{name: "map to one value fails on nil", steps: "map: inner",
			in: `{"t":1,"inner":{"a":1}} {"t":2,"inner":[1]} {"t":3}`, out: `{"a":1} [1]`, failed: `{"t":3}`},
		{name: "set sees the fields above and keeps places", steps: "set: {a: a + 1, b: a * 2}",
			in: `{"a":1,"t":1}`, out: `{"a":2,"t":1,"b":4}`},
		{name: "set that fails halfway leaves the row as it came", steps: "explode: a\nset: {b: 1, c: a + 1}",
			in: `{"t":1,"a":["x",2]}`, out: `{"t":1,"a":2,"b":1,"c":3}`, failed: `{"t":1,"a":"x"}`},
		{name: "set and drop need an object", steps: "map: v\nset: {a: 1}\ndrop: b",
			in: `{"t":1,"v":3}`, failed: `{"t":1,"v":3}`},
		{name: "drop reaches into objects", steps: "drop: [t, missing, u.mail, u.home.zip, n.x]",
			in: `{"t":1,"u":{"id":1.0,"mail":"m","home":{"zip":1}},"u.mail":2,"n":3}`, out: `{"u":{"id":1.0,"home":{}},"n":3}`},
		{name: "explode gives each element its own row", steps: "explode: a\nset: {seen: (seen ?? 0) + 1}",
			in:  `{"t":1,"a":[1,null]} {"t":2,"a":[]} {"t":3} {"t":4,"a":"x"}`,
			out: `{"t":1,"a":1,"seen":1} {"t":1,"a":null,"seen":1}`, failed: `{"t":4,"a":"x"}`},
		{name: "explode reaches into objects", steps: "explode: o.a",
			in: `{"t":1,"o":{"a":[1,2],"b":0}}`, out: `{"t":1,"o":{"a":1,"b":0}} {"t":1,"o":{"a":2,"b":0}}`},
		{name: "group names members and takes 1.0 for 1", steps: "group: [a.b, $topic]\naggregate: {n: count()}",
			in:  `{"t":1,"a":{"b":1}} {"t":2,"a":{"b":1.0}} {"t":3}`,
			out: `{"b":1,"topic":"in","n":1} {"b":1,"topic":"in","n":2} {"b":null,"topic":"in","n":1}`},
		{name: "group by named expressions, then by nothing", steps: "group: {odd: t % 2}\naggregate: {n: count()}\ngroup: []\naggregate: {all: sum(n)}",
			in: `{"t":1} {"t":2} {"t":3}`, out: `{"all":1} {"all":2} {"all":4}`},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := trial{steps: c.steps}.run(t, 0, toIn(strings.Fields(c.in)...))
			topicHolds(t, r, "out", strings.Fields(c.out)...)
			topicHolds(t, r, "job.failed", strings.Fields(c.failed)...)
		})
	}
}

func TestExplodeRefusesAnEventThatWouldBecomeHuge(t *testing.T) {
	wide := `{"t":1,"rest":"` + strings.Repeat("x", 100_000) + `","items":[` + strings.Repeat("1,", 2000) + `1]}`
	r := trial{steps: "explode: items\nmap: items"}.run(t, 0, toIn(wide, `{"t":2,"items":[7]}`))
	if rows, failed := r.Rows("out"), r.Rows("job.failed"); len(rows) != 1 || len(failed) != 1 || failed[0] != wide {
		t.Fatalf("got %d rows and %d failed", len(rows), len(failed))
	}
}

func TestSplitsStopAtTheSameRowLiveAndInAReplay(t *testing.T) {
	if testing.Short() {
		t.Skip("it makes a million rows, twice")
	}
	tr := trial{steps: "set: {a: 1..n}\nexplode: a\nset: {b: 1..n}\nexplode: b\nfilter: b == n && a % 111 == 0\nmap: a"}
	r := tr.run(t, 1, toIn(`{"t":1,"n":1001}`, `{"t":2,"n":111}`))
	// The outer rows count too, so the millionth falls within a = 999.
	topicHolds(t, r, "out", "111", "222", "333", "444", "555", "666", "777", "888", "111")
	if failed := r.Rows("job.failed"); len(failed) != 1 {
		t.Errorf("%d rows failed, want the one that was cut short", len(failed))
	}
}

func TestThePartsOfALargeEventWaitWithoutTheWhole(t *testing.T) {
	if testing.Short() {
		t.Skip("it is slow under the race detector")
	}
	large := `{"t":1,"items":[` + strings.Repeat("1,", 20_000) + `1]}` // whose copies would be past the limit on splits
	r := trial{steps: "explode: items\nwindow: {session: 1m}\naggregate: {n: count()}\nmap: n"}.run(t, 0, toIn(large))
	topicHolds(t, r, "out", "20001")
}
