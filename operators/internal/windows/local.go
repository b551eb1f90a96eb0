package windows

import (
	"fmt"
	"time"

	"github.com/weir/weir/engine/event"
)

// Local is a [Grid] whose pieces start whenever a zone's clocks show, or jump over, a multiple
// of Length. So a piece in which the clocks change may be longer or shorter than the others.
type Local struct {
	Length time.Duration
	Zone   *time.Location
}

// Around implements [Grid].
func (l Local) Around(t event.Time) (start, end event.Time, ok bool) {
	if !fits(t, l.Length) || !fits(t.Add(-2*Day), l.Length) || !fits(t.Add(2*Day), l.Length) {
		return 0, 0, false
	}
	return l.startOf(t), l.endOf(t), true
}

func (l Local) startOf(t event.Time) event.Time {
	for {
		offset, since, _ := l.period(t)
		if start := Even(l.Length).floor(t+offset) - offset; start >= since {
			return start
		}
		if l.startsAt(since) {
			return since
		}
		t = since - 1
	}
}

func (l Local) endOf(t event.Time) event.Time {
	for {
		offset, _, until := l.period(t)
		if end := Even(l.Length).floor(t+offset) - offset + event.Time(l.Length); end < until {
			return end
		}
		if l.startsAt(until) {
			return until
		}
		t = until
	}
}

// startsAt reports whether a piece starts at the instant at which the clocks change.
func (l Local) startsAt(change event.Time) bool {
	before, _, _ := l.period(change - 1)
	after, _, _ := l.period(change)
	return Even(l.Length).floor(change+after) >= change+min(before, after)
}

// period gives the zone's offset at t, and a span [since, until) around t in which it holds.
func (l Local) period(t event.Time) (offset, since, until event.Time) {
	local := t.UTC().In(l.Zone)
	_, seconds := local.Zone()
	from, to := local.ZoneBounds()
	since, until = event.MinTime, event.MaxTime
	if from.After(since.UTC()) {
		since = event.TimeOf(from)
	}
	switch {
	case to.IsZero() || !to.Before(until.UTC()):
	case to.After(local):
		until = event.TimeOf(to)
	default: // ZoneBounds ends a leap year a day early
		until = event.TimeOf(to.Add(Day))
	}
	return event.Time(seconds) * event.Time(time.Second), since, until
}

func (l Local) String() string { return fmt.Sprintf("%s in %s", FormatDuration(l.Length), l.Zone) }
