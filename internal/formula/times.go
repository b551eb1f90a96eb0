package formula

import (
	"fmt"
	"time"

	"github.com/itchyny/timefmt-go"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/chrono"
	"github.com/weir/weir/internal/spelling"
)

func loadZone(name string) (*time.Location, error) {
	zone, ok := chrono.Zone(name)
	if !ok {
		return nil, fmt.Errorf("unknown time zone %q: %s", spelling.Shorten(name, 60), chrono.ZoneHint)
	}
	return zone, nil
}

func checkZone(name string) error {
	_, err := loadZone(name)
	return err
}

func checkTimePattern(pattern string) error {
	_, err := event.NewTimeParser(pattern, time.UTC)
	return err
}

// timezone gives back the name of a zone, once it is known to be one.
func timezone() func(event.Value) (event.Value, error) {
	zones := newCache(loadZone)
	return func(name event.Value) (event.Value, error) {
		_, err := zoneAt(zones, []event.Value{name}, 0)
		return name, err
	}
}

// zoneAt loads the zone that args[i] names, or UTC if there are not so many.
func zoneAt(zones *cache[*time.Location], args []event.Value, i int) (*time.Location, error) {
	switch {
	case i >= len(args):
		return time.UTC, nil
	case args[i].Kind() != event.KindString:
		return nil, errUnfit
	}
	return zones.get(args[i].Text())
}

// date reads what a topic's time does, and leaves Go's layouts to expr.
func date(byLayout func([]event.Value) (event.Value, error)) func([]event.Value) (event.Value, error) {
	zones := newCache(loadZone)
	return func(args []event.Value) (event.Value, error) {
		if len(args) > 1 {
			if _, err := zoneAt(zones, args, 2); err != nil {
				return null, err
			}
			return byLayout(args)
		}
		if t, err := timeDetector.Parse(args[0]); err == nil {
			return event.Instant(t), nil
		}
		if v, err := byLayout(args); err == nil {
			return v, nil
		}
		return null, fmt.Errorf("cannot read %s as a time from the years 1678 to 2261; parseTime takes a pattern", describe(args[0]))
	}
}

// toDuration takes seconds, or text as in the rest of a Weir file, which adds d and w to Go's units.
func toDuration(v event.Value) (event.Value, error) {
	if d, ok := asDuration(v); ok {
		return event.Duration(d), nil
	}
	d, err := chrono.ParseDuration(v.Text())
	if err != nil {
		return null, fmt.Errorf(`%s is not a duration like "90s", "1h30m" or "7d", of at most 292 years`, describe(v))
	}
	return event.Duration(d), nil
}

func parseTime() func([]event.Value) (event.Value, error) {
	zones := newCache(loadZone)
	parsers := newCache(func(pattern string) (*cache[*event.TimeParser], error) {
		return newCache(func(name string) (*event.TimeParser, error) {
			zone, err := zones.get(name)
			if err != nil {
				return nil, err
			}
			return event.NewTimeParser(pattern, zone)
		}), checkTimePattern(pattern)
	})
	return func(args []event.Value) (event.Value, error) {
		zone, err := zoneAt(zones, args, 2)
		if err != nil {
			return null, err
		}
		if args[1].Kind() != event.KindString {
			return null, errUnfit
		}
		byZone, err := parsers.get(args[1].Text())
		if err != nil {
			return null, err
		}
		parser, err := byZone.get(zone.String())
		if err != nil {
			return null, err
		}
		t, err := parser.Parse(args[0])
		return event.Instant(t), err
	}
}

func formatTime() func([]event.Value) (event.Value, error) {
	zones := newCache(loadZone)
	return func(args []event.Value) (event.Value, error) {
		zone, err := zoneAt(zones, args, 2)
		if err != nil {
			return null, err
		}
		t, err := timeDetector.Parse(args[0])
		if err != nil || args[1].Kind() != event.KindString || args[1].Size() > maxPatternLen {
			return null, errUnfit
		}
		return event.String(timefmt.Format(t.UTC().In(zone), args[1].Text())), nil
	}
}
