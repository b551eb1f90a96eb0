package windows

import (
	"math/rand/v2"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/weir/weir/engine/event"
)

func zone(t *testing.T, name string) *time.Location {
	t.Helper()
	found, err := time.LoadLocation(name)
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func TestGridsFindTheWindowAroundATime(t *testing.T) {
	copenhagen := zone(t, "Europe/Copenhagen")
	for _, c := range []struct {
		name           string
		grid           Grid
		at, start, end string
	}{
		{"before 1970", Even(time.Hour), "1969-12-31T23:59:59Z", "1969-12-31T23:00:00Z", "1970-01-01T00:00:00Z"},
		{"weeks start on Monday", Even(Week), "2024-03-10T23:00:00Z", "2024-03-04T00:00:00Z", "2024-03-11T00:00:00Z"},
		{"a short day", Calendar{Days: 1, Zone: copenhagen}, "2024-03-31T12:00:00Z", "2024-03-30T23:00:00Z", "2024-03-31T22:00:00Z"},
		{"a local week", Calendar{Days: 7, Zone: copenhagen}, "2024-03-10T23:00:00Z", "2024-03-10T23:00:00Z", "2024-03-17T23:00:00Z"},
		{"a leap month", Calendar{Months: 1, Zone: time.UTC}, "2024-02-29T12:00:00Z", "2024-02-01T00:00:00Z", "2024-03-01T00:00:00Z"},
		{"a quarter", Calendar{Months: 3, Zone: time.UTC}, "1969-05-05T00:00:00Z", "1969-04-01T00:00:00Z", "1969-07-01T00:00:00Z"},
		{"no midnight", Calendar{Days: 1, Zone: zone(t, "America/Sao_Paulo")}, "2018-11-04T12:00:00Z", "2018-11-04T03:00:00Z", "2018-11-05T02:00:00Z"},
		{"two midnights", Calendar{Days: 1, Zone: zone(t, "America/Havana")}, "2023-11-05T04:30:00Z", "2023-11-05T04:00:00Z", "2023-11-06T05:00:00Z"},
		{"a skipped day", Calendar{Days: 1, Zone: zone(t, "Pacific/Apia")}, "2011-12-30T10:00:00Z", "2011-12-30T10:00:00Z", "2011-12-31T10:00:00Z"},
	} {
		at, err := time.Parse(time.RFC3339, c.at)
		if err != nil {
			t.Fatal(err)
		}
		if start, end, ok := c.grid.Around(event.TimeOf(at)); !ok || start.String() != c.start || end.String() != c.end {
			t.Errorf("%s: got %s to %s, want %s to %s", c.name, start, end, c.start, c.end)
		}
	}
}

func TestCalendarDaysNeitherOverlapNorLeaveGaps(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, name := range []string{"America/St_Johns", "America/Havana", "America/Sao_Paulo", "Pacific/Apia", "Australia/Lord_Howe"} {
		grid := Calendar{Days: 1, Zone: zone(t, name)}
		_, at, _ := grid.Around(event.TimeOf(time.Date(2005, 1, 1, 0, 0, 0, 0, time.UTC)))
		for at.UTC().Year() < 2045 {
			_, end, _ := grid.Around(at)
			for _, inside := range []event.Time{at, at.Add(30 * time.Minute), at + event.Time(random.Int64N(int64(end-at))), end - 1} {
				if from, until, _ := grid.Around(inside); from != at || until != end {
					t.Fatalf("%s: %s lies in %s to %s, but also in %s to %s", name, inside, at, end, from, until)
				}
			}
			at = end
		}
	}
}

func TestGridsRefuseTheEndsOfTime(t *testing.T) {
	for _, grid := range []Grid{Even(time.Hour), Calendar{Months: 1, Zone: time.UTC}} {
		for _, at := range []event.Time{event.MinTime + 1, event.MaxTime - 1} {
			if start, end, ok := grid.Around(at); ok {
				t.Errorf("%s around %s: got %s to %s", grid, at, start, end)
			}
		}
	}
}
