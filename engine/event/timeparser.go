package event

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/itchyny/timefmt-go"
)

// TimeParser reads times from values. It is safe for concurrent use.
type TimeParser struct {
	pattern string
	zone    *time.Location
}

// NewTimeParser makes a parser for a strftime pattern. With no pattern it reads
// RFC 3339, its everyday relatives, and numbers since 1970, whose size gives
// their unit. Times that name no zone are in zone, or in UTC if that is nil.
func NewTimeParser(strftime string, zone *time.Location) (*TimeParser, error) {
	p := &TimeParser{strings.TrimSpace(strftime), cmp.Or(zone, time.UTC)}
	if strftime == "" {
		return p, nil
	}
	if !strings.Contains(strftime, "%") {
		return nil, fmt.Errorf("%q is not a strftime pattern, such as %q", strftime, "%d/%m/%Y %H:%M")
	}
	sample := timefmt.Format(time.Date(2001, 11, 23, 14, 35, 46, 0, time.UTC), strftime)
	if _, err := timefmt.Parse(sample, strftime); err != nil {
		return nil, fmt.Errorf("the strftime pattern %q cannot be used: %w", strftime, err)
	}
	return p, nil
}

// Parse reads a time from text or a number. A time is given back as it is.
func (p *TimeParser) Parse(v Value) (Time, error) {
	if v.spelling == plain && p.pattern == "" {
		if t, ok := parseWholeSecondUTC(asBytes(v.text)); ok {
			return t, nil
		}
	}
	switch {
	case v.kind == KindTime:
		return v.Time(), nil
	case v.kind == KindNil:
		return 0, errors.New("the time is missing")
	case v.kind != KindString && !v.IsNumber():
		return 0, fmt.Errorf("%s is not a time", v.kind)
	case p.pattern != "":
		return p.parsePattern(v)
	case v.IsNumber():
		return sinceEpoch(v)
	}
	text := strings.TrimSpace(v.Text())
	if seconds, nanos, ok := parseCalendar(asBytes(text), p.zone); ok {
		return timeAt(seconds, nanos, v)
	}
	if isEpochText(text) {
		return sinceEpoch(numberOf(text))
	}
	return 0, unreadableTime{v}
}

// unreadableTime puts off its wording, since expressions try text as a time and move on.
type unreadableTime struct{ value Value }

func (e unreadableTime) Error() string {
	text := asBytes(strings.TrimSpace(e.value.Text()))
	switch digits := skipDigits(text, 0); {
	case digits == 4 && at(text, 4) == '-':
		return fmt.Sprintf("%s is not a valid time; if it is not meant to be like 2026-04-03T14:30:00Z, it needs a time_format", brief(e.value))
	case digits > 0 && digits <= 2 && strings.IndexByte("/.-", at(text, digits)) >= 0:
		return fmt.Sprintf("the time %s needs a time_format that says which is the day and which the month, such as \"%%d%[2]c%%m%[2]c%%Y\"", brief(e.value), text[digits])
	}
	return fmt.Sprintf("%s is not a time like 2026-04-03T14:30:00Z; other forms need a time_format", brief(e.value))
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

func (p *TimeParser) parsePattern(v Value) (Time, error) {
	text := strings.TrimSpace(asString(v.Bytes()))
	t, err := timefmt.ParseInLocation(text, p.pattern, p.zone)
	if err != nil || p.rolledOver(text, t) {
		return 0, fmt.Errorf("%s is not a time of the form %q", brief(v), p.pattern)
	}
	return timeAt(t.Unix(), int64(t.Nanosecond()), v)
}

// rolledOver reports whether t comes of a day that its month lacks: timefmt
// reads 31 February as 3 March. It did if the 31, changed to 01, gives 1 February.
func (p *TimeParser) rolledOver(text string, t time.Time) bool {
	if t.Day() > 3 || strings.Contains(p.pattern, "%s") {
		return false
	}
	monthBefore := time.Date(t.Year(), t.Month(), 0, 0, 0, 0, 0, time.UTC)
	if monthBefore.Day()+t.Day() > 31 {
		return false
	}
	day := strconv.Itoa(monthBefore.Day() + t.Day())
	for i := range len(text) {
		if strings.HasPrefix(text[i:], day) {
			first, err := timefmt.ParseInLocation(text[:i]+"01"+text[i+2:], p.pattern, p.zone)
			if err == nil && first.Day() == 1 && first.Month() == monthBefore.Month() && first.Year() == t.Year() {
				return true
			}
		}
	}
	return false
}

// timeAt checks that the time that was read from source is one that Time holds.
func timeAt(seconds, nanos int64, source Value) (Time, error) {
	const limit = math.MaxInt64 / int64(time.Second)
	if seconds <= -limit || seconds >= limit {
		return 0, outOfRange(source)
	}
	return Time(seconds*1e9 + nanos), nil
}

func outOfRange(source Value) error {
	return fmt.Errorf("the time %s is out of range: times go from the year 1678 to 2261", brief(source))
}

// isEpochText reports whether text is a quoted count of seconds or smaller units
// from our era. Digits of another length may be a date, like 20260403.
func isEpochText(text string) bool {
	b := asBytes(text)
	digits := skipDigits(b, 0)
	return digits >= 10 && digits%3 == 1 && at(b, 0) == '1' && skipNumber(b, 0) == len(b)
}

func sinceEpoch(number Value) (Time, error) {
	perSecond := int64(1e9)
	switch size := math.Abs(number.Float()); {
	case size < 1e11:
		perSecond = 1
	case size < 1e14:
		perSecond = 1e3
	case size < 1e17:
		perSecond = 1e6
	}
	whole, unit := number.Int(), 1e9/perSecond
	nanos := whole % perSecond * unit
	if number.kind == KindFloat {
		// Going by the decimal digits keeps .123 from becoming .122999906.
		text := number.text
		if text == "" || strings.ContainsAny(text, "eE") {
			text = strconv.FormatFloat(number.Float(), 'f', -1, 64)
		}
		integer, fraction, _ := strings.Cut(text, ".")
		whole, _ = strconv.ParseInt(integer, 10, 64) // too large gives the largest, which is out of range
		billionths, _ := readFraction(asBytes(fraction), 0)
		if text[0] == '-' {
			billionths = -billionths
		}
		nanos = whole%perSecond*unit + billionths/perSecond
	}
	return timeAt(whole/perSecond, nanos, number)
}
