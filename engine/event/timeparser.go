package event

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync/atomic"
	"time"
)

// TimeParser reads times from values. It is safe for concurrent use.
//
// A time that names no zone, and lies in an hour that the zone's clocks repeat or
// skip, has the offset from before the change: of two 02:30s it is the first.
type TimeParser struct {
	format  string
	pattern *pattern // nil with no format, and for a spreadsheet's
	zone    *time.Location

	warning *warning // may be nil
}

// warning is given once.
type warning struct {
	warn  func(message string)
	given atomic.Bool
}

// NewTimeParser makes a parser for a strftime pattern, or for "spreadsheet" day numbers.
// With no pattern it reads RFC 3339, other spellings that leave no doubt, and numbers since
// 1970, whose size gives their unit. Times that name no zone are in zone, or in UTC if that is nil.
func NewTimeParser(strftime string, zone *time.Location) (*TimeParser, error) {
	p := &TimeParser{format: strings.TrimSpace(strftime), zone: cmp.Or(zone, time.UTC)}
	if strftime == "" || strftime == spreadsheetFormat {
		return p, nil
	}
	if !strings.Contains(strftime, "%") {
		return nil, fmt.Errorf("%q is not a strftime pattern, such as %q", strftime, "%d/%m/%Y %H:%M")
	}
	var err error
	if p.pattern, err = compilePattern(p.format); err != nil {
		return nil, fmt.Errorf("the strftime pattern %q cannot be used: %w", strftime, err)
	}
	return p, nil
}

// WithWarning gives a parser like p that calls warn for the first time in a repeated or skipped hour.
func (p *TimeParser) WithWarning(warn func(message string)) *TimeParser {
	warner := *p
	warner.warning = &warning{warn: warn}
	return &warner
}

// NeedsArrival reports whether p's pattern has a date, but no year.
func (p *TimeParser) NeedsArrival() bool {
	return p.pattern != nil && (p.pattern.lacks == lacksYear || p.pattern.lacks == lacksMonth)
}

// Parse reads a time from text or a number. A time is given back as it is.
// It fails on a date with no year, and puts a mere time of day on 1 January 1900.
func (p *TimeParser) Parse(v Value) (Time, error) { return p.ParseBefore(v, MinTime) }

// ParseBefore is Parse for an event that arrived at the given time. A date that
// is not whole is completed so that the time lies nearest before that.
func (p *TimeParser) ParseBefore(v Value, arrived Time) (Time, error) {
	if v.spelling == plain && p.format == "" {
		if t, ok := parseWholeSecondUTC(asBytes(v.text)); ok {
			return t, nil
		}
		var w wallClock
		if readCalendar(asBytes(v.text), &w) && (w.hasOffset || p.zone == time.UTC) {
			return timeAt(w.shown()-int64(w.offset), w.nanos, v)
		}
	}
	if v.spelling == plain && p.pattern != nil && p.zone == time.UTC {
		if w, ok := p.pattern.read(v.text, leapYear); ok && w.lacks == lacksNothing && w.zoneName == "" {
			return timeAt(w.shown()-int64(w.offset), w.nanos, v)
		}
	}
	if v.IsNumber() && p.format == "" && !mayBeDate(v.Float()) {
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
	w, ok := p.read(text)
	if !ok {
		t, err := p.count(v, text)
		return t.UTC(), err
	}
	m, err := p.settle(w, text, arrived)
	if err != nil {
		return time.Time{}, fmt.Errorf("the time %s %w", brief(v), err)
	}
	if m.doubt != noDoubt && p.warning != nil && !p.warning.given.Swap(true) {
		p.warning.warn(m.explain(v))
	}
	return m.Time, nil
}

func (p *TimeParser) read(text string) (w wallClock, ok bool) {
	switch {
	case p.pattern != nil:
		return p.pattern.read(text, leapYear)
	case p.format == spreadsheetFormat:
		return readDayNumber(text)
	case readCalendar(asBytes(text), &w):
		return w, true
	case countDigits(text) != len(text):
		return readSpelled(text)
	}
	return readDigits(text)
}

// count reads a number since 1970, which is the last thing that v can be.
func (p *TimeParser) count(v Value, text string) (Time, error) {
	switch {
	case p.format == "%s" && v.IsNumber() && math.Abs(v.Float()) < 1e11:
		return sinceEpoch(v)
	case p.format != "":
		return 0, fmt.Errorf("%s is not a time of the form %q", brief(v), p.format)
	case v.IsNumber() && v.Float() < endOf1970 && mayBeDate(v.Float()):
		return 0, doubtfulNumber(v)
	case v.IsNumber():
		return sinceEpoch(v)
	case isEpochText(text):
		return sinceEpoch(numberOf(text))
	}
	return 0, unreadableTime(v)
}

// settle makes an instant of w, which was read from text. Its errors go on from the time's name.
func (p *TimeParser) settle(w wallClock, text string, arrived Time) (m moment, err error) {
	ok := false
	switch {
	case w.lacks == lacksNothing:
		m, ok = w.in(p.zone)
	case arrived != MinTime:
		m, ok = w.before(arrived, p.zone, func(year int) wallClock { return p.inYear(w, text, year) })
	case w.lacks == lacksDay:
		w.year = 1900
		m, ok = w.in(p.zone)
	default:
		return m, errors.New("has no year")
	}
	if !ok {
		return m, fmt.Errorf("names the zone %q, which is not one of those of %s: give the time_zone "+
			"that it belongs to, such as America/Los_Angeles for PDT", w.zoneName, p.zone)
	}
	return m, nil
}

// inYear gives w, which has no year, as it is in that one. The result may not be valid.
func (p *TimeParser) inYear(w wallClock, text string, year int) wallClock {
	if p.pattern == nil || !p.pattern.countsDays {
		w.year = year
		return w
	}
	if counted, ok := p.pattern.read(text, year); ok {
		return counted
	}
	return wallClock{}
}

func (m moment) explain(v Value) string {
	happened := "came twice in %s, as its clocks were put back, and is read as the first: %s"
	if m.doubt == skipped {
		happened = "never came in %s, as its clocks were put forward, and is read as if they had not been: %s"
	}
	return fmt.Sprintf("the time %s "+happened+". So are all such times; only an offset or the zone's "+
		"abbreviation can tell them apart", brief(v), m.Location(), m.UTC().Format(time.RFC3339))
}

func unreadableTime(v Value) error {
	text := asBytes(strings.TrimSpace(v.Text()))
	switch digits := skipDigits(text, 0); {
	case digits == 4 && at(text, 4) == '-':
		return fmt.Errorf("%s is not a valid time; if it is not meant to be like 2026-04-03T14:30:00Z, it needs a time_format", brief(v))
	case digits > 0 && digits <= 2 && strings.IndexByte("/.-", at(text, digits)) >= 0 && isDigit(at(text, digits+1)):
		return fmt.Errorf("the time %s needs a time_format that says which is the day and which the month, such as \"%%d%[2]c%%m%[2]c%%Y\"", brief(v), text[digits])
	}
	return fmt.Errorf("%s is not a time like 2026-04-03T14:30:00Z; other forms need a time_format", brief(v))
}

// brief gives v's JSON, cut to a length that suits a message.
func brief(v Value) string {
	const most = 60
	text := v.String()
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "…"
}

// timeAt checks that the time that was read from source is one that Time holds.
func timeAt(seconds, nanos int64, source Value) (Time, error) {
	if !isInRange(seconds) {
		return 0, outOfRange(source)
	}
	return Time(seconds*1e9 + nanos), nil
}

func isInRange(seconds int64) bool {
	const limit = math.MaxInt64 / int64(time.Second)
	return seconds > -limit && seconds < limit
}

func outOfRange(source Value) error {
	return fmt.Errorf("the time %s is out of range: times go from the year 1678 to 2261", brief(source))
}
