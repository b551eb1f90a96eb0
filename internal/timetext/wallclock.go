package timetext

import (
	"strings"
	"time"
)

// wallClock is a time as it was written, before a zone makes an instant of it.
type wallClock struct {
	year, month, day     int
	hour, minute, second int
	nanos                int64

	lacks     missingParts
	hasOffset bool
	offset    int    // seconds east of Greenwich
	zoneName  string // an abbreviation, which counts only if there is no offset
}

// missingParts says how much of a date is left out, from the year down.
type missingParts uint8

const (
	lacksNothing missingParts = iota
	lacksYear
	lacksMonth
	lacksDay
)

const secondsPerDay = 86400

func (w *wallClock) isValid() bool {
	validDate := w.month >= 1 && w.month <= 12 && w.day >= 1 && (w.day <= 28 || w.day <= daysIn(w.year, w.month))
	return validDate && w.hour <= 23 && w.minute <= 59 && w.second <= 60 // a leap second counts as the next
}

func (w *wallClock) setTo(t time.Time) {
	var month time.Month
	w.year, month, w.day = t.Date()
	w.month = int(month)
	w.hour, w.minute, w.second = t.Clock()
}

// nameZone notes a zone's abbreviation. Those for UTC mean the same everywhere, and so count as an offset.
func (w *wallClock) nameZone(name string) {
	switch strings.ToUpper(name) {
	case "Z", "UT", "UTC", "GMT":
		w.hasOffset = true
	default:
		w.zoneName = name
	}
}

// localSeconds counts the seconds since 1970 as if w were in UTC.
func (w *wallClock) localSeconds() int64 {
	return int64(daysSinceEpoch(w.year, w.month, w.day))*secondsPerDay + int64(w.hour*3600+w.minute*60+w.second)
}

// in gives the instant at which the clocks of zone showed w. It fails on an abbreviation that is not the zone's.
func (w *wallClock) in(zone *time.Location) (m Moment, ok bool) {
	shown := w.localSeconds()
	offset, ok := w.offset, true
	switch {
	case w.hasOffset:
		zone = time.UTC
	case w.zoneName != "":
		offset, ok = offsetNamed(w.zoneName, shown, zone)
		zone = time.UTC
	case zone != time.UTC:
		offset, m.ambiguity = offsetShowing(shown, zone)
	}
	m.NamesZone = w.hasOffset || w.zoneName != ""
	m.Time = time.Unix(shown-int64(offset), w.nanos).In(zone)
	return m, ok
}

// offsetShowing gives the zone's offset when its clocks show so many seconds since 1970. Where a change
// repeats or skips that time, it is the offset from before the change. time.Date promises neither.
func offsetShowing(shown int64, zone *time.Location) (int, ambiguity) {
	offsetAt := func(seconds int64) int {
		_, offset := time.Unix(seconds, 0).In(zone).Zone()
		return offset
	}
	before, after := offsetAt(shown-secondsPerDay), offsetAt(shown+secondsPerDay)
	if before == after {
		return before, unambiguous
	}
	fitsBefore, fitsAfter := offsetAt(shown-int64(before)) == before, offsetAt(shown-int64(after)) == after
	switch {
	case fitsBefore && fitsAfter:
		return before, repeated
	case fitsBefore:
		return before, unambiguous
	case fitsAfter:
		return after, unambiguous
	}
	return before, skipped
}

// offsetNamed finds what an abbreviation meant in the zone, within about half a year of the time shown.
func offsetNamed(name string, shown int64, zone *time.Location) (offset int, ok bool) {
	for _, days := range [...]int64{0, -1, 1, -91, 91, -182, 182} {
		used, offset := time.Unix(shown+days*secondsPerDay, 0).In(zone).Zone()
		if strings.EqualFold(used, name) {
			return offset, true
		}
	}
	return 0, false
}

// before completes the date so that w lies as near before arrived as it can. A sender's clock
// may be fast, so a little after arrived counts as before. inYear gives w as it is in a year.
func (w wallClock) before(arrived time.Time, zone *time.Location, inYear func(int) wallClock) (Moment, bool) {
	lacks, leeway := w.lacks, 24*time.Hour
	if lacks == lacksDay {
		leeway = time.Hour
	}
	latest := arrived.UTC().Add(leeway)
	year, month, day := latest.AddDate(0, 0, 1).Date() // no zone is a whole day ahead

	const mostTries = 10 // 29 February can be eight years back
	for back := range mostTries {
		switch lacks {
		case lacksYear:
			w = inYear(year - back)
		case lacksMonth:
			first := time.Date(year, month-time.Month(back), 1, 0, 0, 0, 0, time.UTC)
			w.year, w.month = first.Year(), int(first.Month())
		default:
			date := time.Date(year, month, day-back, 0, 0, 0, 0, time.UTC)
			w.year, w.month, w.day = date.Year(), int(date.Month()), date.Day()
		}
		m, ok := w.in(zone)
		if ok && w.isValid() && !m.Time.After(latest) {
			return m, true
		}
	}
	return Moment{}, false
}
