package formula

import (
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/engine/event"
)

func expectOf(t *testing.T, locales Locales, body, table string) {
	t.Helper()
	eachCase(table, func(text, want string) {
		c := newTestCompiler()
		c.Locales = locales
		got, err := c.mustCompile(t, text).Eval(c.rowOf(body))
		if err == nil && got.String() != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s = %v, %v; want %s", text, got, err, want)
		}
	})
}

func localeOf(t *testing.T, pattern, zoneName string) event.Locale {
	t.Helper()
	zone, err := time.LoadLocation(zoneName)
	if err != nil {
		t.Fatal(err)
	}
	parser, err := event.NewTimeParser(pattern, zone)
	if err != nil {
		t.Fatal(err)
	}
	return LocaleOf(parser)
}

func TestOneInstantIsEqualInAllItsSpellings(t *testing.T) {
	expectOf(t, Locales{}, `{"a": "2026-03-01T09:00:00+01:00", "b": "2026-03-01T08:00:00.000Z", "c": "2 Feb 2026"}`, `
		[a == b, a != b, a < b, a <= b, a >= b, a > b, c < a] → [true,false,false,true,true,false,true]
		[a in [b], a in ["x", "2026-03-01T08:00:00Z"], c in ["2026-03-01"], date(a) in ["1 Mar 2026 08:00"]] → [true,true,false,true]
		uniq([a, b, c]) → ["2026-03-01T09:00:00+01:00","2 Feb 2026"]
		sort([a, c, b]) → ["2 Feb 2026","2026-03-01T09:00:00+01:00","2026-03-01T08:00:00.000Z"]
		[a >= "2026-03", a < "2026-04", a == "2026"] → [true,true,false]`)
}

func TestTheEndsOfTimeCompareAsFarAway(t *testing.T) {
	expectOf(t, Locales{}, `{"until": "9999-12-31T23:59:59Z", "since": "0001-01-01", "german": "31.12.9999"}`, `
		[until > $time, since < $time, date(until) > $time, $time.Before(until), until.After($time)] → [true,true,true,true,true]
		[until - $time > duration("30d"), parseTime(german, "%d.%m.%Y") > $time, until.Year()] → [true,true,9999]
		min(until, $time) → "2026-04-03T22:30:00Z"
		until + duration("1s") → out of range`)
}

func TestATopicsZoneAndPatternHoldInExpressions(t *testing.T) {
	body := `{"done": "2026-04-04 00:40", "day": "2026-04-04", "clock": "00:40", "own": "04.04.2026 00:40",
		"before": "31.03.2026 23:00", "stops": [{"at": "2026-04-04 00:35"}], "far": {"done": "2026-04-04 07:50"}}`
	berlin := localeOf(t, "%d.%m.%Y %R", "Europe/Berlin")
	table := `
		[done - $time, own - $time, stops[0].at - $time, (day + " " + clock) - $time] → [600,600,300,600]
		map(stops, .at - $time) → [300]
		[date(done), parseTime(own, "%d.%m.%Y %R"), date(own, "02.01.2006 15:04")] | uniq() → ["2026-04-03T22:40:00Z"]
		[done > "2026-04-04 00:39", own > before, own == done, own in ["2026-04-04 00:40"]] → [true,true,true,true]
		[done.Hour(), done.In("UTC").Hour(), formatTime(day, "%d"), done] → [0,22,"04","2026-04-04 00:40"]`
	expectOf(t, Locales{Default: berlin}, body, table+`
		$time == "2026-04-04 00:30" → true`)

	tokyo := localeOf(t, "", "Asia/Tokyo")
	mixed := Locales{ByTopic: map[string]event.Locale{"in": berlin, "far": tokyo}, ByField: map[string]event.Locale{"far": tokyo}}
	expectOf(t, mixed, body, table+`
		[far.done - done, max(far.done, done) - $time] → [600,1200]`)
}

func TestFunctionsThatReadTimesHonourZonesAndMissingYears(t *testing.T) {
	expectOf(t, Locales{}, `{"mail": "01 Jul 26 08:00 PDT", "log": "Dec 31 08:00", "from": "08:00", "to": "23:45", "n": 46082}`, `
		date(mail) → cannot read
		date(mail, "02 Jan 06 15:04 MST") → names the zone "PDT"
		date(mail, "02 Jan 06 15:04 MST", "America/Los_Angeles") → "2026-07-01T15:00:00Z"
		parseTime(log, "%b %e %R") → "2025-12-31T08:00:00Z"
		parseTime(to, "%R") - parseTime(from, "%R") → 56700
		date(n) → spreadsheet
		parseTime(n, "spreadsheet") → "2026-03-01T00:00:00Z"`)
}

func TestRoundGoesByTheNumberAsItIsWritten(t *testing.T) {
	expectOf(t, Locales{}, `{"x": 1.005, "under": 1.00499999999999999999, "tiny": 1e-999999999}`, `
		[round(x, 2), round(-x, 2), round(under, 2), round(2.675, 2), round(1.45, 1), round(tiny, 30)] → [1.01,-1.01,1,2.68,1.5,0]
		[round(0.49999999999999994), round(2.5), round(-2.5), round(1250.0, -2), round(-1250, -2)] → [0,3,-3,1300,-1300]`)
}

func TestIntegersBeyond64BitsComputeExactly(t *testing.T) {
	expectOf(t, Locales{}, `{"a": 18446744073708291555, "b": 18446744073708291655, "text": "18446744073708291555"}`, `
		[b - a, a + 1, a - 1.0, a * 2, a % 1000, -a] → [100,18446744073708291556,18446744073708291554,36893488147416583110,555,-18446744073708291555]
		[abs(-a), int(a), int(text), floor(a), round(a, 2), max(a, a - 1)] | uniq() → [18446744073708291555]
		[round(a, -2), sum([a, b]), string(a) == text] → [18446744073708291600,36893488147416583210,true]
		reduce(1..20, #acc * a, 1) → over 308 digits`)
}
