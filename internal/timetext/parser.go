// Package timetext reads times out of text: RFC 3339, the other spellings that
// can mean only one date, and strftime patterns. Package event builds on it.
package timetext

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"
)

// Parser reads the times of one format and zone. It is safe for concurrent use.
type Parser struct {
	format  string
	pattern *pattern // nil with no format, and for [Spreadsheet]
	zone    *time.Location
	warning *warning // may be nil
}

// warning is given once.
type warning struct {
	warn  func(message string)
	given atomic.Bool
}

// ErrNoMatch says that a text is not a time of the parser's format.
var ErrNoMatch = errors.New("does not match")

// NewParser makes a parser for a strftime pattern, for [Spreadsheet], or with no format for the
// spellings that need none. Times that name no zone are in zone, or in UTC if that is nil.
func NewParser(format string, zone *time.Location) (*Parser, error) {
	p := &Parser{format: strings.TrimSpace(format), zone: cmp.Or(zone, time.UTC)}
	if format == "" || format == Spreadsheet {
		return p, nil
	}
	if !strings.Contains(format, "%") {
		return nil, fmt.Errorf("%q is not a strftime pattern, such as %q", format, "%d/%m/%Y %H:%M")
	}
	pattern, err := compilePattern(p.format)
	if err != nil {
		return nil, fmt.Errorf("the strftime pattern %q cannot be used: %w", format, err)
	}
	p.pattern = pattern
	return p, nil
}

// Format gives the format that p was made with.
func (p *Parser) Format() string { return p.format }

// NeedsArrival reports whether p's pattern has a date, but no year.
func (p *Parser) NeedsArrival() bool {
	return p.pattern != nil && (p.pattern.lacks == lacksYear || p.pattern.lacks == lacksMonth)
}

// WithWarning gives a parser like p whose [Parser.WarnOnce] calls warn.
func (p *Parser) WithWarning(warn func(message string)) *Parser {
	copied := *p
	copied.warning = &warning{warn: warn}
	return &copied
}

// WarnOnce reports the first ambiguous time that it is given. The message shows it as source.
func (p *Parser) WarnOnce(m Moment, source string) {
	if p.warning != nil && !p.warning.given.Swap(true) {
		p.warning.warn(m.Explain(source))
	}
}

// ParseQuickly is a short cut for [Parser.Parse]. It takes only whole dates that need no
// zone's rules, and gives the time since 1970.
func (p *Parser) ParseQuickly(text string) (seconds, nanos int64, ok bool) {
	var w wallClock
	switch {
	case p.format == "":
		ok = readCalendar(asBytes(text), &w) && (w.hasOffset || p.zone == time.UTC)
	case p.pattern != nil && p.zone == time.UTC:
		w, ok = p.pattern.read(text, leapYear)
		ok = ok && w.lacks == lacksNothing && w.zoneName == ""
	}
	return w.localSeconds() - int64(w.offset), w.nanos, ok
}

// Parse reads text. It completes a partial date so that the time lies nearest before arrived.
// If arrived is zero, a date needs its year, and a mere time of day is on 1 January 1900.
// An error is [ErrNoMatch], or the end of a sentence that starts with the time.
func (p *Parser) Parse(text string, arrived time.Time) (Moment, error) {
	w, ok := p.read(text)
	if !ok {
		return Moment{}, ErrNoMatch
	}
	var m Moment
	switch {
	case w.lacks == lacksNothing:
		m, ok = w.in(p.zone)
	case !arrived.IsZero():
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

func (p *Parser) read(text string) (w wallClock, ok bool) {
	switch {
	case p.pattern != nil:
		return p.pattern.read(text, leapYear)
	case p.format == Spreadsheet:
		return readDayNumber(text)
	case readCalendar(asBytes(text), &w):
		return w, true
	case countDigits(text) != len(text):
		return readSpelled(text)
	}
	return readDigits(text)
}

// inYear gives w, which has no year, as it is in that one. The result may not be valid.
func (p *Parser) inYear(w wallClock, text string, year int) wallClock {
	if p.pattern == nil || !p.pattern.countsDays {
		w.year = year
		return w
	}
	if counted, ok := p.pattern.read(text, year); ok {
		return counted
	}
	return wallClock{}
}
