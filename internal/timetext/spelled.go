package timetext

import "strings"

// StartsLikeDate passes every text that is a whole date with no pattern, and little else.
func StartsLikeDate(text string) bool {
	if len(text) < shortestDate {
		return false
	}
	if !isDigit(text[0]) {
		return startsWithName(text)
	}
	if isDigit(text[1]) && isDigit(text[2]) {
		if !isDigit(text[3]) {
			return false
		}
		isCompact := len(text) >= len("20260301T0810") && text[8] == 'T'
		return isDateSeparator(text[4]) || isCompact || startsWithName(text[4:])
	}
	dayEnds := isDateSeparator(text[1]) || isDateSeparator(text[2])
	if !dayEnds && (isDigit(text[3]) || isDigit(text[2])) {
		return false // as are most hexadecimal identifiers
	}
	c := cursor{rest: text}
	c.take(c.digits())
	c.skipOrdinal()
	c.skipSeparators()
	return startsWithName(c.rest)
}

// startsWithName reports whether text starts with three letters of a month or weekday.
func startsWithName(text string) bool {
	if len(text) < 3 {
		return false
	}
	switch lower := [3]byte{text[0] | 0x20, text[1] | 0x20, text[2] | 0x20}; string(lower[:]) {
	case "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
		"mon", "tue", "wed", "thu", "fri", "sat", "sun":
		return true
	}
	return false
}

func isDateSeparator(c byte) bool { return c == ' ' || c == '-' || c == '/' || c == '.' || c == ',' }

func (c *cursor) skipSeparators() {
	for isDateSeparator(c.peek(0)) {
		c.take(1)
	}
}

// skipOrdinal passes over the end of 1st, 2nd, 3rd or 4th of.
func (c *cursor) skipOrdinal() {
	if !isLetter(c.peek(0)) {
		return
	}
	if c.skipAny("st", "nd", "rd", "th") {
		c.skip(" of")
	}
}

// readSpelled reads the spellings that can mean only one date: the year comes first, or the month has its
// English name. That covers mail, HTTP, access logs, syslog, and what most languages print.
func readSpelled(text string) (w wallClock, ok bool) {
	c := cursor{rest: text}
	if c.digits() == len("20060102") {
		c.compact(&w)
	} else {
		c.spelledDate(&w)
		c.spelledClock(&w)
	}
	c.spelledEnd(&w)
	return w, !c.failed && w.isValid()
}

// compact reads 20060102T150405, of which the seconds or the whole time of day may be left out.
func (c *cursor) compact(w *wallClock) {
	w.year, w.month, w.day = c.number(4, 0, 9999), c.number(2, 1, 12), c.number(2, 1, 31)
	c.skip("T")
	if c.rest == "" {
		return
	}
	c.require(c.digits() == len("1504") || c.digits() == len("150405"))
	w.hour, w.minute = c.number(2, 0, 23), c.number(2, 0, 59)
	if c.digits() > 0 {
		c.seconds(w)
	}
}

func (c *cursor) seconds(w *wallClock) {
	c.require(c.digits() == 2)
	w.second = c.number(2, 0, 60)
	if isDecimalPoint(c.peek(0)) && isDigit(c.peek(1)) {
		c.take(1)
		w.nanos = c.fraction()
	}
}

// leapYear stands in for a year that is not known yet, so that 29 February is valid.
const leapYear = 2000

func (c *cursor) spelledDate(w *wallClock) {
	afterWeekday := *c
	firstWord := afterWeekday.word()
	if indexOfName(firstWord, weekdayNames) >= 0 {
		*c = afterWeekday
		c.skipSeparators()
	}
	switch c.digits() {
	case 4:
		w.year = c.number(4, 0, 9999)
		w.month, w.day = c.month(true), c.day()
		return
	case 0:
		w.month, w.day = c.month(false), c.day()
	default:
		w.day, w.month = c.day(), c.month(false)
	}
	afterYear := *c
	afterYear.skipSeparators()
	if afterYear.digits() == 4 {
		*c = afterYear
		w.year = c.number(4, 0, 9999)
	} else {
		w.year, w.lacks = leapYear, lacksYear
	}
}

func (c *cursor) month(mayBeNumber bool) int {
	c.skipSeparators()
	if mayBeNumber && c.digits() > 0 {
		c.require(c.digits() <= 2)
		return c.number(2, 1, 12)
	}
	return indexOfName(c.word(), monthNames) + 1
}

func (c *cursor) day() int {
	c.skipSeparators()
	c.require(c.digits() <= 2)
	day := c.number(2, 1, 31)
	c.skipOrdinal()
	return day
}

// indexOfName finds the name that starts with word, which needs three letters or more. Otherwise it gives -1.
func indexOfName(word string, names []string) int {
	for i, name := range names {
		if len(word) >= 3 && len(word) <= len(name) && strings.EqualFold(word, name[:len(word)]) {
			return i
		}
	}
	return -1
}

// spelledClock reads the time of day, unless the text ends with a whole date.
func (c *cursor) spelledClock(w *wallClock) {
	start := *c
	c.skipAny("T", ":", ", ", " at ", " - ", " @ ")
	c.skipSpaces()
	if n := c.digits(); n == 0 || n > 2 || c.peek(n) != ':' {
		*c = start
		c.require(w.lacks == lacksNothing && c.rest == "")
		return
	}
	w.hour = c.number(2, 0, 23)
	c.skip(":")
	c.require(c.digits() == 2)
	w.minute = c.number(2, 0, 59)
	if c.skip(":") {
		c.seconds(w)
	}
	after := *c
	after.skipSpaces()
	afternoon := after.skipAny("pm", "p.m.")
	hasMeridiem := afternoon || after.skipAny("am", "a.m.")
	if hasMeridiem && !isLetter(after.peek(0)) {
		*c = after
		c.require(w.hour <= 12)
		w.setMeridiem(afternoon)
	}
}

// setMeridiem converts an hour of the twelve-hour clock.
func (w *wallClock) setMeridiem(afternoon bool) {
	w.hour %= 12
	if afternoon {
		w.hour += 12
	}
}

// spelledEnd reads what may follow the time of day: a zone, the year, and a remark on the offset,
// as in "+0100 CET", "GMT+0100 (Central European Time)" and "+01:00[Europe/Paris]".
func (c *cursor) spelledEnd(w *wallClock) {
	for c.skipSpaces(); c.rest != "" && !c.failed; c.skipSpaces() {
		first, last := c.rest[0], c.rest[len(c.rest)-1]
		isRemark := first == '(' && last == ')' || first == '[' && last == ']'
		switch {
		case isRemark && w.hasOffset:
			c.rest = ""
		case c.digits() == 4 && w.lacks == lacksYear:
			w.year, w.lacks = c.number(4, 0, 9999), lacksNothing
		case c.atOffset():
			c.require(w.offset == 0)
			c.offset(w)
		default:
			c.require(w.zoneName == "")
			c.zone(w)
			c.require(isAbbreviation(w.zoneName))
		}
	}
}

func isAbbreviation(name string) bool {
	if name == "" {
		return true
	}
	isUpperCase := name[0] <= 'Z' && name[len(name)-1] <= 'Z'
	return isUpperCase && len(name) >= 3 && len(name) <= 5
}
