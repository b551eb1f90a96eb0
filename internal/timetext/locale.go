package timetext

import (
	"hash/crc32"
	"strings"
	"sync"
	"time"
)

// Locale stands for the way in which a topic writes its times: its zone, and its pattern if it has one.
// The zero Locale is UTC with no pattern. The others are hashes, and so the same in every process,
// which lets them be stored.
type Locale uint32

// patternBit is set in a Locale that has a pattern.
const patternBit = 1

// locales has the *Parser of each Locale. Only Weir files add to it.
var locales sync.Map

var plainParser = &Parser{zone: time.UTC}

// Locale gives the locale of the texts that p reads. A pattern is part of it only if
// nothing but a time would fit: it has a whole date, and is not all digits.
func (p *Parser) Locale() Locale {
	reader := &Parser{zone: p.zone}
	if p.pattern != nil && p.pattern.fitsOnlyTimes() {
		reader.format, reader.pattern = p.format, p.pattern
	}
	locale := Locale(crc32.ChecksumIEEE([]byte(p.zone.String()+" "+reader.format))) &^ patternBit
	if reader.pattern != nil {
		locale |= patternBit
	}
	locales.LoadOrStore(locale, reader)
	return locale
}

func (p *pattern) fitsOnlyTimes() bool {
	hasLiteral := false
	for _, piece := range p.pieces {
		hasLiteral = hasLiteral || piece.directive == 0
	}
	hasWholeDate := p.lacks == lacksNothing && !p.has("s") && p.has("dej")
	return hasWholeDate && (hasLiteral || p.has("Bbh"))
}

// HasPattern reports whether l reads times by a pattern too.
func (l Locale) HasPattern() bool { return l&patternBit != 0 }

// IsPlain reports whether l reads times as the zero Locale does.
func (l Locale) IsPlain() bool { return l.Zone() == time.UTC && !l.HasPattern() }

// Zone gives the zone of times that name none.
func (l Locale) Zone() *time.Location { return l.parser().zone }

func (l Locale) parser() *Parser {
	if l == 0 {
		return plainParser
	}
	if p, known := locales.Load(l); known {
		return p.(*Parser)
	}
	return plainParser
}

// ReadQuickly is a short cut for [Locale.Read]. It takes RFC 3339 and its nearest
// relatives where they need neither zone nor pattern, and gives nanoseconds since 1970.
func (l Locale) ReadQuickly(text string) (nanos int64, ok bool) {
	if l.HasPattern() {
		return 0, false
	}
	if nanos, ok := ParseWholeSecondUTC(text); ok {
		return nanos, true
	}
	var w wallClock
	if !readCalendar(asBytes(text), &w) {
		return 0, false
	}
	seconds := w.localSeconds() - int64(w.offset)
	needsZone := !w.hasOffset && l != 0
	return seconds*1e9 + w.nanos, !needsZone && IsInRange(seconds)
}

// Read takes text that fits l's pattern, or has a whole date in a spelling that needs none.
// Digits alone are no time.
func (l Locale) Read(text string) (m Moment, ok bool) {
	if nanos, ok := ParseWholeSecondUTC(text); ok {
		return Moment{Time: time.Unix(0, nanos).UTC(), NamesZone: true}, true
	}
	isSpelled := StartsLikeDate(text)
	if !isSpelled && !l.HasPattern() {
		return m, false
	}
	p := l.parser()
	var w wallClock
	if p.pattern != nil {
		w, ok = p.pattern.read(text, leapYear)
	}
	if !ok && isSpelled {
		w, ok = plainParser.read(strings.TrimSpace(text))
	}
	if !ok || w.lacks != lacksNothing {
		return m, false
	}
	return w.in(p.zone)
}

// shortestDate is the length of 1Mar2026.
const shortestDate = 8

// MayBeDate is a quick test that passes all text that [StartsLikeDate], also as a quoted JSON string.
// Most other text fails it on its length or its first two bytes.
func MayBeDate(text string) bool {
	return len(text) >= shortestDate && firstBytes[text[0]]&secondBytes[text[1]] != 0
}

// firstBytes and secondBytes share a bit where a date can start with the two.
var firstBytes, secondBytes = func() (first, second [256]uint16) {
	const digits = "0123456789"
	for bit, start := range [...][2]string{
		{digits, digits + " -/.,adfjmnorstADFJMNORST"},
		{"aA", "puPU"}, {"dfDF", "erER"}, {"jJ", "auAU"}, {"mM", "aoAO"}, {"nN", "oO"},
		{"oO", "cC"}, {"sS", "aeuAEU"}, {"tT", "huHU"}, {"wW", "eE"},
		{`"`, digits + "ADFJMNOSTWadfjmnostw"}, // text with escapes, as in 2026\/03\/01, keeps its quotes
	} {
		for _, c := range []byte(start[0]) {
			first[c] |= 1 << bit
		}
		for _, c := range []byte(start[1]) {
			second[c] |= 1 << bit
		}
	}
	return first, second
}()

// AsDay takes text that reads as t. If that is a date with no time of day, which
// is the same day in every zone, it gives the start of that day in UTC.
func AsDay(text string, t time.Time) (day time.Time, ok bool) {
	hour, minute, second := t.Clock()
	if hour+minute+second != 0 || strings.Contains(text, ":") {
		return day, false
	}
	return time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, time.UTC), true
}
