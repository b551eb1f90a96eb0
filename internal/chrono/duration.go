// Package chrono reads durations and time zones as a Weir file writes them, in settings and in expressions.
package chrono

import (
	"errors"
	"math"
	"strings"
	"time"
)

// The errors of [ParseDuration]. They do not quote the text, which may be a secret.
var (
	ErrSyntax  = errors.New("write it like 500ms, 10s, 1h30m, 7d or 2w")
	ErrTooLong = errors.New("the longest is about 292 years")
)

// DurationPattern matches the usual ways to write a duration, for editors.
const DurationPattern = `^-?(\d*\.?\d+(ns|us|µs|ms|s|m|h|d|w))+$`

const (
	digits = "0123456789."
	day    = 24 * time.Hour
)

// ParseDuration reads Go's durations, and days and weeks.
func ParseDuration(text string) (total time.Duration, err error) {
	rest, negative := strings.CutPrefix(text, "-")
	if !negative {
		rest = strings.TrimPrefix(rest, "+")
	}
	if rest == "0" {
		return 0, nil
	}
	for more := true; more; more = rest != "" {
		var term time.Duration
		if term, rest, err = cutTerm(rest); err != nil {
			return 0, err
		}
		total += term
		if total < 0 {
			return 0, ErrTooLong
		}
	}
	if negative {
		return -total, nil
	}
	return total, nil
}

// cutTerm reads the number and unit that text starts with.
func cutTerm(text string) (term time.Duration, rest string, err error) {
	unit := strings.TrimLeft(text, digits)
	number := text[:len(text)-len(unit)]
	if i := strings.IndexAny(unit, digits); i >= 0 {
		unit, rest = unit[:i], unit[i:]
	}
	times := time.Duration(1)
	switch unit {
	case "d":
		unit, times = "h", day/time.Hour
	case "w":
		unit, times = "h", 7*day/time.Hour
	case "ns", "us", "µs", "μs", "ms", "s", "m", "h":
	default:
		return 0, "", ErrSyntax
	}
	if points := strings.Count(number, "."); points > 1 || points == len(number) {
		return 0, "", ErrSyntax
	}
	term, err = time.ParseDuration(number + unit)
	if err != nil || term > math.MaxInt64/times {
		return 0, "", ErrTooLong
	}
	return term * times, rest, nil
}
