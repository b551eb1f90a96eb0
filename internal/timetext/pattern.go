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
	lacks  missingParts
	// countsDays says that the date is given by a week or a day of the year.
	countsDays bool
	fixed      *fixedForm // may be nil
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
			p.pieces = append(p.pieces, piece{literal: text[0]})
			text = text[1:]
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
	p.fixed = fixedFormOf(p.pieces)
	return p, nil
}

// has reports whether p has any of the directives.
func (p *pattern) has(directives string) bool {
	for _, piece := range p.pieces {
		if piece.directive != 0 && strings.IndexByte(directives, piece.directive) >= 0 {
			return true
		}
	}
	return false
}

// reading is what a pattern has found so far. At the end, resolve works the other fields into clock.
type reading struct {
	clock                  wallClock
	century, yearDay       int
	week, weekday          int  // Sunday is 0, and -1 none
	weekKind               byte // the directive that gave the week
	hasCentury             bool
	isEpoch                bool
	hasMeridiem, afternoon bool
}

// read matches text against p. A text with no year is read in the given one,
// which decides the date of a week or of a day of the year.
func (p *pattern) read(text string, year int) (w wallClock, ok bool) {
	if p.fixed != nil && p.fixed.read(asBytes(text), &w) {
		return w, true
	}
	c := cursor{rest: text}
	r := reading{clock: wallClock{year: year, month: 1, lacks: p.lacks}, weekday: -1}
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
	ok = c.rest == "" && r.resolve() && r.clock.isValid()
	return r.clock, ok
}

func (r *reading) readDirective(c *cursor, directive byte) {
	if c.peek(0) == ' ' && strings.IndexByte("dekl", directive) >= 0 {
		c.take(1)
	}
	switch directive {
	case 'Y', 'G':
		c.require(c.digits() >= 4) // 01/03/26 is not from the year 26
		r.clock.year = c.number(4, 0, 9999)
	case 'y', 'g':
		const firstYear = 1969
		r.clock.year = firstYear + (c.number(2, 0, 99)+100-firstYear%100)%100
	case 'C':
		r.century, r.hasCentury = c.number(2, 0, 99), true
	case 'm':
		r.clock.month = c.number(2, 1, 12)
	case 'B', 'b', 'h':
		r.clock.month = c.name(monthNames) + 1
	case 'd', 'e':
		r.clock.day = c.number(2, 1, 31)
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
		r.clock.hour = c.number(2, 0, 23)
	case 'I', 'l':
		r.clock.hour = c.number(2, 1, 12) % 12
	case 'p', 'P':
		r.hasMeridiem, r.afternoon = true, c.skip("pm")
		c.require(r.afternoon || c.skip("am"))
	case 'M':
		r.clock.minute = c.number(2, 0, 59)
	case 'S':
		r.clock.second = c.number(2, 0, 60)
	case 'f':
		r.clock.nanos = c.fraction()
	case 's':
		r.readSeconds(c)
	case 'Z':
		c.zone(&r.clock)
	case 'z':
		c.zone(&r.clock)
		c.require(r.clock.hasOffset)
	case 't', 'n':
		before := len(c.rest)
		c.skipSpaces()
		c.require(len(c.rest) < before)
	}
}

// readSeconds reads a count since 1970, which no zone changes.
func (r *reading) readSeconds(c *cursor) {
	const mostDigits = 11
	signWidth := len(c.rest) - len(strings.TrimPrefix(c.rest, "-"))
	digits := countDigits(c.rest[signWidth:])
	seconds, err := strconv.ParseInt(c.take(signWidth+digits), 10, 64)
	c.require(err == nil && digits <= mostDigits)
	r.clock.setTo(time.Unix(seconds, 0).UTC())
	r.isEpoch = true
}

// resolve works out the hour and the date. It fails on a day that the year lacks.
func (r *reading) resolve() bool {
	if r.isEpoch {
		r.clock.hasOffset, r.clock.offset = true, 0
	}
	if r.hasMeridiem {
		r.clock.setMeridiem(r.afternoon)
	}
	if r.hasCentury {
		r.clock.year = r.century*100 + r.clock.year%100
	}
	countsDays := r.yearDay != 0 || r.weekKind != 0
	if r.clock.day > 0 || !countsDays {
		r.clock.day = cmp.Or(r.clock.day, 1)
		return true
	}
	year, yearDay := r.clock.year, r.yearDay
	if yearDay == 0 {
		yearDay = r.dayOfWeeks()
	}
	date := time.Date(year, time.January, yearDay, 0, 0, 0, 0, time.UTC)
	r.clock.year, r.clock.month, r.clock.day = date.Year(), int(date.Month()), date.Day()
	return r.yearDay == 0 || r.clock.year == year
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
	weekday := time.Date(r.clock.year, time.January, inFirstWeek, 0, 0, 0, 0, time.UTC).Weekday()
	day := inFirstWeek - intoWeek(int(weekday)) + (r.week-1)*7
	if r.weekday >= 0 {
		day += intoWeek(r.weekday)
	}
	return day
}
