package windows

import (
	"testing"
	"time"

	"github.com/weir/weir/engine/event"
)

func TestLocalWindowsFollowTheClocksOfTheirZone(t *testing.T) {
	for _, c := range []struct {
		zone           string
		length         time.Duration
		at, start, end string
	}{
		{"Asia/Kolkata", time.Hour, "2026-03-01T02:40:00Z", "2026-03-01T02:30:00Z", "2026-03-01T03:30:00Z"},
		{"Asia/Tokyo", 8 * time.Hour, "2026-03-01T00:00:00Z", "2026-02-28T23:00:00Z", "2026-03-01T07:00:00Z"},
		{"Europe/Berlin", time.Hour, "2025-10-26T00:30:00Z", "2025-10-26T00:00:00Z", "2025-10-26T01:00:00Z"},
		{"Europe/Berlin", 6 * time.Hour, "2025-10-26T00:30:00Z", "2025-10-25T22:00:00Z", "2025-10-26T05:00:00Z"},
		{"Europe/Berlin", 6 * time.Hour, "2025-03-30T02:00:00Z", "2025-03-29T23:00:00Z", "2025-03-30T04:00:00Z"},
		{"Europe/Berlin", 2 * time.Hour, "2025-03-30T01:30:00Z", "2025-03-30T01:00:00Z", "2025-03-30T02:00:00Z"},
	} {
		at, _ := time.Parse(time.RFC3339, c.at)
		start, end, ok := Local{c.length, zone(t, c.zone)}.Around(event.TimeOf(at))
		if !ok || start.String() != c.start || end.String() != c.end {
			t.Errorf("%s in %s around %s is %s to %s", c.length, c.zone, c.at, start, end)
		}
	}
}

func TestLocalWindowsLeaveNoGapAndDoNotOverlap(t *testing.T) {
	for _, name := range []string{"Europe/Berlin", "Australia/Lord_Howe", "America/Havana", "Pacific/Apia", "UTC"} {
		for _, length := range []time.Duration{45 * time.Minute, time.Hour, 3 * time.Hour, 7 * time.Hour, 36 * time.Hour} {
			for _, year := range []int{2011, 2040} {
				grid := Local{length, zone(t, name)}
				at, _, _ := grid.Around(event.TimeOf(time.Date(year, 2, 1, 0, 0, 0, 0, time.UTC)))
				for last := at.Add(365 * Day); at < last; {
					start, end, _ := grid.Around(at)
					sameStart, sameEnd, _ := grid.Around(end - 1)
					if start != at || end <= at || sameStart != start || sameEnd != end {
						t.Fatalf("%s: %s lies in %s to %s, whose last instant lies in %s to %s", grid, at, start, end, sameStart, sameEnd)
					}
					at = end
				}
			}
		}
	}
}
