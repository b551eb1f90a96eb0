package operators

import (
	"errors"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/operators/internal/pack"
)

func lookupStep() flow.Part {
	return flow.NewStep(flow.Spec{
		Name: "lookup",
		Doc: "Adds to each event the newest event with a given key from another topic, or null.\n" +
			"\n" +
			"The topic serves as a table: give it a `key`, and `compact: true` to keep it small. An event with\n" +
			"an empty body deletes its key. The times of the table's events are ignored, and no clock waits for it.\n" +
			"A row is found by the topic's `key` expression, even if its publisher gave it another key.\n" +
			"A number finds its own digits as text, so `7` finds `\"7\"`, but not `\"007\"`.\n" +
			"\n" +
			"An event sees the table as it stood when the event arrived, so a replay finds the same rows.\n" +
			"If the key had no row yet, the event gets the key's first row, provided that was in the topic when\n" +
			"the pipeline first started. So a table that was loaded after the events can still enrich them.\n" +
			"A row that a step makes, such as a window's result, sees the table as it is at that moment.",
		Example: `- lookup: {topic: vehicles, key: vehicle_id, as: vehicle}
- filter: speed > vehicle.limit`,
	}, buildLookup)
}

type lookupSettings struct {
	Topic string       `key:"topic" required:"true" doc:"The topic that holds the table."`
	Key   flow.Formula `key:"key" required:"true" doc:"The expression that gives the key to look up. Nil finds nothing."`
	As    string       `key:"as" required:"true" doc:"The field that takes the row."`
}

func buildLookup(s lookupSettings, b flow.Builder) flow.Stage {
	layout := b.Layout()
	key, as := b.Expr(s.Key), asField(b, s.As)
	delayed := slices.ContainsFunc(b.Earlier(), func(earlier flow.Stage) bool { return earlier.InTimeOrder })
	tables := b.(tableBuilder)
	tableKey, tableLayout := tables.TableKey(s.Topic)
	watch := tables.WatchKeys(s.Key)
	return flow.Stage{
		State:  fmt.Sprintf("lookup in topic %q", s.Topic),
		Side:   &flow.Side{Topic: s.Topic, Table: true},
		Spread: &flow.Spread{},
		Open: func(env flow.Env) flow.Operator {
			l := &lookup{env: env, layout: layout, key: key, as: as, delayed: delayed}
			l.table = env.Table("rows", func() flow.Cell { return new(tableRow) })
			l.retirements = env.Timers("retirements", flow.OnClock, l.retire)
			l.keys = tableKeys{expr: tableKey, watch: watch}
			l.keys.filed = env.Table("filed", func() flow.Cell { return new(filedKey) })
			if tableKey != nil {
				l.keys.row = tableLayout.NewRow()
			}
			return l
		},
	}
}

// asField is the field in which a lookup or join puts the other topic's event.
func asField(b flow.Builder, name string) *event.Field {
	if strings.ContainsAny(name, ".$") {
		b.Errorf("as", `"as" takes the name of a new field, not %q: leave out dots and $`, name)
	}
	return b.Layout().Field(name)
}

// lookup keeps each key's newest row. When an earlier step may be holding events
// back, it also keeps a replaced row until all that arrived before its
// replacement have come by, which the clock tells.
type lookup struct {
	env    flow.Env
	layout *event.Layout
	key    flow.Expr
	as     *event.Field
	table  flow.Table
	keys   tableKeys

	delayed     bool // an earlier step holds events back
	retirements flow.Timers
}

var errKeylessTableRow = errors.New(`this event of a looked-up topic has no key: give the topic a "key"`)

func (l *lookup) Process(row *event.Row) error {
	if err := row.Check(); err != nil {
		return err
	}
	key, err := l.key.Eval(row)
	if err != nil {
		return err
	}
	var found event.Value
	if !key.IsNil() {
		if entry, ok := l.table.Get(lookupKey(key, row)).(*tableRow); ok {
			found = entry.seenBy(row.Event)
		} else {
			l.keys.watch(ourSide, key)
		}
	}
	row.Set(l.as, found)
	l.env.Emit(row)
	return nil
}

func (l *lookup) ProcessSide(row *event.Row) error {
	if len(row.Body()) == 0 {
		return l.delete(row)
	}
	key := l.keys.of(row)
	if key == nil {
		return errKeylessTableRow
	}
	value, err := event.Parse(row.Body())
	if err != nil {
		return err
	}
	l.keys.note(row, key)
	l.put(key, value, row)
	return nil
}

func (l *lookup) delete(row *event.Row) error {
	if row.Key == nil {
		return errKeylessTableRow
	}
	key := l.keys.deletedBy(row)
	// A previewed row has yet to come, so this delete is not meant for it.
	if entry, ok := l.table.Get(key).(*tableRow); ok && !entry.previewed {
		l.put(key, event.Value{}, row)
	}
	return nil
}

// put makes value the row under key, as of the table's event in row.
func (l *lookup) put(key []byte, value event.Value, row *event.Row) {
	cell, _ := l.table.Edit(key)
	entry := cell.(*tableRow)
	if l.delayed && !entry.previewed && row.Time != event.MinTime {
		entry.replaced = append(entry.replaced, replacedRow{entry.value, row.Event.Seq, row.Time + 1})
		l.retirements.Set(row.Time+1, key)
	}
	entry.value, entry.previewed = value.Clone(), false
	l.dropIfEmpty(key, entry)
}

func (l *lookup) retire(at event.Time, key []byte) {
	cell, _ := l.table.Edit(key)
	entry := cell.(*tableRow)
	entry.replaced = slices.DeleteFunc(entry.replaced, func(old replacedRow) bool { return old.retires <= at })
	l.dropIfEmpty(key, entry)
}

func (l *lookup) dropIfEmpty(key []byte, entry *tableRow) {
	if entry.value.IsNil() && len(entry.replaced) == 0 {
		l.table.Delete(key)
	}
}

// Preview skips an event that it cannot use. ProcessSide gets the same event later, and fails it.
func (l *lookup) Preview(row *event.Row) {
	key := l.keys.of(row)
	if key == nil || l.table.Get(key) != nil {
		return
	}
	if value, err := event.Parse(row.Body()); err == nil {
		cell, _ := l.table.Edit(key)
		*cell.(*tableRow) = tableRow{value: value.Clone(), previewed: true}
	}
}

func (l *lookup) Inspect(yield func(*event.Row) bool) {
	row := l.layout.NewRow()
	l.table.Each(func(key []byte, cell flow.Cell) bool {
		name := string(key)
		row.Start(l.env.Clock())
		row.Replace(event.Object(
			event.Member{Name: "key", Value: event.String(name)},
			event.Member{Name: "row", Value: cell.(*tableRow).value},
		))
		row.Key = []byte(name)
		return yield(row)
	})
}

type tableRow struct {
	value     event.Value
	previewed bool // the value is from Preview, and arrival order has not reached it yet
	replaced  []replacedRow
}

type replacedRow struct {
	value   event.Value
	by      uint64 // the Seq of the event that replaced it
	retires event.Time
}

// seenBy gives the value that the row had when e arrived. A row that a step made sees the newest.
func (t *tableRow) seenBy(e *event.Event) event.Value {
	i := sort.Search(len(t.replaced), func(i int) bool { return t.replaced[i].by > e.Seq })
	madeByStep := e.Topic == ""
	if madeByStep || i == len(t.replaced) {
		return t.value
	}
	return t.replaced[i].value
}

func (t *tableRow) AppendBinary(b []byte) ([]byte, error) {
	w := pack.Writer(b)
	w.Value(t.value)
	w.Bool(t.previewed)
	w.Len(len(t.replaced))
	for _, old := range t.replaced {
		w.Value(old.value)
		w.Uint(old.by)
		w.Time(old.retires)
	}
	return w, nil
}

func (t *tableRow) UnmarshalBinary(b []byte) error {
	r := pack.NewReader(b)
	t.value, t.previewed = r.Value(), r.Bool()
	for range r.Len() {
		t.replaced = append(t.replaced, replacedRow{r.Value(), r.Uint(), r.Time()})
	}
	return r.Done()
}
