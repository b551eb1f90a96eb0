package timetext

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// pattern is a strftime pattern, taken apart for reading. Libraries for that pass over the
// names of zones, cut fractions short, and take 31 February for a day in March.
type pattern struct {
	pieces []piece
	lacks  dateParts
	// countsDays says that the date is given by a week or a day of the year.
	countsDays bool
}

// piece is a directive, like the d of %d, or else one byte that must stand there.
type piece struct{ directive, literal byte }

const directives = "YyCGgmBbhAawuVUWdejHkIlPpMSsfZztn"

var shorthands = map[byte]string{
	'c': "%a %b %e %H:%M:%S %Y", '+': "%a %b %e %H:%M:%S %Z %Y", 'v': "%e-%b-%Y", 'r': "%I:%M:%S %p",
	'F': "%Y-%m-%d", 'D': "%m/%d/%y", 'x': "%m/%d/%y", 'T': "%H:%M:%S", 'X': "%H:%M:%S", 'R': "%H:%M",
}

func compilePattern(text string) (*pattern, error) {
	p := new(pattern)
	for text != "" {
		if text[0] != '%' {
			p.pieces, text = append(p.pieces, piece{literal: text[0]}), text[1:]
			continue
		}
		text = text[1:]
		if offset := strings.TrimLeft(text, ":"); strings.HasPrefix(offset, "z") {
			text = offset
		}
		if text == "" {
			return nil, errors.New(`it ends in a stray "%"`)
		}
		directive := text[0]
		text = shorthands[directive] + text[1:]
		switch {
		case directive == '%':
			p.pieces = append(p.pieces, piece{literal: '%'})
		case strings.IndexByte(directives, directive) >= 0:
			p.pieces = append(p.pieces, piece{directive: directive})
		case shorthands[directive] == "":
			return nil, fmt.Errorf("%q is not a directive for reading", "%"+string(rune(directive)))
		}
	}
	switch {
	case p.has("V") && !p.has("Gg") && !p.has("dej"), p.has("Gg") && p.has("dejUW"):
		return nil, errors.New(`ISO weeks, "%V", go with ISO years, "%G", and all else with "%Y"`)
	case p.has("YyCGgs"):
	case p.has("mBbhjUW"):
		p.lacks = lacksYear
	case p.has("de"):
		p.lacks = lacksMonth
	default:
		p.lacks = lacksDay
	}
	p.countsDays = p.has("jUW") && !p.has("de")
	return p, nil
}

func (p *pattern) has(directives string) bool {
	for _, piece := range p.pieces {
		if piece.directive != 0 && strings.IndexByte(directives, piece.directive) >= 0 {
			return true
		}
	}
	return false
}

// reading is what a pattern has found so far. The parts beside the wall clock are resolved at the end.
type reading struct {
	wallClock
	century, yearDay   int
	week, weekday      int  // Sunday is 0, and -1 none
	weekKind           byte // the directive that gave the week
	hasCentury         bool
	isEpoch            bool
	hasHalf, afternoon bool
}

// read gives a text that has no year the one given, on which the date of a week or of a day's number depends.
func (p *pattern) read(text string, year int) (w wallClock, ok bool) {
	c := cursor{rest: text}
	r := reading{wallClock: wallClock{year: year, month: 1, lacks: p.lacks}, weekday: -1}
	for _, piece := range p.pieces {
		switch {
		case piece.directive != 0:
			r.readDirective(&c, piece.directive)
		case c.rest == "" || c.rest[0] != piece.literal:
			return w, false
		default:
			c.take(1)
		}
		if c.failed {
			return w, false
		}
	}
	ok = c.rest == "" && r.resolve() && r.isValid()
	return r.wallClock, ok
}

func (r *reading) readDirective(c *cursor, directive byte) {
	if c.peek(0) == ' ' && strings.IndexByte("dekl", directive) >= 0 {
		c.take(1)
	}
	switch directive {
	case 'Y', 'G':
		c.need(c.digits() >= 4) // 01/03/26 is not from the year 26
		r.year = c.number(4, 0, 9999)
	case 'y', 'g':
		const firstYear = 1969
		r.year = firstYear + (c.number(2, 0, 99)+100-firstYear%100)%100
	case 'C':
		r.century, r.hasCentury = c.number(2, 0, 99), true
	case 'm':
		r.month = c.number(2, 1, 12)
	case 'B', 'b', 'h':
		r.month = c.name(monthNames) + 1
	case 'd', 'e':
		r.day = c.number(2, 1, 31)
	case 'j':
		r.yearDay = c.number(3, 1, 366)
	case 'A', 'a':
		r.weekday = c.name(weekdayNames)
	case 'w', 'u':
		r.weekday = c.number(1, 0, 7) % 7
	case 'V', 'U', 'W':
		r.week, r.weekKind = c.number(2, 0, 53), directive
	default:
		r.readClockDirective(c, directive)
	}
	if (directive == 'G' || directive == 'g') && r.weekKind == 0 {
		r.week, r.weekKind = 1, 'V'
	}
}

func (r *reading) readClockDirective(c *cursor, directive byte) {
	switch directive {
	case 'H', 'k':
		r.hour = c.number(2, 0, 23)
	case 'I', 'l':
		r.hour = c.number(2, 1, 12) % 12
	case 'p', 'P':
		r.hasHalf, r.afternoon = true, c.skip("pm")
		c.need(r.afternoon || c.skip("am"))
	case 'M':
		r.minute = c.number(2, 0, 59)
	case 'S':
		r.second = c.number(2, 0, 60)
	case 'f':
		r.nanos = c.fraction()
	case 's':
		r.readSeconds(c)
	case 'Z':
		c.zone(&r.wallClock)
	case 'z':
		c.zone(&r.wallClock)
		c.need(r.hasOffset)
	case 't', 'n':
		before := len(c.rest)
		c.skipSpaces()
		c.need(len(c.rest) < before)
	}
}

// readSeconds reads a count since 1970, which no zone changes.
func (r *reading) readSeconds(c *cursor) {
	const mostDigits = 11
	signWidth := len(c.rest) - len(strings.TrimPrefix(c.rest, "-"))
	digits := countDigits(c.rest[signWidth:])
	seconds, err := strconv.ParseInt(c.take(signWidth+digits), 10, 64)
	c.need(err == nil && digits <= mostDigits)
	r.setTo(time.Unix(seconds, 0).UTC())
	r.isEpoch = true
}

// resolve works out the hour and the date. It fails on a day that the year lacks.
func (r *reading) resolve() bool {
	if r.isEpoch {
		r.hasOffset, r.offset = true, 0
	}
	if r.hasHalf {
		r.setHalf(r.afternoon)
	}
	if r.hasCentury {
		r.year = r.century*100 + r.year%100
	}
	if r.day > 0 || r.yearDay == 0 && r.weekKind == 0 {
		r.day = cmp.Or(r.day, 1)
		return true
	}
	year, yearDay := r.year, r.yearDay
	if yearDay == 0 {
		yearDay = r.dayOfWeeks()
	}
	date := time.Date(year, time.January, yearDay, 0, 0, 0, 0, time.UTC)
	r.year, r.month, r.day = date.Year(), int(date.Month()), date.Day()
	return r.yearDay == 0 || r.year == year
}

// dayOfWeeks gives the day of the year, which may lie outside it, that the week and the weekday name.
func (r *reading) dayOfWeeks() int {
	weekStart, inFirstWeek := int(time.Monday), 7 // week 1 is the one that holds this day of January
	switch r.weekKind {
	case 'U':
		weekStart = int(time.Sunday)
	case 'V':
		inFirstWeek = 4
	}
	intoWeek := func(weekday int) int { return (weekday - weekStart + 7) % 7 }
	weekday := time.Date(r.year, time.January, inFirstWeek, 0, 0, 0, 0, time.UTC).Weekday()
	day := inFirstWeek - intoWeek(int(weekday)) + (r.week-1)*7
	if r.weekday >= 0 {
		day += intoWeek(r.weekday)
	}
	return day
}
