package event

import (
	"hash/crc32"
	"strings"
	"sync"
	"time"
)

// Locale stands for the way in which a topic writes its times: its zone, and its pattern if it
// has one. Text carries the locale of the topic that it came from, and an array or object hands
// its own on to what it holds, so that whatever gets a value can tell which instant it means.
//
// The zero Locale is none: such text is in UTC. The others are hashes, and so the same in every
// process, which lets them be stored.
type Locale uint32

// hasPattern is set in a Locale that has one.
const hasPattern = 1

// locales has the *TimeParser of each Locale. Only Weir files add to it.
var locales sync.Map

var noLocale = &TimeParser{zone: time.UTC}

// Locale gives the locale of the texts that p reads. A pattern is part of it only if
// nothing but a time would fit: it has a whole date, and is not all digits.
func (p *TimeParser) Locale() Locale {
	reader := &TimeParser{zone: p.zone}
	if p.pattern != nil && p.pattern.isUnmistakable() {
		reader.format, reader.pattern = p.format, p.pattern
	}
	locale := Locale(crc32.ChecksumIEEE([]byte(p.zone.String()+" "+reader.format))) &^ hasPattern
	if reader.pattern != nil {
		locale |= hasPattern
	}
	locales.LoadOrStore(locale, reader)
	return locale
}

func (p *pattern) isUnmistakable() bool {
	hasLiteral := false
	for _, piece := range p.pieces {
		hasLiteral = hasLiteral || piece.directive == 0
	}
	return p.lacks == lacksNothing && !p.has("s") && p.has("dej") && (hasLiteral || p.has("Bbh"))
}

// IsPlain reports whether l reads times as the zero Locale does.
func (l Locale) IsPlain() bool { return l.Zone() == time.UTC && l&hasPattern == 0 }

// Zone gives the zone of times that name none.
func (l Locale) Zone() *time.Location { return l.parser().zone }

func (l Locale) parser() *TimeParser {
	if l == 0 {
		return noLocale
	}
	if p, known := locales.Load(l); known {
		return p.(*TimeParser)
	}
	return noLocale
}

func (v Value) hasRoomForLocale() bool { return v.kind == KindString || v.kind >= KindArray }

// Locale gives that of text, an array or an object.
func (v Value) Locale() Locale {
	if !v.hasRoomForLocale() {
		return 0
	}
	return Locale(v.bits)
}

// In gives v with the locale l, if it is of a kind that has one.
func (v Value) In(l Locale) Value {
	if v.hasRoomForLocale() {
		v.bits = uint64(l)
	}
	return v
}

// OrIn is In for a value that has no locale yet.
func (v Value) OrIn(l Locale) Value {
	if v.bits != 0 {
		return v
	}
	return v.In(l)
}

// AsTime gives a time, or the instant of text that is one: text that fits its locale's pattern,
// or has a whole date in a spelling that leaves no doubt. Digits alone are no time.
// The result is in the locale's zone if the text names none, and else in UTC.
func (v Value) AsTime() (t time.Time, ok bool) {
	if at, ok := v.plainTime(); ok {
		return at.UTC(), true
	}
	if !v.startsLikeTime() {
		return t, false
	}
	m, ok := v.moment()
	return m.Time, ok
}

// plainTime is a short cut for times, and for RFC 3339 text that needs no locale.
func (v Value) plainTime() (Time, bool) {
	if v.kind != KindString || v.bits&hasPattern != 0 {
		return Time(v.bits), v.kind == KindTime
	}
	if t, ok := parseWholeSecondUTC(asBytes(v.text)); ok {
		return t, true
	}
	var w wallClock
	if !readCalendar(asBytes(v.text), &w) || !w.hasOffset && v.bits != 0 {
		return 0, false
	}
	seconds := w.shown() - int64(w.offset)
	return Time(seconds*1e9 + w.nanos), isInRange(seconds)
}

// TimeDoubt says how v is read if it is a time in an hour that its zone repeats or skips. Else it is empty.
func (v Value) TimeDoubt() string {
	if m, ok := v.moment(); ok && m.doubt != noDoubt {
		return m.explain(v)
	}
	return ""
}

func (v Value) moment() (m moment, ok bool) {
	if v.kind != KindString || !v.MayBeTime() {
		return m, false
	}
	text := v.Text()
	if t, ok := parseWholeSecondUTC(asBytes(text)); ok {
		return moment{Time: t.UTC(), namesZone: true}, true
	}
	isSpelled := len(text) >= shortestDate && startsLikeDate(text)
	if !isSpelled && v.bits&hasPattern == 0 {
		return m, false
	}
	p := v.Locale().parser()
	var w wallClock
	if p.pattern != nil {
		w, ok = p.pattern.read(text, leapYear)
	}
	if !ok && isSpelled {
		w, ok = noLocale.read(strings.TrimSpace(text))
	}
	if !ok || w.lacks != lacksNothing {
		return m, false
	}
	return w.in(p.zone)
}

// shortestDate is the length of 1Mar2026.
const shortestDate = 8

// MayBeTime is a quick test of text for [Value.AsTime]. Most other text fails it on its length or its first two bytes.
func (v Value) MayBeTime() bool {
	return v.bits&hasPattern != 0 || len(v.text) >= shortestDate && firstBytes[v.text[0]]&secondBytes[v.text[1]] != 0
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

// InstantKey gives text that is a time in a form that all spellings of its instant share.
// It gives other values as they are.
func (v Value) InstantKey() Value {
	m, ok := v.moment()
	if !ok {
		return v
	}
	return AnyInstant(m.Time)
}

// DayKey is InstantKey for texts from several zones, in all of which a date with no time of day is the same day.
func (v Value) DayKey() Value {
	if m, ok := v.moment(); ok && isDay(v.Text(), m.Time) {
		return AnyInstant(asUTC(m.Time))
	}
	return v.InstantKey()
}

// InUTC respells text that is a time, and names its own zone, as Weir writes times. It gives other values as they are.
func (v Value) InUTC() Value {
	if v.kind != KindString || !v.MayBeTime() {
		return v
	}
	if _, isSpelledSo := parseWholeSecondUTC(asBytes(v.text)); isSpelledSo {
		return v
	}
	mayBeSpan := len(v.text) == len("2026-03-01 08:00-09:00") && v.text[10] == ' ' && v.text[16] == '-'
	if m, ok := v.moment(); ok && m.namesZone && !mayBeSpan {
		return String(m.UTC().Format(time.RFC3339Nano))
	}
	return v
}

// AnyInstant makes a time or, for a year that [Time] does not hold, the text that stands for it.
func AnyInstant(t time.Time) Value {
	if isInRange(t.Unix()) {
		return Instant(TimeOf(t))
	}
	return String(t.UTC().Format(time.RFC3339Nano))
}
