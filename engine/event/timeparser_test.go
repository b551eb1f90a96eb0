package event

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

func mustTimeParser(t testing.TB, pattern string, zone *time.Location) *TimeParser {
	t.Helper()
	p, err := NewTimeParser(pattern, zone)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestTimesAreReadOrRefusedWithTheCause(t *testing.T) {
	east := time.FixedZone("east", 3600)
	for _, c := range []struct{ pattern, json, want string }{
		{"", `"2026-04-03T14:30:05.25-02:30"`, "2026-04-03T17:00:05.25Z"},
		{"", `" 2026-04-03 14:30:05,1234567891 UTC "`, "2026-04-03T14:30:05.123456789Z"},
		{"", `"2026-04-03 14:30:05+02"`, "2026-04-03T12:30:05Z"},
		{"", `"2026/04/03 14:30"`, "2026-04-03T13:30:00Z"},
		{"", `"2024-02-29"`, "2024-02-28T23:00:00Z"},
		{"", `"2016-12-31T23:59:60Z"`, "2017-01-01T00:00:00Z"},
		{"", `1700000000.123`, "2023-11-14T22:13:20.123Z"},
		{"", `1700000000123.5`, "2023-11-14T22:13:20.1235Z"},
		{"", `1700000000123456`, "2023-11-14T22:13:20.123456Z"},
		{"", `1700000000123456789`, "2023-11-14T22:13:20.123456789Z"},
		{"", `1.7e9`, "2023-11-14T22:13:20Z"},
		{"", `100000000000`, "1973-03-03T09:46:40Z"},
		{"", `-0.5`, "1969-12-31T23:59:59.5Z"},
		{"", `"1700000000"`, "2023-11-14T22:13:20Z"},
		{"", `"03/04/2026"`, `needs a time_format that says which is the day and which the month, such as "%d/%m/%Y"`},
		{"", `"20260403"`, "2026-04-02T23:00:00Z"},
		{"", `"2026-02-29"`, "not a valid time"},
		{"", `"2026-04-03T24:00"`, "not a valid time"},
		{"", `"2026-04-03T14:30 CET"`, `names the zone "CET"`},
		{"", `"0001-01-01T00:00:00Z"`, "out of range"},
		{"", `"9999-12-31"`, "out of range"},
		{"", `99999999999`, "out of range"},
		{"", `1e30`, "out of range"},
		{"", `null`, "the time is missing"},
		{"", `true`, "a boolean is not a time"},
		{"%d/%m/%Y %H:%M", `"03/04/2026 14:30"`, "2026-04-03T13:30:00Z"},
		{"%d/%b/%Y:%T %z", `"03/Apr/2026:14:30:05 -0100"`, "2026-04-03T15:30:05Z"},
		{"%Y%m%d", `20260403`, "2026-04-02T23:00:00Z"},
		{"%s", `1700000000`, "2023-11-14T22:13:20Z"},
		{"%d/%m/%Y", `"31/02/2026"`, "not a time of the form"},
		{"%d/%m/%Y %H:%M", `"03/03/2031 01:31"`, "2031-03-03T00:31:00Z"},
		{"%d/%m/%Y", `"04/13/2026"`, "not a time of the form"},
		{"%d/%m/%Y", `"01/01/9999"`, "out of range"},
	} {
		at, err := mustTimeParser(t, c.pattern, east).Parse(mustParse(t, c.json))
		if err == nil && at.String() != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s by %q gave %v, %v; want %s", c.json, c.pattern, at, err, c.want)
		}
	}
}

func TestUnusablePatternsAreRefused(t *testing.T) {
	for _, pattern := range []string{"yyyy-MM-dd", "2006-01-02", "%Y-%Q", "%Y%"} {
		if _, err := NewTimeParser(pattern, nil); err == nil {
			t.Errorf("%q was accepted", pattern)
		}
	}
}

func TestTimesWrittenByTheStandardLibraryReadBack(t *testing.T) {
	random, p := rand.New(rand.NewPCG(7, 7)), mustTimeParser(t, "", nil)
	for range 20000 {
		want := Time(random.Int64N(9e18) - random.Int64N(9e18))
		layout := pick(random, []string{time.RFC3339Nano, "2006-01-02 15:04:05.000000000 -0700"})
		text := want.UTC().In(time.FixedZone("", (random.IntN(96)-48)*900)).Format(layout)
		if got, err := p.Parse(String(text)); got != want || err != nil {
			t.Fatalf("%s gave %v, %v", text, got, err)
		}
	}
}

func FuzzTimeParser(f *testing.F) {
	for _, text := range []string{"2026-04-03T14:30:05.25+02:00", "2026-04-03 14:30", "03/04/2026", "1700000000.5", "-1e11"} {
		f.Add(text)
	}
	p := mustTimeParser(f, "", nil)
	f.Fuzz(func(t *testing.T, text string) {
		if v, err := Parse([]byte(text)); err == nil {
			if at, err := p.Parse(v); err == nil && (at == MinTime || at == MaxTime) {
				t.Errorf("%s gave an end of time", text)
			}
		}
		got, err := p.Parse(String(text))
		if err != nil && err.Error() == "" {
			t.Errorf("%q was refused without a cause", text)
		}
		// time.Parse also takes an hour of one digit, and offsets of 24 hours or 60 minutes.
		want, stdErr := time.Parse(time.RFC3339, text)
		strict := stdErr == nil && want.Format(time.RFC3339Nano) == text && !strings.Contains(text[19:], "24:") && want.Year() > 1678 && want.Year() < 2262
		if (strict || stdErr == nil && err == nil) && (err != nil || got != TimeOf(want)) {
			t.Errorf("%q gave %v, %v; want %v", text, got, err, want)
		}
	})
}

func BenchmarkParseTime(b *testing.B) {
	p, v := mustTimeParser(b, "", nil), mustParse(b, `"2001-01-01T00:47:00Z"`)
	for b.Loop() {
		_, _ = p.Parse(v)
	}
}

func FuzzTimePatterns(f *testing.F) {
	f.Add("%d/%m/%Y %H:%M:%S.%f %z", "31/02/2026 14:30:05.25 +0200")
	f.Add("%a %b %e %I%p %y %Z", "Fri Apr  3 02PM 26 CET")
	f.Add("%s", "1700000000")
	f.Add("%G-W%V-%u %j", "2026-W14-5 093")
	f.Fuzz(func(t *testing.T, pattern, text string) {
		p, err := NewTimeParser(pattern, nil)
		if err != nil {
			return
		}
		if at, err := p.Parse(String(text)); err == nil && (at == MinTime || at == MaxTime) {
			t.Errorf("%q gave an end of time", text)
		}
	})
}
