package operators

import (
	"errors"
	"fmt"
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
			"an empty body deletes its key. The table's times play no part, and it holds no clock back.\n" +
			"\n" +
			"An event sees the table as it stood when the event arrived, so a replay finds the same rows.\n" +
			"If the key had never had a row by then, the event sees the key's first row among those present\n" +
			"when the pipeline first started; a table loaded later can thus enrich old events.\n" +
			"After a step that holds rows back, a row sees the table as it stands when the row is released.",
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
	return flow.Stage{
		State: fmt.Sprintf("lookup in topic %q", s.Topic),
		Side:  &flow.Side{Topic: s.Topic, Table: true},
		Open: func(env flow.Env) flow.Operator {
			table := env.Table("rows", func() flow.Cell { return new(tableRow) })
			return &lookup{env, layout, key, as, table}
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

type lookup struct {
	env    flow.Env
	layout *event.Layout
	key    flow.Expr
	as     *event.Field
	table  flow.Table // by the table events' own keys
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
		if entry, ok := l.table.Get(key.Bytes()).(*tableRow); ok {
			found = entry.value
		}
	}
	row.Set(l.as, found)
	l.env.Emit(row)
	return nil
}

func (l *lookup) ProcessSide(row *event.Row) error {
	if row.Key == nil {
		return errKeylessTableRow
	}
	if len(row.Body()) == 0 {
		// A previewed row has yet to come, so this delete is not meant for it.
		if entry, ok := l.table.Get(row.Key).(*tableRow); ok && !entry.previewed {
			l.table.Delete(row.Key)
		}
		return nil
	}
	value, err := event.Parse(row.Body())
	if err != nil {
		return err
	}
	l.put(row.Key, value, false)
	return nil
}

// Preview passes over what it cannot use: ProcessSide fails that in its turn.
func (l *lookup) Preview(row *event.Row) {
	if row.Key == nil || l.table.Get(row.Key) != nil {
		return
	}
	if value, err := event.Parse(row.Body()); err == nil {
		l.put(row.Key, value, true)
	}
}

func (l *lookup) put(key []byte, value event.Value, previewed bool) {
	cell, _ := l.table.Edit(key)
	*cell.(*tableRow) = tableRow{value.Clone(), previewed}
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
	previewed bool // it stands in until its turn in arrival order
}

func (t *tableRow) AppendBinary(b []byte) ([]byte, error) {
	w := pack.Writer(b)
	w.Value(t.value)
	w.Bool(t.previewed)
	return w, nil
}

func (t *tableRow) UnmarshalBinary(b []byte) error {
	r := pack.NewReader(b)
	t.value, t.previewed = r.Value(), r.Bool()
	return r.Done()
}
