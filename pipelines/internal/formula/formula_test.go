package formula

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/spelling"
)

const sample = `{"n": 7, "f": 2.50, "one": 1.0, "big": 9223372036854775807, "s": "Århus", "digits": "3", "yes": true, "none": null,
	"count": 2, "type": "x", "a b": 1, "items": [3, 1.50, 2], "o": {"z": 1, "a": {"b": "deep"}},
	"people": [{"name": "b", "age": 30}, {"name": "a", "age": 20}, {"name": "c"}],
	"t": "2026-04-03T10:00:00Z", "later": "2026-04-03T10:00:00.5Z"}`

func testAggregates() []flow.Aggregate {
	prepare := func(constants []event.Value) (func() flow.Accumulator, error) {
		if len(constants) > 0 && constants[0].Float() > 1 {
			return nil, errors.New("the fraction is above 1")
		}
		return func() flow.Accumulator { return nil }, nil
	}
	all := []flow.Aggregate{
		{Spec: flow.Spec{Name: "count"}, MaxArgs: 1, Prepare: prepare},
		{Spec: flow.Spec{Name: "percentile"}, MinArgs: 2, MaxArgs: 2, Constants: 1, Prepare: prepare},
	}
	for _, name := range []string{"sum", "avg", "max", "last", "collect"} {
		all = append(all, flow.Aggregate{Spec: flow.Spec{Name: name}, MinArgs: 1, MaxArgs: 1, Prepare: prepare})
	}
	return all
}

func newTestCompiler(extra ...flow.Function) *Compiler {
	return NewCompiler(event.NewLayout(), append(Functions(), extra...), testAggregates(), nil)
}

func (c *Compiler) rowOf(body string) *event.Row {
	at := event.TimeOf(time.Date(2026, 4, 3, 22, 30, 0, 0, time.UTC))
	row := c.layout.NewRow()
	row.Load(&event.Event{
		Body: []byte(body), Key: []byte("k"), Time: at, Arrived: at.Add(time.Second), Topic: "in", Partition: 2, Offset: 9, Seq: 40,
		Headers: []event.Header{{Name: "h", Value: []byte("old")}, {Name: "h", Value: []byte("new")}},
	})
	return row
}

func (c *Compiler) mustCompile(t testing.TB, text string, vars ...string) flow.Expr {
	t.Helper()
	expr, err := c.Compile(text, "f.yaml:1:1", vars...)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return expr
}

// eachCase reads lines of the form "expression → outcome".
func eachCase(table string, check func(text, want string)) {
	for line := range strings.Lines(table) {
		if text, want, ok := strings.Cut(strings.TrimSpace(line), " → "); ok {
			check(text, want)
		}
	}
}

func expectValues(t *testing.T, table string) {
	t.Helper()
	eachCase(table, func(text, want string) {
		c := newTestCompiler()
		if got, err := c.mustCompile(t, text).Eval(c.rowOf(sample)); err != nil || got.String() != want {
			t.Errorf("%s = %v, %v; want %s", text, got, err, want)
		}
	})
}

func TestNamesAreFieldsAndCallsAreFunctions(t *testing.T) {
	expectValues(t, `
		count > 1 && len(type) == 1 → true
		$event["a b"] + $event.n → 8
		$event[type == "x" ? "n" : "f"] → 7
		o.a.b + o?.a?.["b"] → "deepdeep"
		[items[0], items[-1], items[one], items[9], items[-9]] → [3,2,1.50,null,null]
		[$key, $topic, $partition, $offset, $headers.h, $headers.x, $headers] → ["k","in",2,9,"new",null,{"h":"new"}]
		[$time, now(), now() == $arrived] → ["2026-04-03T22:30:00Z","2026-04-03T22:30:01Z",true]
		$body startsWith '{"n": 7' → true
		let n = n + 1; let len = 2; n * len → 16
		items | count(# > 1.5) → 2
		[true, false] | count() → 1
		"count()" + s → "count()Århus"`)
}

func TestNilPassesThroughAndIsFalse(t *testing.T) {
	expectValues(t, `
		[gone, gone.a.b, gone[0], gone[1:], gone + 1, -gone, 2 ** none, len(gone), upper(none), max(1, gone)] → [null,null,null,null,null,null,null,null,null,null]
		[split(gone, ","), sqrt(gone), map(gone, # + 1), count(gone), sum(gone), gone.Hour(), sum([1, gone])] → [null,null,null,null,null,null,null]
		[gone < 1, gone >= 1, 1 > gone, gone contains "a", s startsWith gone, gone matches "a", 1 in gone, gone in [1]] → [false,false,false,false,false,false,false,false]
		[gone == nil, gone != 1, not gone, gone || yes, yes && gone, gone ? 1 : 2, gone ?? 3] → [true,true,true,true,false,2,3]
		map(filter(people, .age > 25), .name) → ["b"]
		map(people, .age + 1) → [31,21,null]
		any(people, .member) → false`)
}

func TestNumbersAreExactAndKeepTheirText(t *testing.T) {
	expectValues(t, `
		[f, one, f ?? 0, f + 0, f * 2, n / 2, n % 4, -n % 4, f % 2, 2 ** n] → [2.50,1.0,2.50,2.5,5,3.5,3,-3,0.5,128]
		[n / 0, n % 0, f % 0.0, sqrt(-n), log(n - 7), 1e308 * n] → [null,null,null,null,null,null]
		[big - 1, big % 10, big > big - 1, big == big * 1.0] → [9223372036854775806,7,true,false]
		[one == 1, one in [1, 2], one in 1..2, f in 1..3, [one] == [1], digits == 3] → [true,true,true,false,true,false]
		[int(digits), int(f), int("2.9"), float(digits) + 0.5, string(one), abs(-n), floor(f), ceil(f)] → [3,2,2,3.5,"1",7,2,3]
		[round(f), round(-f), round(f / 3, 2), round(1250 + n - 7, -2), round(big, 2), round(f, 400)] → [3,-3,0.83,1300,9223372036854775807,2.50]
		[max(n, f), min(items), mean(items[:1], n), median(items), sum(items), sum(items, # * 2), bitand(n, one)] → [7,1.50,5,2,6.5,13,1]
		1 < n < 10 → true`)
}

func TestTextArraysAndObjects(t *testing.T) {
	expectValues(t, `
		[len(s), s[:2], s[-1], upper(s), split(t, "T")[0], trim(" a "), replace(s, "hus", "")] → [5,"År","s","ÅRHUS","2026-04-03","a","År"]
		[s matches "^Å", s not contains "x", s in ["Århus"], "z" in o, n in items] → [true,true,true,true,false]
		[keys(o), values(o)[0], toPairs(o)[0], len(o)] → [["z","a"],1,["z",1],2]
		[merge(o, {z: f, y: 2}), fromPairs([["k", n]]), {(s): 1, b: 2, b: 3}] → [{"z":2.50,"a":{"b": "deep"},"y":2},{"k":7},{"Århus":1,"b":3}]
		[sort(items), reverse(items), take(items, 2), uniq([one, 1, 2]), flatten([items, [[n]]])] → [[1.50,2,3],[2,1.50,3],[3,1.50],[1.0,2],[3,1.50,2,7]]
		[concat(items, [gone]), first(items), last([]), join(map(people, .name), "-"), get(o, "z")] → [[3,1.50,2,null],3,null,"b-a-c",1]
		[map(sortBy(people, .age), .name), map(sortBy(people, .age, "desc"), .name)] → [["a","b","c"],["b","a","c"]]
		groupBy(1..n, # % 2) → {"1":[1,3,5,7],"0":[2,4,6]}
		[reduce(items, #acc + #), reduce(items, #acc + #index, n), reduce(items[:0], #acc + #)] → [6.5,10,null]
		map(1..2, reduce(items, #acc + #, #)) → [7.5,8.5]
		map(1..2, let i = #; map(1..2, # * i + n)) → [[8,9],[9,11]]
		[find(items, # < 3), findIndex(items, # > 9), findLastIndex(items, # > 0), one(items, # == 2)] → [1.50,null,2,true]
		[fromJSON(toJSON({id: big})).id, type(n), type(o)] → [9223372036854775807,"int","map"]
		[regex(t, "^(?P<year>\\d+)-(?P<x>x)?"), regex(s, "\\d")] → [{"year":"2026","x":null},null]
		round(geoDistance(0, 0, 0, one), 3) → 111.195`)
}

func TestTextStandsForTimesAndNumbersForDurations(t *testing.T) {
	expectValues(t, `
		[later - t, $time - t, t + duration("1d"), duration("1h") + t, $time - duration(n)] → [0.5,45000,"2026-04-04T10:00:00Z","2026-04-03T11:00:00Z","2026-04-03T22:29:53Z"]
		[t < $time, t < later, date(t) == t, $time - t > 3600, later - t == 0.5, later - t in [0.5], max(t, later)] → [true,true,true,true,true,true,"2026-04-03T10:00:00.5Z"]
		[(later - t) + 1, (later - t) * 4, n / (later - t), ($time - t) / duration("1h"), ($time - t) % 3600, abs(t - later)] → [1.5,2,14,12.5,1800,0.5]
		[$time.Hour(), t.Weekday(), t.Weekday().String(), ($time - t).Minutes(), $time.Truncate(duration("1h"))] → [22,5,"Friday",750,"2026-04-03T22:00:00Z"]
		[$time.In(timezone("Europe/Oslo")).Day(), $time.In("Asia/Tokyo").AddDate(0, 0, 1).Format("Jan 2 15h")] → [4,"Apr 5 07h"]
		[date(n), date("03.04.2026", "02.01.2006", "Europe/Oslo")] → ["1970-01-01T00:00:07Z","2026-04-02T22:00:00Z"]
		[parseTime("3/4/2026", "%d/%m/%Y"), parseTime(t[:10], "%F", "Asia/Tokyo")] → ["2026-04-03T00:00:00Z","2026-04-02T15:00:00Z"]
		[formatTime($time, "%d %H:%M", "Europe/Copenhagen"), formatTime(t, "%Y")] → ["04 00:30","2026"]`)
}

func TestFailuresNameTheExpressionAndTheCause(t *testing.T) {
	eachCase(`
		digits > 2 → cannot compare text ("3") with a number (2); float(x)
		digits + n → cannot add text
		digits - digits → cannot subtract
		big + 1 → overflows
		-big - 2 → overflows
		big * n → overflows
		sum([big, n]) → overflows
		map(items, # * big) → overflows
		int(big * 2.0) → overflows
		$time + duration("290000h") * n * 1.2 → out of range
		$time > n → date(x) makes a time
		n && yes → a condition must be true or false, not a number (7)
		filter(items, #) → a condition must be true or false
		n.a → a number (7) has no member "a"
		split(n, ",") → split cannot take a number (7) and text (",")
		sqrt(s) → sqrt cannot take text ("Århus")
		sum(n) → only in an aggregate step
		all(o, true) → all needs an array
		"r" in s → use "contains"
		sort([n, s]) → cannot compare
		parseTime(s, "%F") → parseTime: "Århus" is not a time of the form "%F"
		geoDistance(n * 20, 0, 0, 0) → latitudes go from -90 to 90
		1..big → more than 1000000 numbers
		repeat(t, 900000) + repeat(repeat(t, 1000), 9000) → larger than 64 MB
		reduce(1..99, #acc + #acc, s) → more than 256 MB
		map(1..n * 20, let r = #; repeat(t, 200000 + r) == s) → more than 256 MB`, func(text, want string) {
		c := newTestCompiler()
		expr := c.mustCompile(t, text)
		if _, err := expr.Eval(c.rowOf(sample)); err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), expr.String()+": ") {
			t.Errorf("%s failed with %v; want %q", text, err, want)
		}
	})
}

func TestMistakesAreFoundWhereTheyStand(t *testing.T) {
	eachCase(`
		"é" + lenn(s) → 7 unknown function "lenn"; did you mean "len"?
		$timee → 0 did you mean "$time"?
		$env → 0 unknown variable
		$prev.x → 0 only in a scan step
		1 + avg(n) → 4 only in an aggregate step
		count() > 1 → 0 only in an aggregate step
		a = 1 → 2 compare with "=="
		a AND b → 2 write "and"
		a > → 3 ends too soon
		len(a, b) → 0 "len" takes 1 argument, not 2
		split(a) → 0 takes 2 to 3 arguments
		a matches "(" → 10 missing closing )
		formatTime(t, "%F", "Mars/Base") → 20 unknown time zone
		parseTime(t, "yyyy-MM-dd") → 13 not a strftime pattern
		t > date("soon") → 4 cannot read text ("soon") as a time
		t.Houre() → 2 did you mean "Hour"?
		t.In("UTC") → 2 followed at once by a method
		map(a, #acc) → 7 only in reduce
		map(a, #nope) → 7 unknown variable`, func(text, want string) {
		_, err := newTestCompiler().Compile(text, "")
		offset, message, _ := strings.Cut(want, " ")
		if located, ok := errors.AsType[*Error](err); !ok || fmt.Sprint(located.Offset) != offset || !strings.Contains(located.Message, message) {
			t.Errorf("%s gave %#v; want %s", text, err, want)
		}
	})
}

func TestHugeExpressionsAreRefused(t *testing.T) {
	for _, text := range []string{
		strings.Repeat(" ", maxTextSize) + "a",
		strings.Repeat("a+", maxNodes) + "a",
		strings.Repeat("(", 60) + "a" + strings.Repeat(" ?: b)", 60),
	} {
		if _, err := newTestCompiler().Compile(text, ""); err == nil {
			t.Errorf("%.40q was accepted", text)
		}
	}
}

func TestBodyThatIsNotJSONFailsOnlyWhereAFieldIsRead(t *testing.T) {
	c := newTestCompiler()
	body, field := c.mustCompile(t, `$body contains "GET"`), c.mustCompile(t, `a > 1`)
	row := c.rowOf("GET /")
	if holds, err := body.Holds(row); !holds || err != nil {
		t.Errorf("$body gave %v, %v", holds, err)
	}
	if _, err := field.Holds(row); err == nil || !strings.Contains(err.Error(), "not JSON") {
		t.Errorf("a field gave %v", err)
	}
}

func TestVariablesAndRowsWithNoEvent(t *testing.T) {
	c := newTestCompiler()
	expr := c.mustCompile(t, `[($state.total ?? 0) + $prev, $offset, $headers.h, $key, random() < 1]`, "$prev", "$state")
	row := c.layout.NewRow()
	row.Vars = []event.Value{event.Int(2), event.Object(event.Member{Name: "total", Value: event.Int(5)})}
	if got, err := expr.Eval(row); err != nil || got.String() != "[7,null,null,null,true]" {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestTextEqualToNumberWarnsOnce(t *testing.T) {
	var warnings []string
	c := NewCompiler(event.NewLayout(), nil, nil, func(place, message string) { warnings = append(warnings, place+" "+message) })
	expr := c.mustCompile(t, `digits == n % 4 || s == "x" || gone == 1`)
	for range 3 {
		if holds, err := expr.Holds(c.rowOf(sample)); holds || err != nil {
			t.Fatalf("got %v, %v", holds, err)
		}
	}
	if len(warnings) != 1 || !strings.HasPrefix(warnings[0], `f.yaml:1:1 digits == n % 4 compares text ("3") with a number (3)`) {
		t.Errorf("warnings: %q", warnings)
	}
}

func TestPanicInAFunctionIsAnError(t *testing.T) {
	c := newTestCompiler(flow.Function{Spec: flow.Spec{Name: "boom"}, MinArgs: 1, MaxArgs: 1, Call: func([]event.Value) (event.Value, error) { panic("oh") }})
	for _, text := range []string{"boom(n)", "map(items, boom(#))"} {
		if _, err := c.mustCompile(t, text).Eval(c.rowOf(sample)); err == nil || !strings.HasSuffix(err.Error(), "boom panicked: oh") {
			t.Errorf("%s gave %v", text, err)
		}
	}
}

func TestRandomRepeatsForAnEventAndDiffersBetweenCalls(t *testing.T) {
	draw := func(place string) (numbers []float64) {
		c := newTestCompiler()
		first, _ := c.Compile("random()", place)
		second, _ := c.Compile("random()", place)
		row := c.rowOf("{}")
		for seq := range uint64(1000) {
			row.Event.Seq = seq
			for _, expr := range []flow.Expr{first, second} {
				v, _ := expr.Eval(row)
				numbers = append(numbers, v.Float())
			}
		}
		return numbers
	}
	numbers := draw("a.yaml:1:1")
	if !slices.Equal(numbers, draw("b.yaml:9:9")) {
		t.Error("the numbers depend on more than the event and the call")
	}
	slices.Sort(numbers)
	if middle := numbers[1000]; len(slices.Compact(numbers)) != 2000 || numbers[0] < 0 || numbers[1999] >= 1 || middle < 0.45 || middle > 0.55 {
		t.Errorf("the numbers repeat or are skewed; the median is %v", middle)
	}
}

func TestOneExpressionServesManyGoroutines(t *testing.T) {
	c := newTestCompiler()
	expr := c.mustCompile(t, `sum(1..3, max(#, 0) * n) + (string(n) matches ("^" + string(n)) ? 1 : 0)`)
	var group sync.WaitGroup
	for worker := range 4 {
		group.Go(func() {
			for n := worker * maxCached; n < (worker+1)*maxCached; n++ {
				if got, err := expr.Eval(c.rowOf(fmt.Sprintf(`{"n": %d}`, n))); err != nil || got.Int() != int64(6*n+1) {
					t.Errorf("n = %d gave %v, %v", n, got, err)
				}
			}
		})
	}
	group.Wait()
}

func TestEveryFunctionsExampleCompiles(t *testing.T) {
	for _, f := range Functions() {
		newTestCompiler().mustCompile(t, f.Example)
	}
}

func TestAPairingHasEqualitiesDemandsAndTheRest(t *testing.T) {
	eachCase(`
		id == p.order && n > 1 and lower(p.shop) == shop → {[id shop] [p.order lower(p.shop)] [] [n > 1]}
		$key == p.id → {[$key] [p.id] [] []}
		id == p.id || yes → {[] [] [] [id == p.id || yes]}
		p.kind == "x" && id == p.id + n && p.a == p.b && $event == p → {[] [] [p.kind == "x" p.a == p.b] [id == p.id + n $event == p]}`, func(text, want string) {
		if got := fmt.Sprint(newTestCompiler().Pairing(text, "", "p")); got != want {
			t.Errorf("%s gave %s", text, got)
		}
	})
	c := newTestCompiler()
	terms := c.Pairing(`$time == p.at && p.p == 1 && len(p) == 2 && $event != nil`, "", "p")
	ours, theirs := terms.Ours, terms.Theirs
	row := c.rowOf(`{"at": "2026-04-04T00:30:00+02:00", "p": 1}`)
	for _, demand := range terms.Demands {
		if holds, err := demand.Holds(row); !holds {
			t.Errorf("%s does not hold of the other event's own row: %v", demand, err)
		}
	}
	a, _ := ours[0].Eval(row)
	if b, _ := theirs[0].Eval(row); string(a.AppendKey(nil)) != string(b.AppendKey(nil)) {
		t.Errorf("%v and %v have different keys", a, b)
	}
}

const commonExpression = `n * 2 + f > 10 && s in ["Århus", "Oslo"] && (gone ?? o.a.b) startsWith "d" && len(items) == 3 && $time - t > 60 ? abs(n) : items[0]`

func TestCommonExpressionsDoNotAllocate(t *testing.T) {
	c := newTestCompiler()
	expr := c.mustCompile(t, commonExpression)
	row := c.rowOf(sample)
	if allocations := testing.AllocsPerRun(100, func() { _, _ = expr.Eval(row) }); allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func BenchmarkEval(b *testing.B) {
	for _, text := range []string{"n", "n > 100", "round(f * 1.609, 1)", commonExpression, "count(items, # > 1)"} {
		b.Run(spelling.Shorten(text, 20), func(b *testing.B) {
			c := newTestCompiler()
			expr := c.mustCompile(b, text)
			row := c.rowOf(sample)
			b.ReportAllocs()
			for b.Loop() {
				_, _ = expr.Eval(row)
			}
		})
	}
}
