package windows

import (
	"fmt"
	"strings"
	"time"

	"github.com/weir/weir/engine/event"
)

// The units of a Weir file beyond those of the time package.
const (
	Day  = 24 * time.Hour
	Week = 7 * Day
)

// mondayLead is how many days the first Monday came before 1970-01-01.
const mondayLead = 3

// Grid cuts all of time into pieces that do not overlap.
type Grid interface {
	// Around gives the piece [start, end) that holds t, unless it is out of range.
	Around(t event.Time) (start, end event.Time, ok bool)
	String() string
}

// Even is a [Grid] of pieces of one length, counted from 1970, or from a Monday for whole weeks.
type Even time.Duration

// Around implements [Grid].
func (e Even) Around(t event.Time) (start, end event.Time, ok bool) {
	start = e.floor(t)
	return start, start + event.Time(e), fits(t, time.Duration(e))
}

func (e Even) floor(t event.Time) event.Time {
	past := modulo(int64(t), int64(e))
	if time.Duration(e)%Week == 0 {
		past = (past + int64(mondayLead*Day)) % int64(e)
	}
	return t - event.Time(past)
}

func (e Even) String() string { return FormatDuration(time.Duration(e)) }

func modulo(n, m int64) int64 {
	n %= m
	if n < 0 {
		n += m
	}
	return n
}

// Calendar is a [Grid] of whole days or months as a zone has them. One of the two counts is 0.
type Calendar struct {
	Days, Months int
	Zone         *time.Location
}

// Around implements [Grid].
func (c Calendar) Around(t event.Time) (start, end event.Time, ok bool) {
	year, month, day := t.UTC().In(c.Zone).Date()
	var first time.Time // as a date, for which UTC stands in
	if c.Months > 0 {
		past := modulo(int64(year-1970)*12+int64(month-1), int64(c.Months))
		first = time.Date(year, month-time.Month(past), 1, 0, 0, 0, 0, time.UTC)
	} else {
		first = time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
		days := first.Unix() / int64(Day/time.Second)
		if c.Days%7 == 0 {
			days += mondayLead
		}
		first = first.AddDate(0, 0, -int(modulo(days, int64(c.Days))))
	}
	from, until := c.startOfDay(first), c.startOfDay(first.AddDate(0, c.Months, c.Days))
	if !t.UTC().Before(until) {
		// The clocks went back over midnight, and the new day has begun all the same.
		from, until = until, c.startOfDay(first.AddDate(0, 2*c.Months, 2*c.Days))
	}
	inRange := from.After(event.MinTime.UTC()) && until.Before(event.MaxTime.UTC())
	return event.TimeOf(from), event.TimeOf(until), inRange
}

// startOfDay gives the first instant at which the zone has reached date. In some
// zones summer time skips midnight, or repeats it.
func (c Calendar) startOfDay(date time.Time) time.Time {
	for t := date.Add(-Day).In(c.Zone); ; {
		_, offset := t.Zone()
		midnight := date.Add(-time.Duration(offset) * time.Second)
		if midnight.Before(t) {
			return t
		}
		if _, change := t.ZoneBounds(); change.After(t) && !midnight.Before(change) {
			t = change
			continue
		}
		return midnight
	}
}

func (c Calendar) String() string {
	if c.Months > 0 {
		return fmt.Sprintf("%dmo in %s", c.Months, c.Zone)
	}
	return fmt.Sprintf("%dd in %s", c.Days, c.Zone)
}

// FormatDuration writes d as a Weir file would: 1d12h, 90ms.
func FormatDuration(d time.Duration) string {
	var text strings.Builder
	for i, unit := range []time.Duration{Day, time.Hour, time.Minute} {
		if d >= unit {
			fmt.Fprintf(&text, "%d%c", d/unit, "dhm"[i])
			d %= unit
		}
	}
	if d > 0 {
		text.WriteString(d.String())
	}
	return text.String()
}
