package event

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/timetext"
)

// The numbers that, as seconds, would lie in 1970, but are far more likely to be dates.
const (
	leastDayNumber, mostDayNumber = 30_000, 60_000 // a spreadsheet's days from 1982 to 2064
	leastEightDigits, endOf1970   = 10_000_000, 365 * 24 * 60 * 60
)

// mayBeDate reports whether a number is of a size that dates have when they are written as numbers.
func mayBeDate(n float64) bool {
	if n < endOf1970 {
		return n >= leastEightDigits || n > leastDayNumber && n < mostDayNumber
	}
	withMinutes := n >= 1900e8 && n < 2200e8 // like 202603010810
	withSeconds := n >= 1900e10 && n < 2200e10
	return withMinutes || withSeconds
}

func ambiguousNumber(v Value) error {
	return fmt.Errorf(`the number %s would be a time in 1970, so it needs a time_format: %q for a spreadsheet's `+
		`day numbers, a pattern such as "%%d%%m%%Y", or "%%s" for seconds since 1970`, shortJSON(v), timetext.Spreadsheet)
}

// isEpochText reports whether text is a quoted count of seconds or smaller units
// from our era. Digits of another length may be a date, like 20260403.
func isEpochText(text string) bool {
	b := asBytes(text)
	digits := skipDigits(b, 0)
	return digits >= 10 && digits%3 == 1 && at(b, 0) == '1' && skipNumber(b, 0) == len(b)
}

// sinceEpoch reads a count since 1970. Its size says whether it counts seconds, or milli-, micro- or nanoseconds.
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
		billionths := timetext.Billionths(fraction)
		if text[0] == '-' {
			billionths = -billionths
		}
		nanos = whole%perSecond*unit + billionths/perSecond
	}
	return timeAt(whole/perSecond, nanos, number)
}
