package pipelines

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/chrono"
	"github.com/weir/weir/pipelines/internal/formula"
	"github.com/weir/weir/pipelines/internal/settings"
)

// inheritLocales gives a topic with no time settings the zone and format of the pipelines that
// write it, if they agree. Their rows still hold times as the texts that they read.
func (l *loader) inheritLocales(pipelines settings.Named[pipelineSettings]) {
	writers := map[*topic][]pipelineSettings{}
	for _, declared := range pipelines {
		id := declared.Value.id(declared.Key).Text
		written := []*topic{l.topicNamed(id + lateSuffix), l.topicNamed(id + failedSuffix)}
		for _, output := range declared.Value.To {
			written = append(written, l.writtenTopic(output.Topic))
		}
		for _, t := range written {
			writers[t] = append(writers[t], declared.Value)
		}
	}
	var inherit func(t *topic)
	inherit = func(t *topic) {
		own := writers[t]
		delete(writers, t) // which also ends a cycle
		if len(own) == 0 || t.fed || t.timing.isStated() {
			return
		}
		var styles []style
		for _, writer := range own {
			for _, name := range writer.From {
				from := l.writtenTopic(name)
				inherit(from)
				styles = append(styles, styleOf(writer.timeReading).over(from.timing.style))
			}
		}
		styles = slices.CompactFunc(styles, style.equal)
		if len(styles) == 1 {
			t.timing.style = styles[0]
		}
	}
	for _, name := range slices.Sorted(maps.Keys(l.topics)) {
		inherit(l.topics[name])
	}
}

// scopeOver makes a scope for expressions that read the events of one topic, outside a pipeline.
func (l *loader) scopeOver(t *topic) *scope {
	s := l.newScope()
	if locale := t.timing.style.locale(); !formula.IsPlain(locale) {
		s.locales.Default = locale
	}
	return s
}

// localesOf says how the times are written in all that a pipeline reads.
func (l *loader) localesOf(s pipelineSettings) formula.Locales {
	if s.TimeZone.Node != nil && s.Time.Text == "" {
		l.report.Errorf(s.TimeZone.Place,
			`a pipeline's "time_zone" goes with its own "time": add one, or give the topic the "time_zone"`)
	}
	own := styleOf(s.timeReading)
	locales := formula.Locales{ByTopic: map[string]event.Locale{}, ByField: map[string]event.Locale{}}
	var all []event.Locale
	for _, name := range s.From {
		t := l.writtenTopic(name)
		locales.ByTopic[t.Name] = own.over(t.timing.style).locale()
		all = append(all, locales.ByTopic[t.Name])
	}
	all = slices.Compact(all)
	if len(all) == 1 && !formula.IsPlain(all[0]) {
		locales.Default = all[0]
	}
	for _, step := range s.Steps {
		name, field := sideNames(step)
		if t := l.topicNamed(name); t.timing.isStated() || t.timing.style.zone != nil {
			locale := own.over(t.timing.style).locale()
			locales.ByTopic[t.Name], locales.ByField[field] = locale, locale
		}
	}

	for _, locale := range locales.ByTopic {
		isUsual := locale == locales.Default || locales.Default == 0 && formula.IsPlain(locale)
		if !isUsual {
			return locales
		}
	}
	return formula.Locales{Default: locales.Default}
}

// sideNames gives the topic that a step such as join or lookup reads, and the field that takes its events.
func sideNames(step settings.Raw) (topic, field string) {
	for _, kind := range step.Entries {
		for _, setting := range kind.Value.Entries {
			switch setting.Key.Text {
			case "topic":
				topic = setting.Value.Text
			case "as":
				field = setting.Value.Text
			}
		}
	}
	return topic, field
}

// dependsOnMore matches the names that make a key depend on more than an event's content.
var dependsOnMore = regexp.MustCompile(`\$(key|time|arrived|topic|partition|offset)\b|\b(now|random)\(`)

// TableKey compiles the key of a topic that a lookup reads, with the layout for its rows.
// It gives nil unless the key follows from an event's content alone.
func (s *scope) TableKey(name string) (flow.Expr, *event.Layout) {
	t := s.loader.topicNamed(name)
	if t.Key == nil || dependsOnMore.MatchString(t.Key.String()) {
		return nil, nil
	}
	own := s.loader.newScope()
	own.locales.Default = cmp.Or(s.locales.ByTopic[t.Name], s.locales.Default)
	key, err := own.compiler().Compile(t.settings.Key.Text, s.place(t.settings.Key))
	if err != nil {
		return nil, nil // the topic has reported it
	}
	return key, own.layout
}

// WatchKeys gives a function that warns if a lookup's keys, of side 0, and its table's, of side 1, cannot match.
func (s *scope) WatchKeys(key flow.Formula) func(side int, key event.Value) {
	watch := s.compiler().WatchKeys(s.place(key))
	return func(side int, key event.Value) { watch.See(side, key, true) }
}

// style is how times are written, as far as the file says.
type style struct {
	format string
	zone   *time.Location
}

func styleOf(s timeReading) (own style) {
	if s.TimeFormat.Node != nil {
		own.format = s.TimeFormat.Text
	}
	if s.TimeZone.Node != nil {
		own.zone, _ = chrono.Zone(s.TimeZone.Text)
	}
	return own
}

// over gives s, with the format and the zone of usual where s has none.
func (s style) over(usual style) style {
	return style{cmp.Or(s.format, usual.format), cmp.Or(s.zone, usual.zone)}
}

// describe gives a text that differs for styles that do. It is empty for the zero style.
func (s style) describe() string {
	if s == (style{}) {
		return ""
	}
	return fmt.Sprintf(" with times as %q in %s", s.format, s.zone)
}

func (s style) equal(other style) bool { return s.locale() == other.locale() }

func (s style) locale() event.Locale {
	parser, err := event.NewTimeParser(s.format, s.zone)
	if err != nil {
		return 0 // the pattern has been reported
	}
	return formula.LocaleOf(parser)
}
