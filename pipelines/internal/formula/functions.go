package formula

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"regexp/syntax"
	"slices"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/spelling"
)

// Functions gives the functions that Weir adds to expr's.
func Functions() []flow.Function {
	type call = func([]event.Value) (event.Value, error)
	declare := func(name string, minArgs, maxArgs int, f call, example, doc string) flow.Function {
		spec := flow.Spec{Name: name, Doc: doc, Example: example}
		return flow.Function{Spec: spec, MinArgs: minArgs, MaxArgs: maxArgs, Call: f}
	}
	return []flow.Function{
		declare("geoDistance", 4, 4, geoDistance, "geoDistance(lat, lon, 55.68, 12.57)",
			"The distance in kilometres between two points, each given as latitude and longitude in degrees. "+
				"It is measured on a sphere with a radius of 6371 km."),
		declare("regex", 2, 2, regex(), "regex(line, `(?P<method>[A-Z]+) (?P<path>\\S+)`)",
			"The named groups of a pattern's first match in text, as an object, or nil if there is no match. "+
				"A group that took no part in the match is nil. Patterns are in RE2 syntax."),
		declare("parseTime", 2, 3, parseTime(nil), `parseTime(day, "%d/%m/%Y", "Europe/London")`,
			"Reads a time from text by a strftime pattern. A third argument names the zone of text that has none; "+
				"the default is the topic's. A date with no year lies nearest before the event's arrival."),
		declare("formatTime", 2, 3, formatTime(), `formatTime($time, "%H:%M", "Europe/Copenhagen")`,
			"Writes a time as text by a strftime pattern. A third argument names the zone; "+
				"the default is UTC, but text that names no zone stays in the topic's."),
		declare("round", 1, 2, round, "round(speed, 1)",
			"Rounds a number to so many decimals, or to a whole number. "+
				"Halves, as the number is written, go away from zero, and -2 decimals round to hundreds."),
		declare("sqrt", 1, 1, mathematical(math.Sqrt), "sqrt(x*x + y*y)",
			"The square root, or nil for a negative number."),
		declare("log", 1, 1, mathematical(math.Log), "log(price)",
			"The natural logarithm, or nil for a number that is not above zero."),
		declare("log10", 1, 1, mathematical(math.Log10), "10 * log10(power)",
			"The logarithm to base 10, or nil for a number that is not above zero."),
		declare("exp", 1, 1, mathematical(math.Exp), "exp(-age / 60)", "The number e raised to a power."),
		declare("sin", 1, 1, mathematical(math.Sin), "sin(angle)", "The sine of an angle in radians."),
		declare("cos", 1, 1, mathematical(math.Cos), "cos(angle)", "The cosine of an angle in radians."),
		declare("random", 0, 0, random, "random() < 0.01",
			"A number from 0 up to but not including 1. It follows from the event's place in arrival order "+
				"and from which call it is, so a replay draws the same numbers."),
	}
}

func mathematical(f func(float64) float64) func([]event.Value) (event.Value, error) {
	return func(args []event.Value) (event.Value, error) {
		number, ok := asNumber(args[0])
		if !ok {
			return null, errWrongKind
		}
		return event.Float(f(number.Float())), nil
	}
}

func geoDistance(args []event.Value) (event.Value, error) {
	const earthRadius, radians = 6371, math.Pi / 180
	if slices.ContainsFunc(args, func(v event.Value) bool { return !v.IsNumber() }) {
		return null, errWrongKind
	}
	lat1, lon1, lat2, lon2 := args[0].Float(), args[1].Float(), args[2].Float(), args[3].Float()
	if max(math.Abs(lat1), math.Abs(lat2)) > 90 {
		return null, fmt.Errorf("latitudes go from -90 to 90, but these are %v and %v; "+
			"each comes before its longitude", lat1, lat2)
	}
	north, east := math.Sin((lat2-lat1)*radians/2), math.Sin((lon2-lon1)*radians/2)
	haversine := north*north + math.Cos(lat1*radians)*math.Cos(lat2*radians)*east*east
	return event.Float(2 * earthRadius * math.Asin(math.Sqrt(min(haversine, 1)))), nil
}

// random gets two arguments from the compiler: a seed of the event's, and one of the call's.
func random(args []event.Value) (event.Value, error) {
	bits := scramble(scramble(uint64(args[0].Int())) ^ uint64(args[1].Int()))
	return event.Float(float64(bits>>11) / (1 << 53)), nil
}

// scramble is a step of the SplitMix64 generator.
func scramble(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

func compileRegex(pattern string) (*regexp.Regexp, error) {
	if len(pattern) > maxPatternLen {
		return nil, fmt.Errorf("a pattern may be at most %d KB long", maxPatternLen>>10)
	}
	compiled, err := regexp.Compile(pattern)
	if cause, ok := errors.AsType[*syntax.Error](err); ok {
		err = fmt.Errorf("the pattern %q is not valid: %s", spelling.Shorten(pattern, 60), cause.Code)
	}
	return compiled, err
}

func checkRegex(pattern string) error {
	_, err := compileRegex(pattern)
	return err
}

func regex() func([]event.Value) (event.Value, error) {
	patterns := newCache(compileRegex)
	return func(args []event.Value) (event.Value, error) {
		text, source, ok := both(asText, args[0], args[1])
		if !ok {
			return null, errWrongKind
		}
		pattern, err := patterns.get(source)
		if err != nil {
			return null, err
		}
		spans := pattern.FindStringSubmatchIndex(text)
		if spans == nil {
			return null, nil
		}
		groups := make([]event.Member, 0, pattern.NumSubexp())
		for i, name := range pattern.SubexpNames() {
			if name == "" {
				continue
			}
			// Alternatives may share a name; the one that matched counts.
			place := slices.IndexFunc(groups, func(m event.Member) bool { return m.Name == name })
			if place < 0 {
				place = len(groups)
				groups = append(groups, event.Member{Name: name})
			}
			if start := spans[2*i]; start >= 0 {
				groups[place].Value = event.String(text[start:spans[2*i+1]])
			}
		}
		return event.Object(groups...), nil
	}
}
