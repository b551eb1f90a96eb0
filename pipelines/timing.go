package pipelines

import (
	"cmp"
	"strconv"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/chrono"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/pipelines/internal/formula"
	"github.com/weir/weir/pipelines/internal/settings"
)

// timing is how events' times are read. Its formula is compiled for each
// pipeline anew, since each has a layout of its own.
type timing struct {
	formula flow.Formula // empty for the record's timestamp
	parser  *event.TimeParser
	reading string // the format and the zone, in words
	// style is that of all the times in the events. A topic that states none may inherit it from its writers.
	style      style
	statesZone bool
}

func (t timing) isStated() bool { return t.formula.Text != "" || t.statesZone }

func (l *loader) timing(formula flow.Formula, s timeReading) timing {
	t := timing{formula: formula, style: styleOf(s), statesZone: s.TimeZone.Node != nil}
	l.newScope().Expr(formula) // for its mistakes, even if nothing reads the topic
	if s.TimeFormat.Node != nil {
		t.reading += " read as " + strconv.Quote(t.style.format)
		if formula.Text == "" {
			l.report.Errorf(s.TimeFormat.Place,
				`"time_format" says how to read "time", and there is no "time" beside it: add one`)
		}
	}
	if s.TimeZone.Node != nil && l.zone(s.TimeZone) != time.UTC {
		t.reading += " in " + t.style.zone.String()
	}
	var err error
	if t.parser, err = event.NewTimeParser(t.style.format, t.style.zone); err != nil {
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
	if input.Time == nil {
		return
	}
	input.TimeText = input.Time.String() + t.reading
	zone := cmp.Or(t.style.zone, s.loader.topicNamed(input.Topic.Name).timing.style.zone)
	if parser, err := event.NewTimeParser(t.style.format, zone); err == nil {
		warn, place := s.loader.warn, s.place(t.formula)
		input.Times = formula.WithWarning(parser, func(message string) { warn(place, message) })
	}
}
