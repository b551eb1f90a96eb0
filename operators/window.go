package operators

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/chrono"
	"github.com/weir/weir/operators/internal/windows"
)

func windowStep() flow.Part {
	return flow.NewStep(flow.Spec{
		Name: "window",
		Doc: "Cuts each group's events into windows for the `aggregate` or `top` straight after it.\n" +
			"\n" +
			"| Kind | A window holds | Its bounds | An event is late when |\n" +
			"|---|---|---|---|\n" +
			"| `tumbling: 1h` | one hour, with no overlap | `[start, end)` | its window has ended |\n" +
			"| `hopping: 24h` with `every: 1h` | a day, starting at each hour | `[start, end)` | the first of its windows has ended |\n" +
			"| `session: 30m` | events less than 30 minutes apart | the first event, and one gap after the last | its session has ended, or was written |\n" +
			"| `sliding: 5m` | the 5 minutes up to each distinct event time | `(time - 5m, time]` | it is before the clock |\n" +
			"| `count: 100` | the group's next 100 events in time order | the first and the last event | it is before the clock |\n" +
			"\n" +
			"Tumbling and hopping windows are counted from 1970-01-01 in UTC, and whole weeks from a Monday.\n" +
			"With `zone`, tumbling windows follow local time: one starts whenever local time reaches its start, or\n" +
			"jumps over it. When summer time ends, the repeated hour gives two windows of `1h`, and makes a window\n" +
			"of `6h` or `1d` an hour longer.\n" +
			"\n" +
			"A window's row has the time of its last instant, so it can be windowed again. Rows that close\n" +
			"together leave by time, then by group.\n" +
			"\n" +
			"A session that reaches `max` ends there. One that `until` ends is emitted as soon as the clock\n" +
			"reaches that event, with the usual bounds.\n" +
			"\n" +
			"With `early: 1m`, an open window also emits its result so far each time the clock passes a whole\n" +
			"minute, from its first event to its end. Rows then have the field `final`, which is true only in a\n" +
			"window's last row. They need `filter: final` before they are windowed again.\n" +
			"\n" +
			"A flush emits every open window, also a count window that is not full, but no empty ones for `fill`.\n" +
			"A later event opens its window again, without the events already emitted. Only a sliding window\n" +
			"still includes those.\n" +
			"\n" +
			"Until a count window is full, it holds back the clock of the steps after it. The pipeline's `forget`\n" +
			"drops one that has waited too long.\n" +
			"\n" +
			"There are [limits](limits.md) on how many hopping windows an event may lie in, and on early rows.",
		Example: `- group: road
- window: {hopping: 1h, every: 10m}
- aggregate:
    mean_speed: avg(speed)`,
	}, buildWindow)
}

// maxRowsPerEvent bounds the rows that one event can cause, by overlap or by early results.
const maxRowsPerEvent = 100_000

// maxWindowMonths keeps a window well within the span of time that Weir can count.
const maxWindowMonths = 1200

type windowSettings struct {
	Tumbling *string        `key:"tumbling" doc:"The length of windows that follow one another: a duration, or months as in 1mo."`
	Zone     *string        `key:"zone" doc:"With tumbling: the time zone whose clocks and calendar the windows follow, as in Europe/Copenhagen."`
	Early    *time.Duration `key:"early" min:"1ms" doc:"With tumbling: how often on the clock an open window also emits its result so far."`
	Fill     *int           `key:"fill" min:"0" max:"100000" doc:"With tumbling: the most empty windows to emit after a window that had events."`
	Hopping  *time.Duration `key:"hopping" min:"1ms" doc:"The length of windows that overlap."`
	Every    *time.Duration `key:"every" min:"1ms" doc:"With hopping: the time from the start of one window to that of the next."`
	Session  *time.Duration `key:"session" min:"1ms" doc:"The gap between events that ends a session."`
	Max      *time.Duration `key:"max" min:"1ms" doc:"With session: the greatest length of a session."`
	Until    flow.Formula   `key:"until" doc:"With session: a condition that makes an event the last of its session."`
	Sliding  *time.Duration `key:"sliding" min:"1ms" doc:"How far back each event's own window reaches."`
	Count    *int           `key:"count" min:"1" doc:"The number of events in each window."`
}

// windowKey is a setting of the window step, and the kind of window that it belongs to.
type windowKey struct {
	name, kind string
	given      bool
}

func (s windowSettings) givenKeys() []windowKey {
	return slices.DeleteFunc([]windowKey{
		{"tumbling", "tumbling", s.Tumbling != nil},
		{"hopping", "hopping", s.Hopping != nil},
		{"session", "session", s.Session != nil},
		{"sliding", "sliding", s.Sliding != nil},
		{"count", "count", s.Count != nil},
		{"zone", "tumbling", s.Zone != nil},
		{"early", "tumbling", s.Early != nil},
		{"fill", "tumbling", s.Fill != nil},
		{"every", "hopping", s.Every != nil},
		{"max", "session", s.Max != nil},
		{"until", "session", s.Until.Text != ""},
	}, func(key windowKey) bool { return !key.given })
}

// buildWindow leaves a [windows.Window] in the stage's Note, also after a mistake.
func buildWindow(s windowSettings, b flow.Builder) flow.Stage {
	checkFinalRows(b)
	keys := s.givenKeys()
	if len(keys) == 0 || keys[0].name != keys[0].kind {
		b.Errorf("",
			`"window" needs one of "tumbling", "hopping", "session", "sliding" and "count", as in "window: `+
				`{tumbling: 1h}"`)
		return flow.Stage{Note: windows.Tumbling{Grid: windows.Even(time.Hour)}}
	}
	kind := keys[0].kind
	for _, key := range keys[1:] {
		if key.name == key.kind {
			b.Errorf(key.name, "a window cannot be both %q and %q: keep one", kind, key.name)
		} else if key.kind != kind {
			b.Errorf(key.name, "%q works with %q windows, not with %q", key.name, key.kind, kind)
		}
	}
	switch kind {
	case "tumbling":
		return flow.Stage{Note: tumblingWindow(s, b)}
	case "hopping":
		return flow.Stage{Note: hoppingWindow(*s.Hopping, s.Every, b)}
	case "session":
		return flow.Stage{Note: windows.Session{Gap: *s.Session, Max: orZero(s.Max), Until: b.Expr(s.Until)}}
	case "sliding":
		return flow.Stage{Note: windows.Sliding{Size: *s.Sliding}}
	}
	return flow.Stage{Note: windows.Count{Rows: *s.Count}}
}

func orZero[T any](setting *T) (value T) {
	if setting != nil {
		value = *setting
	}
	return value
}

func hoppingWindow(size time.Duration, every *time.Duration, b flow.Builder) windows.Hopping {
	switch spelled := windows.FormatDuration(size); {
	case every == nil:
		b.Errorf("hopping",
			`"hopping" needs "every", the time between the starts of windows; for no overlap write "tumbling: %s"`,
			spelled)
	case *every > size:
		b.Errorf("every",
			`"every" is longer than the window's %s, so some events would lie in none: are the two swapped?`, spelled)
	case *every > 0 && size / *every > maxRowsPerEvent:
		b.Errorf("every", `each event would lie in %d windows, and the limit is %d: make "every" longer`,
			size / *every, maxRowsPerEvent)
	}
	return windows.Hopping{Size: size, Every: orZero(every)}
}

func tumblingWindow(s windowSettings, b flow.Builder) windows.Tumbling {
	grid, length := tumblingGrid(*s.Tumbling, s.Zone, b)
	w := windows.Tumbling{Grid: grid, Early: orZero(s.Early), Fill: orZero(s.Fill)}
	switch {
	case w.Early <= 0 || length <= 0:
	case w.Early >= length:
		b.Errorf("early", `"early" must be shorter than the window's %s`, *s.Tumbling)
	case length/w.Early > maxRowsPerEvent:
		b.Errorf("early", `each window would give %d early rows, and the limit is %d: make "early" longer`,
			length/w.Early, maxRowsPerEvent)
	}
	return w
}

// tumblingGrid also gives the usual length of a window, or 0 after a mistake.
func tumblingGrid(size string, zoneName *string, b flow.Builder) (windows.Grid, time.Duration) {
	zone, known := chrono.Zone(orZero(zoneName)) // no name is UTC
	if !known {
		b.Errorf("zone", "unknown time zone %q: %s", *zoneName, chrono.ZoneHint)
	}
	if digits, ok := strings.CutSuffix(size, "mo"); ok {
		months, err := strconv.Atoi(digits)
		if err != nil || months < 1 || months > maxWindowMonths {
			b.Errorf("tumbling", "%q is not a whole number of months from 1mo to %dmo", size, maxWindowMonths)
			months = 0
		}
		return windows.Calendar{Months: months, Zone: zone}, time.Duration(months) * 31 * windows.Day
	}
	length, err := chrono.ParseDuration(size)
	switch {
	case err != nil || length < time.Millisecond:
		b.Errorf("tumbling", "%q is not the length of a window: write it like 500ms, 10s, 1h30m, 1d, 2w or 1mo", size)
		length = 0
	case zoneName == nil:
	case length%windows.Day != 0:
		return windows.Local{Length: length, Zone: zone}, length
	default:
		return windows.Calendar{Days: int(length / windows.Day), Zone: zone}, length
	}
	return windows.Even(length), length
}
