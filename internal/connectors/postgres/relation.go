package postgres

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/connectors/message"
)

// An operation is the value of an event's postgres-op header.
const (
	opSnapshot = "snapshot"
	opInsert   = "insert"
	opUpdate   = "update"
	opDelete   = "delete"
)

// relation is the table's columns at some point of its history.
type relation struct {
	columns []column
	names   []string
	labels  [][]byte // each name as JSON, with its colon
	key     []int
	headers map[string][]event.Header // by operation
}

func (c *capture) newRelation(columns []column) (*relation, error) {
	r := &relation{columns: columns, headers: map[string][]event.Header{}}
	for _, each := range columns {
		r.names = append(r.names, each.name)
		r.labels = append(r.labels, append(event.String(each.name).AppendJSON(nil), ':'))
	}
	for _, name := range c.at.Key {
		i := slices.Index(r.names, name)
		if i < 0 {
			return nil, fmt.Errorf("the key's column %q is not among the published columns of %s", name, c.table)
		}
		r.key = append(r.key, i)
	}
	for _, op := range []string{opSnapshot, opInsert, opUpdate, opDelete} {
		r.headers[op] = []event.Header{{Name: "postgres-op", Value: []byte(op)}}
	}
	return r, nil
}

func (r *relation) keyCells(cells [][]byte) [][]byte {
	key := make([][]byte, len(r.key))
	for i, at := range r.key {
		key[i] = cells[at]
	}
	return key
}

// eventKey is what an expression gives as a key: for one column its value, for more an array.
func (r *relation) eventKey(w jsonWriter, cells [][]byte) []byte {
	values, exact := make([]event.Value, len(r.key)), true
	for i, at := range r.key {
		values[i], _ = event.Parse(w.append(nil, r.columns[at].sqlType, cells[at]))
		exact = exact && (values[i].Kind() != event.KindFloat || fitsFloat(string(cells[at])))
	}
	key := values[0]
	if len(values) > 1 {
		key = event.Array(values...)
	}
	if !exact {
		return key.AppendJSON(nil) // rounding it would give two rows one key
	}
	return key.Bytes()
}

func fitsFloat(number string) bool {
	const safeDigits = 15
	return len(strings.Trim(strings.Replace(number, ".", "", 1), "-0")) <= safeDigits
}

// add queues the event of a row, whose cells are text, or nil for NULL.
func (c *capture) add(r *relation, op string, cells [][]byte, at event.Time) {
	e := event.Event{Key: r.eventKey(c.json, cells), Headers: r.headers[op], Time: at, HasTime: true}
	if op != opDelete {
		size := 0
		for i, cell := range cells {
			size += len(r.labels[i]) + len(cell) + len(`null,`)
		}
		e.Body = append(make([]byte, 0, size+1), '{')
		for i, cell := range cells {
			e.Body = append(c.json.append(append(e.Body, r.labels[i]...), r.columns[i].sqlType, cell), ',')
		}
		e.Body[len(e.Body)-1] = '}'
	}
	if message.Add(c.feed, e, func() string { return fmt.Sprintf("the row %.100s of %s", e.Key, c.table) }) {
		c.queued += e.Size()
	}
}
