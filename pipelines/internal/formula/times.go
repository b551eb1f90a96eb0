package formula

import (
	"fmt"
	"strings"
	"time"

	"github.com/itchyny/timefmt-go"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/chrono"
	"github.com/weir/weir/internal/spelling"
	"github.com/weir/weir/internal/timetext"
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

// WithWarning gives a parser like the one given that calls warn for the first time in a repeated or skipped hour.
func WithWarning(parser *event.TimeParser, warn func(message string)) *event.TimeParser {
	return (*event.TimeParser)((*timetext.Parser)(parser).WithWarning(warn))
}

func needsArrival(parser *event.TimeParser) bool { return (*timetext.Parser)(parser).NeedsArrival() }

// timezone gives back the name of a zone, once it is known to be one.
func timezone() func(event.Value) (event.Value, error) {
	zones := newCache(loadZone)
	return func(name event.Value) (event.Value, error) {
		_, err := zoneAt(zones, []event.Value{name}, 0, time.UTC)
		return name, err
	}
}

// zoneAt loads the zone that args[i] names, or gives absent if there are not so many.
func zoneAt(zones *cache[*time.Location], args []event.Value, i int, absent *time.Location) (*time.Location, error) {
	switch {
	case i >= len(args):
		return absent, nil
	case args[i].Kind() != event.KindString:
		return nil, errWrongKind
	}
	return zones.get(args[i].Text())
}

// timeDetector has no pattern, and so cannot fail to be made.
var timeDetector, _ = event.NewTimeParser("", time.UTC)

// readTime reads what a topic's time does, in v's locale.
func readTime(v event.Value) (time.Time, error) {
	if t, ok := v.AsTime(); ok {
		return t, nil
	}
	if v.Locale() == 0 {
		return timeDetector.ParseAnyYear(v, event.MinTime)
	}
	parser, _ := event.NewTimeParser("", zoneOf(v))
	return parser.ParseAnyYear(v, event.MinTime)
}

// date reads what a topic's time does, or goes by one of Go's layouts, as expr's does.
func date() func([]event.Value) (event.Value, error) {
	zones := newCache(loadZone)
	return func(args []event.Value) (event.Value, error) {
		if len(args) > 1 {
			zone, err := zoneAt(zones, args, 2, zoneOf(args[1]))
			if err != nil {
				return null, err
			}
			return dateByLayout(args[0], args[1], zone)
		}
		t, err := readTime(args[0])
		if err == nil {
			return event.AnyInstant(t), nil
		}
		if args[0].IsNumber() {
			return null, fmt.Errorf("%w; parseTime takes the same", err)
		}
		for _, layout := range [...]string{time.RFC822, time.RFC850} {
			if v, err := dateByLayout(args[0], event.String(layout), zoneOf(args[0])); err == nil {
				return v, nil
			}
		}
		return null, fmt.Errorf("cannot read %s as a time; parseTime takes a pattern and a zone", describe(args[0]))
	}
}

// dateByLayout leaves the zone to a TimeParser, as Go's rules for abbreviations and repeated hours are not ours.
func dateByLayout(text, layout event.Value, zone *time.Location) (event.Value, error) {
	if text.Kind() != event.KindString || layout.Kind() != event.KindString {
		return null, errWrongKind
	}
	t, err := time.ParseInLocation(layout.Text(), text.Text(), time.UTC)
	if err != nil {
		return null, errWrongKind
	}
	if strings.Contains(layout.Text(), "-07") || strings.Contains(layout.Text(), "Z07") {
		return event.AnyInstant(t), nil
	}
	shown := t.Format("2006-01-02 15:04:05.999999999")
	if strings.Contains(layout.Text(), "MST") {
		shown += t.Format(" MST")
	}
	parser, _ := event.NewTimeParser("", zone)
	t, err = parser.ParseAnyYear(event.String(shown), event.MinTime)
	return event.AnyInstant(t), err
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

// parseTime may get the event's arrival from the compiler, as a time after its other arguments.
func parseTime(warn func(string)) func([]event.Value) (event.Value, error) {
	zones := newCache(loadZone)
	parsers := newCache(func(pattern string) (*cache[*event.TimeParser], error) {
		return newCache(func(name string) (*event.TimeParser, error) {
			zone, err := zones.get(name)
			if err != nil {
				return nil, err
			}
			parser, err := event.NewTimeParser(pattern, zone)
			if err != nil {
				return nil, err
			}
			return WithWarning(parser, warn), nil
		}), checkTimePattern(pattern)
	})
	return func(args []event.Value) (event.Value, error) {
		arrived := event.MinTime
		if last := len(args) - 1; last > 1 && args[last].Kind() == event.KindTime {
			args, arrived = args[:last], args[last].Time()
		}
		zone, err := zoneAt(zones, args, 2, zoneOf(args[1]))
		if err != nil {
			return null, err
		}
		if args[1].Kind() != event.KindString {
			return null, errWrongKind
		}
		byZone, err := parsers.get(args[1].Text())
		if err != nil {
			return null, err
		}
		parser, err := byZone.get(zone.String())
		if err != nil {
			return null, err
		}
		if !needsArrival(parser) {
			arrived = event.MinTime // times of day stay on one date, so that they can be subtracted
		}
		t, err := parser.ParseAnyYear(args[0], arrived)
		return event.AnyInstant(t), err
	}
}

// arrivalFor gives the argument that parseTime needs beside its own, unless its pattern is known to have a year.
func arrivalFor(pattern *term) []*term {
	parser, err := event.NewTimeParser(pattern.value.Text(), nil)
	if pattern.constant && (err != nil || !needsArrival(parser)) {
		return nil
	}
	return []*term{leaf(func(row *event.Row) (event.Value, error) {
		switch {
		case row.Event == nil:
			return event.Instant(row.Time), nil
		case row.Event.Arrived == 0: // a key is read before its event arrives
			return event.Instant(event.MinTime), nil
		}
		return event.Instant(row.Event.Arrived), nil
	})}
}

func formatTime() func([]event.Value) (event.Value, error) {
	zones := newCache(loadZone)
	return func(args []event.Value) (event.Value, error) {
		t, err := readTime(args[0])
		if err != nil || args[1].Kind() != event.KindString || args[1].Size() > maxPatternLen {
			return null, errWrongKind
		}
		zone, err := zoneAt(zones, args, 2, t.Location())
		if err != nil {
			return null, err
		}
		return event.String(timefmt.Format(t.In(zone), args[1].Text())), nil
	}
}
