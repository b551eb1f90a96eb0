package pipelines

import (
	"strconv"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/chrono"
	"github.com/weir/weir/internal/pipelines/internal/settings"
	"github.com/weir/weir/internal/plan"
)

// timing is how events' times are read. Its formula is compiled for each
// pipeline anew, since each has a layout of its own.
type timing struct {
	formula flow.Formula // empty for the record's timestamp
	parser  *event.TimeParser
	reading string // the format and the zone, in words
}

func (l *loader) timing(formula flow.Formula, s timeReading) timing {
	t := timing{formula: formula}
	l.newScope().Expr(formula) // for its mistakes, even if nothing reads the topic
	for key, given := range map[string]settings.Word{"time_format": s.TimeFormat, "time_zone": s.TimeZone} {
		if given.Node != nil && formula.Text == "" {
			l.report.Errorf(given.Place, `%q says how to read "time", and there is no "time" beside it: add one`, key)
		}
	}
	format, zone := "", time.UTC
	if s.TimeFormat.Node != nil {
		format = s.TimeFormat.Text
		t.reading += " read as " + strconv.Quote(format)
	}
	if s.TimeZone.Node != nil {
		zone = l.zone(s.TimeZone)
	}
	if zone != time.UTC {
		t.reading += " in " + zone.String()
	}
	var err error
	if t.parser, err = event.NewTimeParser(format, zone); err != nil {
		l.report.Errorf(s.TimeFormat.Place, `"time_format" is wrong: %s`, s.TimeFormat.Redact(err.Error()))
	}
	return t
}

func (l *loader) zone(name settings.Word) *time.Location {
	zone, ok := chrono.Zone(name.Text)
	if !ok {
		l.report.Errorf(name.Place, "unknown time zone %s: %s", name.Quote(), chrono.ZoneHint)
	}
	return zone
}

func (t timing) apply(input *plan.Input, s *scope) {
	input.Time, input.Times, input.TimeText = s.Expr(t.formula), t.parser, "the record's timestamp"
	if input.Time != nil {
		input.TimeText = input.Time.String() + t.reading
	}
}
