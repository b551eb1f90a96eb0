package timetext

import "strings"

// cursor reads the parts of a time off the front of a text. Once a part is not there, failed stays set.
type cursor struct {
	rest   string
	failed bool
}

var (
	monthNames = []string{
		"january", "february", "march", "april", "may", "june",
		"july", "august", "september", "october", "november", "december",
	}
	weekdayNames = []string{"sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"}
)

func isLetter(c byte) bool { return (c|0x20)-'a' < 26 }

func (c *cursor) peek(i int) byte { return at(asBytes(c.rest), i) }

// require fails the cursor unless the condition holds.
func (c *cursor) require(holds bool) { c.failed = c.failed || !holds }

func (c *cursor) take(n int) string {
	taken := c.rest[:n]
	c.rest = c.rest[n:]
	return taken
}

// skip passes over text, in either case, if it comes next.
func (c *cursor) skip(text string) bool {
	found := len(c.rest) >= len(text) && strings.EqualFold(c.rest[:len(text)], text)
	if found {
		c.take(len(text))
	}
	return found
}

// skipAny passes over the first of texts that comes next.
func (c *cursor) skipAny(texts ...string) bool {
	for _, text := range texts {
		if c.skip(text) {
			return true
		}
	}
	return false
}

// skipSpaces also passes over the no-break spaces that some locales put before AM and PM.
func (c *cursor) skipSpaces() {
	c.rest = strings.TrimLeft(c.rest, " \t\n\v\f\r\u00a0\u202f")
}

// digits counts the digits that come next, without reading them.
func (c *cursor) digits() int { return countDigits(c.rest) }

func countDigits(text string) (n int) {
	for n < len(text) && isDigit(text[n]) {
		n++
	}
	return n
}

// number reads up to width digits, whose value must lie from least to most.
func (c *cursor) number(width, least, most int) (n int) {
	count := 0
	for ; count < width && count < len(c.rest) && isDigit(c.rest[count]); count++ {
		n = n*10 + int(c.rest[count]-'0')
	}
	c.rest = c.rest[count:]
	c.require(count > 0 && n >= least && n <= most)
	return n
}

// fraction reads any number of digits, as billionths.
func (c *cursor) fraction() int64 {
	billionths, end := readFraction(asBytes(c.rest), 0)
	c.require(c.take(end) != "")
	return billionths
}

func (c *cursor) word() string {
	n := 0
	for isLetter(c.peek(n)) {
		n++
	}
	return c.take(n)
}

// name reads one of names, whole or as its first three letters, and gives its index.
func (c *cursor) name(names []string) int {
	for i, name := range names {
		if c.skip(name) || c.skip(name[:3]) {
			return i
		}
	}
	c.failed = true
	return 0
}

// offset reads an offset like +01, +0100, -3:30 or +01:00:00 into w.
func (c *cursor) offset(w *wallClock) {
	west := c.skip("-")
	c.require(west || c.skip("+"))
	hourWidth := 2
	if c.digits() == len("530") {
		hourWidth = 1
	}
	seconds := c.number(hourWidth, 0, 23) * 3600
	for _, unit := range [...]int{60, 1} {
		if c.peek(0) == ':' && isDigit(c.peek(1)) {
			c.take(1)
		} else if unit == 1 || c.digits() < 2 {
			break
		}
		c.require(c.digits() >= 2)
		seconds += c.number(2, 0, 59) * unit
	}
	if west {
		seconds = -seconds
	}
	w.offset, w.hasOffset = seconds, true
}

func (c *cursor) atOffset() bool { return (c.peek(0) == '+' || c.peek(0) == '-') && isDigit(c.peek(1)) }

// zone reads an offset, an abbreviation, or both as in GMT+2, into w.
func (c *cursor) zone(w *wallClock) {
	if c.atOffset() {
		c.offset(w)
		return
	}
	name := c.word()
	c.require(name != "")
	w.nameZone(name)
	if w.zoneName == "" && len(name) > 1 && c.atOffset() {
		c.offset(w)
	}
}
