package timetext

import (
	"fmt"
	"math"
	"strings"
	"time"
)

// Moment is an instant of any year, with what is known of how it was read.
type Moment struct {
	// Time is in the zone in which it was read if the text names none, and else in UTC.
	Time time.Time
	// NamesZone says that the text has an offset or a zone's abbreviation.
	NamesZone bool
	ambiguity ambiguity
}

// ambiguity says why a time that names no zone is not exactly one instant.
type ambiguity uint8

const (
	unambiguous ambiguity = iota
	repeated
	skipped
)

// IsAmbiguous reports whether m was written in an hour that its zone's clocks repeat or skip.
func (m Moment) IsAmbiguous() bool { return m.ambiguity != unambiguous }

// Explain tells the user how an ambiguous time was read. The message shows it as source.
func (m Moment) Explain(source string) string {
	happened := "came twice in %s, as its clocks were put back, and is read as the first: %s"
	if m.ambiguity == skipped {
		happened = "never came in %s, as its clocks were put forward, and is read as if they had not been: %s"
	}
	return fmt.Sprintf("the time %s "+happened+". So are all such times; only an offset or the zone's "+
		"abbreviation can tell them apart", source, m.Time.Location(), m.Time.UTC().Format(time.RFC3339))
}

// Shorten cuts the source of a time to a length that suits a message.
func Shorten(source string) string {
	const most = 60
	if len(source) <= most {
		return source
	}
	return strings.ToValidUTF8(source[:most], "") + "…"
}

// IsInRange reports whether so many seconds since 1970 fit an int64 as nanoseconds.
func IsInRange(seconds int64) bool {
	const limit = math.MaxInt64 / int64(time.Second)
	return seconds > -limit && seconds < limit
}
