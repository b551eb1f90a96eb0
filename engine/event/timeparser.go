package event

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/weir/weir/internal/timetext"
)

// TimeParser reads times from values. It is safe for concurrent use.
//
// A time that names no zone, and lies in an hour that the zone's clocks repeat or
// skip, has the offset from before the change: of two 02:30s it is the first.
type TimeParser timetext.Parser

func (p *TimeParser) textParser() *timetext.Parser { return (*timetext.Parser)(p) }

// NewTimeParser makes a parser for a strftime pattern, or for "spreadsheet" day numbers.
// With no pattern it reads RFC 3339, other spellings that can mean only one date, and numbers
// since 1970, whose size gives their unit. Times that name no zone are in zone, or in UTC if that is nil.
func NewTimeParser(strftime string, zone *time.Location) (*TimeParser, error) {
	p, err := timetext.NewParser(strftime, zone)
	return (*TimeParser)(p), err
}

// Parse reads a time from text or a number. A time is given back as it is.
// It fails on a date with no year, and puts a mere time of day on 1 January 1900.
func (p *TimeParser) Parse(v Value) (Time, error) { return p.ParseBefore(v, MinTime) }

// ParseBefore is Parse for an event that arrived at the given time. A partial date,
// such as syslog's with no year, is completed so that the time lies nearest before the arrival.
func (p *TimeParser) ParseBefore(v Value, arrived Time) (Time, error) {
	hasFormat := p.textParser().Format() != ""
	if v.spelling == plain && !hasFormat && len(v.text) == len("2006-01-02T15:04:05Z") {
		if nanos, ok := timetext.ParseWholeSecondUTC(v.text); ok {
			return Time(nanos), nil
		}
	}
	if v.spelling == plain {
		if seconds, nanos, ok := p.textParser().ParseQuickly(v.text); ok {
			return timeAt(seconds, nanos, v)
		}
	}
	if v.IsNumber() && !hasFormat && !mayBeDate(v.Float()) {
		return sinceEpoch(v)
	}
	t, err := p.ParseAnyYear(v, arrived)
	if err != nil {
		return 0, err
	}
	return timeAt(t.Unix(), int64(t.Nanosecond()), v)
}

// ParseAnyYear is ParseBefore for times that [Time] may not hold, such as 9999-12-31.
// The result is in p's zone if v names none, and else in UTC.
func (p *TimeParser) ParseAnyYear(v Value, arrived Time) (time.Time, error) {
	switch {
	case v.kind == KindTime:
		return v.Time().UTC(), nil
	case v.kind == KindNil:
		return time.Time{}, errors.New("the time is missing")
	case v.kind != KindString && !v.IsNumber():
		return time.Time{}, fmt.Errorf("%s is not a time", v.kind)
	}
	text := strings.TrimSpace(asString(v.Bytes()))
	var arrival time.Time
	if arrived != MinTime {
		arrival = arrived.UTC()
	}
	m, err := p.textParser().Parse(text, arrival)
	switch {
	case err != nil && errors.Is(err, timetext.ErrNoMatch):
		t, err := parseEpoch(v, text, p.textParser().Format())
		return t.UTC(), err
	case err != nil:
		return time.Time{}, fmt.Errorf("the time %s %w", shortJSON(v), err)
	case m.IsAmbiguous():
		p.textParser().WarnOnce(m, shortJSON(v))
	}
	return m.Time, nil
}

// parseEpoch reads v as a number since 1970, which is the last thing that it can be.
func parseEpoch(v Value, text, format string) (Time, error) {
	switch {
	case format == "%s" && v.IsNumber() && math.Abs(v.Float()) < 1e11:
		return sinceEpoch(v)
	case format != "":
		return 0, fmt.Errorf("%s is not a time of the form %q", shortJSON(v), format)
	case v.IsNumber() && v.Float() < endOf1970 && mayBeDate(v.Float()):
		return 0, ambiguousNumber(v)
	case v.IsNumber():
		return sinceEpoch(v)
	case isEpochText(text):
		return sinceEpoch(numberOf(text))
	}
	return 0, unreadableTime(v)
}

func unreadableTime(v Value) error {
	text := asBytes(strings.TrimSpace(v.Text()))
	digits := skipDigits(text, 0)
	isDayOrMonth := digits == 1 || digits == 2
	isSeparator := strings.IndexByte("/.-", at(text, digits)) >= 0
	switch {
	case digits == 4 && at(text, 4) == '-':
		return fmt.Errorf("%s is not a valid time; if it is not meant to be like 2026-04-03T14:30:00Z, "+
			"it needs a time_format", shortJSON(v))
	case isDayOrMonth && isSeparator && isDigit(at(text, digits+1)):
		return fmt.Errorf("the time %s needs a time_format that says which is the day and which the month, "+
			`such as "%%d%[2]c%%m%[2]c%%Y"`, shortJSON(v), text[digits])
	}
	return fmt.Errorf("%s is not a time like 2026-04-03T14:30:00Z; other forms need a time_format", shortJSON(v))
}

// shortJSON gives v's JSON, cut to a length that suits a message.
func shortJSON(v Value) string { return timetext.Shorten(v.String()) }

// timeAt checks that the time that was read from source is one that Time holds.
func timeAt(seconds, nanos int64, source Value) (Time, error) {
	if !timetext.IsInRange(seconds) {
		return 0, outOfRange(source)
	}
	return Time(seconds*1e9 + nanos), nil
}

func outOfRange(source Value) error {
	return fmt.Errorf("the time %s is out of range: times go from the year 1678 to 2261", shortJSON(source))
}
