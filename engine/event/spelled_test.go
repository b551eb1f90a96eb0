package event

import (
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/itchyny/timefmt-go"
)

func mustZone(t testing.TB, name string) *time.Location {
	t.Helper()
	zone, err := time.LoadLocation(name)
	if err != nil {
		t.Fatal(err)
	}
	return zone
}

func berlinLocale(t *testing.T, pattern string) Locale {
	t.Helper()
	return Locale(mustTimeParser(t, pattern, mustZone(t, "Europe/Berlin")).textParser().Locale())
}

// expectTimes reads lines of the form "JSON → instant, or part of the error", for an event of 5 January 2027.
func expectTimes(t *testing.T, pattern, zone, table string) {
	t.Helper()
	arrived := TimeOf(time.Date(2027, 1, 5, 12, 0, 0, 0, time.UTC))
	for line := range strings.Lines(strings.TrimSpace(table)) {
		json, want, _ := strings.Cut(strings.TrimSpace(line), " → ")
		at, err := mustTimeParser(t, pattern, mustZone(t, zone)).ParseBefore(mustParse(t, json), arrived)
		if err == nil && at.String() != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s by %q gave %v, %v; want %s", json, pattern, at, err, want)
		}
	}
}

func TestSpellingsThatLeaveNoDoubtNeedNoPattern(t *testing.T) {
	for _, text := range []string{
		"1 Mar 2026 08:10:00", "March 1, 2026 8:10 AM", "Mar 1st, 2026, 8:10:00\u202fam", "01-MAR-2026 08:10",
		"2026-Mar-01 08:10", "01MAR2026:08:10:00", "Sunday, 1 March 2026 at 08:10", "1. Mar 2026 08:10 CET",
		"Sun, 01 Mar 2026 08:10:00 +0100", "Sun, 1 Mar 2026 02:10:00 -0500 (EST)", "Sun, 01 Mar 2026 07:10:00 GMT",
		"01/Mar/2026:07:10:00 +0000", "Sun Mar  1 08:10:00 2026", "Sun Mar 01 07:10:00 UTC 2026",
		"Sun Mar 01 07:10:00 +0000 2026", "Sun Mar 01 2026 12:40:00 GMT+0530 (India Standard Time)",
		"2026-03-01 09:10:00 +0200 EET", "2026-03-01T08:10+01:00[Europe/Paris]", "2026/3/1 8:10", "2026.03.01 08:10",
		"20260301T071000Z", "20260301T0810", "2026-03-01 08:10:00 CET",
	} {
		expectTimes(t, "", "Europe/Berlin", String(text).String()+" → 2026-03-01T07:10:00Z")
		if _, ok := String(text).In(berlinLocale(t, "")).AsTime(); !ok {
			t.Errorf("%q is no time in an expression", text)
		}
	}
	expectTimes(t, "", "UTC", `
		"Sept 3 2026 12:05 AM" → 2026-09-03T00:05:00Z
		"3 Sep 2026 12:05 p.m." → 2026-09-03T12:05:00Z
		"01-Mar-26" → time_format
		"March 2026" → time_format
		"31 Apr 2026" → time_format
		"1 Mar 2026 13:00 PM" → time_format
		"1 Mar 2026 08:10 or so" → time_format
		"2026-03-01-0002" → time_format
		"1 Mar 2026 08:10 PST" → time_zone`)
}

func TestDatesWrittenAsNumbersNeverBecome1970(t *testing.T) {
	expectTimes(t, "", "UTC", `
		20260301 → 2026-03-01T00:00:00Z
		202603010810 → 2026-03-01T08:10:00Z
		20260301081005 → 2026-03-01T08:10:05Z
		"20260301081005" → 2026-03-01T08:10:05Z
		20260231 → time_format
		31032026 → time_format
		46082.25 → "spreadsheet"
		46082 → "spreadsheet"
		3600 → 1970-01-01T01:00:00Z`)
	expectTimes(t, "spreadsheet", "Europe/Berlin", `
		46082.25 → 2026-03-01T05:00:00Z
		"46204.340277778" → 2026-07-01T06:10:00Z
		"NaN" → not a time`)
	expectTimes(t, "%s", "Europe/Berlin", `
		46082 → 1970-01-01T12:48:02Z
		46082.25 → 1970-01-01T12:48:02.25Z`)
}

func TestZoneNamesAreHonouredOrRefused(t *testing.T) {
	expectTimes(t, "%F %R %Z", "America/Los_Angeles", `
		"2026-07-01 08:00 PDT" → 2026-07-01T15:00:00Z
		"2026-07-01 08:00 PST" → 2026-07-01T16:00:00Z
		"2026-11-01 01:30 PDT" → 2026-11-01T08:30:00Z
		"2026-11-01 01:30 PST" → 2026-11-01T09:30:00Z
		"2026-07-01 08:00 GMT" → 2026-07-01T08:00:00Z
		"2026-07-01 08:00 GMT+2" → 2026-07-01T06:00:00Z
		"2026-07-01 08:00 +03" → 2026-07-01T05:00:00Z
		"2026-07-01 08:00 -03:30" → 2026-07-01T11:30:00Z
		"2026-07-01 08:00 IST" → names the zone "IST"`)
	expectTimes(t, "%F %R %z %Z", "UTC", `"2026-07-01 08:00 -0700 PDT" → 2026-07-01T15:00:00Z`)
}

func TestAMissingYearIsTheNearestBeforeArrival(t *testing.T) {
	for _, pattern := range []string{"%b %e %T", ""} {
		expectTimes(t, pattern, "UTC", `
			"Dec 31 23:59:59" → 2026-12-31T23:59:59Z
			"Jan  5 12:00:30" → 2027-01-05T12:00:30Z
			"Jan  7 00:00:00" → 2026-01-07T00:00:00Z
			"Feb 29 00:00:00" → 2024-02-29T00:00:00Z`)
	}
	expectTimes(t, "%j %R", "UTC", `"060 08:00" → 2026-03-01T08:00:00Z`)
	expectTimes(t, "%d %R", "UTC", `"31 08:00" → 2026-12-31T08:00:00Z`)
	expectTimes(t, "%T", "Asia/Tokyo", `
		"20:59:00" → 2027-01-05T11:59:00Z
		"23:00:00" → 2027-01-04T14:00:00Z`)
}

func TestFractionsHaveAnyNumberOfDigits(t *testing.T) {
	expectTimes(t, "%m/%d/%Y %T.%f", "UTC", `
		"03/01/2026 08:00:05.5" → 2026-03-01T08:00:05.5Z
		"03/01/2026 08:00:05.1234567" → 2026-03-01T08:00:05.1234567Z
		"03/01/2026 08:00:05.123456789012" → 2026-03-01T08:00:05.123456789Z
		"03/01/26 08:00:05.5" → not a time of the form`)
}

func TestRepeatedAndSkippedHoursHaveTheOffsetFromBeforeAndAreReported(t *testing.T) {
	for _, c := range []struct{ zone, local, want, warning string }{
		{"Europe/Berlin", "2025-10-26 02:30", "2025-10-26T00:30:00Z", "came twice"},
		{"America/New_York", "2025-11-02 01:30", "2025-11-02T05:30:00Z", "came twice"},
		{"Australia/Lord_Howe", "2025-04-06 01:45", "2025-04-05T14:45:00Z", "came twice"},
		{"Europe/Berlin", "2025-03-30 02:30", "2025-03-30T01:30:00Z", "never came"},
		{"America/New_York", "2025-03-09 02:30", "2025-03-09T07:30:00Z", "never came"},
		{"Europe/Berlin", "2025-10-26 03:00", "2025-10-26T02:00:00Z", ""},
	} {
		var warnings []string
		warn := func(message string) { warnings = append(warnings, message) }
		p := (*TimeParser)(mustTimeParser(t, "", mustZone(t, c.zone)).textParser().WithWarning(warn))
		for range 2 {
			if at, err := p.Parse(String(c.local)); err != nil || at.String() != c.want {
				t.Errorf("%s in %s gave %v, %v; want %s", c.local, c.zone, at, err, c.want)
			}
		}
		if len(warnings) != min(len(c.warning), 1) || !strings.Contains(strings.Join(warnings, ""), c.warning) {
			t.Errorf("%s in %s warned %q, want %q once", c.local, c.zone, warnings, c.warning)
		}
	}
}

func TestASpaceAfterALocalTimeIsNoOffset(t *testing.T) {
	const padded = `"2026-03-01 08:10:00 "`
	expectTimes(t, "", "Europe/Berlin", padded+" → 2026-03-01T07:10:00Z")
	if at, _ := mustParse(t, padded).In(berlinLocale(t, "")).AsTime(); at.UTC().Hour() != 7 {
		t.Errorf("an expression reads %s as %v", padded, at)
	}
}

func TestPatternsReadWhatTheyWrite(t *testing.T) {
	random, zone := rand.New(rand.NewPCG(9, 9)), mustZone(t, "America/St_Johns")
	for _, pattern := range []string{
		"%c %z", "%+", "%A %e %B %Y %r %:z", "%v %k:%M:%S%::z", "%D %l:%M:%S %P %Z", "%C%y%m%d%H%M%S%z", "%s",
		"%G-W%V-%u %T %z", "%Y %U %w %X %z", "%Y %W %a%t%T %z", "%Y-%j %R:%S %% %z",
	} {
		p := mustTimeParser(t, pattern, zone)
		for range 2000 {
			want := time.Unix(random.Int64N(3e9), 0).In(zone)
			text := timefmt.Format(want, pattern)
			if got, err := p.Parse(String(text)); err != nil || got != TimeOf(want) {
				t.Fatalf("%q by %q gave %v, %v", text, pattern, got, err)
			}
		}
	}
}

func TestTextsThatAreTimesCompareAsInstants(t *testing.T) {
	rising := []string{
		"", "0001-01-01", "2 Feb 2026", "2026-03", "2026-03-01T09:00:00+02:00", "2026-03-01T08:00:00Z",
		"2026-03-01T08:00:00.5Z", `2026/03/02`, "Apr 1, 2026", "9999-12-31", "Apple", "n/a",
	}
	for i, a := range rising {
		for _, b := range rising[i+1:] {
			forth, _ := Compare(String(a), String(b))
			back, _ := Compare(String(b), String(a))
			if forth != -1 || back != 1 {
				t.Errorf("%q and %q compare as %d and %d", a, b, forth, back)
			}
		}
	}
	if order, _ := Compare(mustParse(t, `"2026\/03\/01 08:00"`), String("2026-03-01T08:00:00.000Z")); order != 0 {
		t.Errorf("two spellings of one instant compare as %d", order)
	}
}

func TestAStoredValueKeepsItsLocale(t *testing.T) {
	locale := berlinLocale(t, "%d.%m.%Y")
	stored, _, err := Decode(mustParse(t, `{"days":["01.03.2026"]}`).In(locale).Encode(nil))
	var got []string
	for day := range stored.Member("days").Elements() {
		at, _ := day.AsTime()
		got = append(got, at.Format(time.RFC3339))
	}
	if err != nil || len(got) != 1 || got[0] != "2026-03-01T00:00:00+01:00" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestNeighbouringIntegersOfAnySizeStayApartAsKeys(t *testing.T) {
	for _, digits := range []string{"18446744073708291555", "340282366920938463463374607431768211999", strings.Repeat("49", 28)} {
		for _, sign := range []string{"", "-"} {
			a := mustParse(t, sign+digits)
			b := Integer(new(big.Int).Add(a.Integer(), big.NewInt(1)))
			order, _ := Compare(a, b)
			back, _ := ReadKey(a.AppendKey(nil))
			if order != -1 || string(a.AppendKey(nil)) >= string(b.AppendKey(nil)) || back.String() != a.String() {
				t.Errorf("%s and %s compare as %d, and the first reads back as %s", a, b, order, back)
			}
		}
	}
}

func FuzzTimeTexts(f *testing.F) {
	for _, text := range []string{"Sun, 01 Mar 2026 08:10:00 +0100 (CET)", "1st of May 2026 8:10 pm", "20260301T0810Z"} {
		f.Add(text, "2026-03-01")
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		forth, _ := Compare(String(a), String(b))
		if back, _ := Compare(String(b), String(a)); forth != -back {
			t.Errorf("%q and %q compare as %d and %d", a, b, forth, back)
		}
	})
}

func BenchmarkCompareText(b *testing.B) {
	x, y := String("Copenhagen"), String("Stockholm")
	for b.Loop() {
		_, _ = Compare(x, y)
	}
}
