package postgres

import (
	"fmt"
	"slices"
	"strings"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/clients/pgclient"
)

// target is a table, and how events map to it.
type target struct {
	table   *pgclient.Table
	columns []pgclient.Column // those that may be written
	index   map[string]int    // of columns
	chosen  bool              // fields without a column are passed over
	key     []int             // nil unless upserting
	text    pgclient.TextWriter
}

func newTarget(t *pgclient.Table, s sinkSettings) (*target, error) {
	writable := slices.DeleteFunc(slices.Clone(t.Columns), func(c pgclient.Column) bool { return c.Generated })
	g := &target{table: t, columns: writable, text: pgclient.NewTextWriter()}
	g.indexColumns()
	g.chosen = len(s.Columns) > 0
	if g.chosen {
		places, err := g.findAll(s.Columns)
		if err != nil {
			return nil, err
		}
		g.columns = nil
		for _, i := range places {
			g.columns = append(g.columns, writable[i])
		}
		g.indexColumns()
	}
	if !s.upsert() {
		return g, nil
	}
	key := s.Key
	if len(key) == 0 {
		key = t.PrimaryKey()
		if key == nil {
			return nil, fmt.Errorf(`%s has no primary key to upsert by: name the columns of a unique index in "key"`, t)
		}
	}
	var err error
	if g.key, err = g.findAll(key); err != nil && g.chosen {
		err = fmt.Errorf(`"columns" must hold all of the key, %q`, key)
	}
	return g, err
}

func (t *target) indexColumns() {
	t.index = make(map[string]int, len(t.columns))
	for i, c := range t.columns {
		t.index[c.Name] = i
	}
}

// find tries lower case too, since that is what SQL makes of a name without quotes.
func (t *target) find(name string) (int, bool) {
	i, ok := t.index[name]
	if !ok {
		i, ok = t.index[strings.ToLower(name)]
	}
	return i, ok
}

func (t *target) findAll(names []string) (places []int, err error) {
	for _, name := range names {
		i, ok := t.find(name)
		if !ok {
			return nil, fmt.Errorf("%s has no column %q that can be written", t, name)
		}
		if !slices.Contains(places, i) {
			places = append(places, i)
		}
	}
	return places, nil
}

// batch is events that are sent together, as rows of text.
type batch struct {
	target *target
	rows   []row
	shapes map[string]*shape
	cells  []cell
	text   []byte

	refused  []refusal
	repeated []refusal // events that the database has dealt with, and may have refused

	given []cell // by column, for the row being added
	marks []byte // its shape's name
	copy  []byte
}

type row struct {
	shape    *shape
	first    int // of its cells
	position flow.Position
	event    event.Event
}

// shape is the columns that a row gives. Rows of one shape can share a statement.
type shape struct {
	name   string // a byte for each column, and one for delete
	places []int
	delete bool
}

// cell is a stretch of batch.text.
type cell struct{ start, end int }

var (
	absent = cell{start: -1}
	null   = cell{start: -2}
)

func (b *batch) reset(t *target) {
	*b = batch{
		target: t, rows: b.rows[:0], shapes: map[string]*shape{}, cells: b.cells[:0], text: b.text[:0], copy: b.copy,
		given: make([]cell, len(t.columns)), marks: make([]byte, len(t.columns)+1),
	}
	if b.text == nil {
		b.text = []byte{} // so that empty text is not taken for NULL
	}
}

func (b *batch) cellsOf(r *row) []cell { return b.cells[r.first : r.first+len(r.shape.places)] }

func (b *batch) textOf(c cell) []byte {
	if c.start < 0 {
		return nil
	}
	return b.text[c.start:c.end]
}

func (b *batch) add(e *event.Event, at flow.Position) (err error) {
	for i := range b.given {
		b.given[i] = absent
	}
	deletes := len(e.Body) == 0
	key := b.target.key
	if deletes {
		key, err = b.readDelete(e)
	} else {
		err = b.readRow(e)
	}
	if err != nil {
		return err
	}
	for _, i := range key {
		if b.given[i].start < 0 {
			return fmt.Errorf("it has no value for %q, by which its row is found", b.target.columns[i].Name)
		}
	}
	for i := 0; deletes && i < len(b.given); i++ {
		if !slices.Contains(key, i) { // a key that is an object may have more
			b.given[i] = absent
		}
	}
	r := row{shape: b.shapeOfGiven(deletes), first: len(b.cells), position: at, event: *e}
	if len(r.shape.places) == 0 {
		return fmt.Errorf("it has no field for any column of %s", b.target.table)
	}
	for _, i := range r.shape.places {
		b.cells = append(b.cells, b.given[i])
	}
	b.rows = append(b.rows, r)
	return nil
}

func (b *batch) readRow(e *event.Event) error {
	var nulls pgclient.JSONNulls
	if listed := pgclient.Header(e, pgclient.NullsHeader); listed != nil {
		if err := json.Unmarshal(listed, &nulls); err != nil {
			return fmt.Errorf("its header %s: %w", pgclient.NullsHeader, err)
		}
	}
	return b.readBody(e.Body, nulls)
}

func (b *batch) readBody(body []byte, nulls pgclient.JSONNulls) error {
	object, err := event.Parse(body)
	if err != nil {
		return err
	}
	if object.Kind() != event.KindObject {
		return fmt.Errorf("a row is made from a JSON object, not from %s", object.Kind())
	}
	next := 0 // fields mostly come in the order of the columns
	for name, value := range object.Members() {
		i, ok := next, next < len(b.target.columns) && b.target.columns[next].Name == name
		if !ok {
			i, ok = b.target.find(name)
		}
		switch {
		case ok:
			err = b.give(i, value, nulls[name])
			next = i + 1
		case !b.target.chosen:
			err = fmt.Errorf(`%s has no column for the field %.100q: add one, or list the wanted ones in "columns"`,
				b.target.table, name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// give sets column i of the row being added. nulls says which of v's nulls are JSON's. See [pgclient.JSONNulls].
func (b *batch) give(i int, v event.Value, nulls []int) (err error) {
	c := &b.target.columns[i]
	takesJSONNull := c.Type.Kind == pgclient.KindJSON && (c.NotNull || nulls != nil)
	if v.IsNil() && !takesJSONNull {
		b.given[i] = null
		return nil
	}
	start := len(b.text)
	if c.Type.Kind == pgclient.KindArray && v.Kind() == event.KindArray {
		b.text, err = b.target.text.AppendArray(b.text, c.Type.Element, v, nulls)
	} else {
		b.text, err = b.target.text.Append(b.text, c.Type, v)
	}
	if err != nil {
		return fmt.Errorf("the field %q: %w", b.target.columns[i].Name, err)
	}
	b.given[i] = cell{start, len(b.text)}
	return nil
}

func (b *batch) shapeOfGiven(deletes bool) *shape {
	clear(b.marks)
	for i, c := range b.given {
		// To an insert, leaving out a column that has no default is giving it NULL, and that makes fewer shapes.
		if c != absent || b.target.key == nil && !b.target.columns[i].HasDefault {
			b.marks[i] = 1
		}
	}
	if deletes {
		b.marks[len(b.given)] = 1
	}
	if n := len(b.rows); n > 0 && b.rows[n-1].shape.name == string(b.marks) {
		return b.rows[n-1].shape
	}
	s, ok := b.shapes[string(b.marks)]
	if ok {
		return s
	}
	s = &shape{name: string(b.marks), delete: deletes}
	for i := range b.given {
		if b.marks[i] == 1 {
			s.places = append(s.places, i)
		}
	}
	b.shapes[s.name] = s
	return s
}

func (t *target) String() string { return t.table.String() }
