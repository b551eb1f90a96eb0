package formula

import (
	"cmp"
	"sync/atomic"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/timetext"
)

// Locales says how the topics of a pipeline write their times. In the zero Locales all are plain.
//
// Text gets its locale where an expression reads it, from where it lies and nothing else. So a
// row means the same after it has been stored or sent to another process, which keeps only its JSON.
// Other text, such as a constant, takes the locale of what it meets, or else the default.
type Locales struct {
	Default event.Locale
	// ByTopic is empty unless some topic differs from the default.
	ByTopic map[string]event.Locale
	// ByField has the fields under which a join or lookup puts the events of another topic.
	ByField map[string]event.Locale
}

// LocaleOf gives the locale of the texts that parser reads.
func LocaleOf(parser *event.TimeParser) event.Locale {
	return event.Locale((*timetext.Parser)(parser).Locale())
}

// IsPlain reports whether l reads times as the zero Locale does.
func IsPlain(l event.Locale) bool { return timetext.Locale(l).IsPlain() }

// zoneOf gives the zone in which v is read if it names none.
func zoneOf(v event.Value) *time.Location { return timetext.Locale(v.Locale()).Zone() }

// orIn gives v the locale l, unless it has one.
func orIn(v event.Value, l event.Locale) event.Value {
	if v.Locale() != 0 {
		return v
	}
	return v.In(l)
}

func (l *Locales) arePlain() bool { return l.Default == 0 && len(l.ByTopic)+len(l.ByField) == 0 }

func (l *Locales) of(row *event.Row) event.Locale {
	if len(l.ByTopic) == 0 || row.Event == nil {
		return l.Default
	}
	return cmp.Or(l.ByTopic[row.Event.Topic], l.Default)
}

// ofField wraps read, so that its result has the locale of the named field.
func (l *Locales) ofField(name string, read evaluator) evaluator {
	if l.arePlain() {
		return read
	}
	own := l.ByField[name]
	return func(row *event.Row) (event.Value, error) {
		v, err := read(row)
		return v.In(cmp.Or(own, l.of(row))), err
	}
}

// orOfRow wraps read, so that a result with no locale gets the row's.
func (l *Locales) orOfRow(read evaluator) evaluator {
	if l.arePlain() {
		return read
	}
	return func(row *event.Row) (event.Value, error) {
		v, err := read(row)
		return orIn(v, l.of(row)), err
	}
}

// localized gives op's arguments and its result a locale where they have none.
func (r *resolver) localized(op operation) operation {
	if r.compiler.Locales.arePlain() {
		return op
	}
	inner, usual, report := op, r.compiler.Locales.Default, r.ambiguityReport()
	switch {
	case op.one != nil:
		op.one = func(a event.Value) (event.Value, error) {
			a = orIn(a, usual)
			report(a)
			v, err := inner.one(a)
			return orIn(v, a.Locale()), err
		}
	case op.two != nil:
		op.two = func(a, b event.Value) (event.Value, error) {
			locale := cmp.Or(a.Locale(), b.Locale(), usual)
			a, b = orIn(a, locale), orIn(b, locale)
			report(a)
			report(b)
			v, err := inner.two(a, b)
			return orIn(v, locale), err
		}
	default:
		op.many = func(args []event.Value) (event.Value, error) {
			var locale event.Locale
			for _, arg := range args {
				locale = cmp.Or(locale, arg.Locale())
			}
			locale = cmp.Or(locale, usual)
			for i := range args {
				args[i] = orIn(args[i], locale)
				report(args[i])
			}
			v, err := inner.many(args)
			return orIn(v, locale), err
		}
	}
	return op
}

// ambiguityReport gives a function that warns, once, of a time in a repeated or skipped hour.
func (r *resolver) ambiguityReport() func(event.Value) {
	warn := r.compiler.warnOnce(r.place)
	return func(v event.Value) {
		if v.Kind() != event.KindString || !v.MayBeTime() {
			return
		}
		if m, ok := timetext.Locale(v.Locale()).Read(v.Text()); ok && m.IsAmbiguous() {
			warn(m.Explain(timetext.Shorten(v.String())))
		}
	}
}

// warnOnce gives a function that reports the first message that it is called with.
func (c *Compiler) warnOnce(place string) func(message string) {
	var warned atomic.Bool
	warn := c.warn
	return func(message string) {
		if warn != nil && !warned.Load() && !warned.Swap(true) {
			warn(place, message)
		}
	}
}
