package postgres

import (
	"fmt"
	"slices"
	"strings"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/clients/message"
	"github.com/weir/weir/internal/clients/pgclient"
)

// relation is the table's columns at some point of its history.
type relation struct {
	columns []pgclient.Column
	names   []string
	labels  [][]byte // each name as JSON, with its colon
	key     []int
	headers map[string][]event.Header // by operation
}

func (f *follower) newRelation(columns []pgclient.Column) (*relation, error) {
	r := &relation{columns: columns, headers: f.headers()}
	for _, each := range columns {
		r.names = append(r.names, each.Name)
		r.labels = append(r.labels, append(event.String(each.Name).AppendJSON(nil), ':'))
	}
	for _, name := range f.cursor.Key {
		i := slices.Index(r.names, name)
		if i < 0 {
			return nil, fmt.Errorf("the key's column %q is not among the published columns of %s", name, f.table)
		}
		r.key = append(r.key, i)
	}
	return r, nil
}

// headers gives those of each operation.
func (f *follower) headers() map[string][]event.Header {
	headers := map[string][]event.Header{}
	for _, op := range []string{pgclient.OpSnapshot, pgclient.OpInsert, pgclient.OpUpdate, pgclient.OpDelete} {
		headers[op] = []event.Header{
			{Name: pgclient.OpHeader, Value: []byte(op)},
			{Name: pgclient.SourceHeader, Value: []byte(f.cursor.Origin)},
		}
	}
	names, _ := json.Marshal(f.cursor.Key) // text always has a form in JSON
	headers[pgclient.OpDelete] = append(headers[pgclient.OpDelete], event.Header{Name: pgclient.KeyHeader, Value: names})
	return headers
}

func withNulls(headers []event.Header, nulls []byte) []event.Header {
	if len(nulls) == 0 {
		return headers
	}
	return append(slices.Clip(headers), event.Header{Name: pgclient.NullsHeader, Value: nulls})
}

// hasKey is false for a row that was logged under another replica identity.
func (r *relation) hasKey(cells [][]byte) bool {
	return !slices.ContainsFunc(r.key, func(at int) bool { return cells[at] == nil })
}

func (r *relation) keyCells(cells [][]byte) [][]byte {
	key := make([][]byte, len(r.key))
	for i, at := range r.key {
		key[i] = cells[at]
	}
	return key
}

// eventKey is what an expression gives as a key: for one column its value, for more an array.
func (r *relation) eventKey(w pgclient.JSONWriter, cells [][]byte) []byte {
	values, exact := make([]event.Value, len(r.key)), true
	for i, at := range r.key {
		values[i], _ = event.Parse(w.Append(nil, r.columns[at].Type, cells[at]))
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

// rowEvent takes cells that are text, or nil for NULL.
func (f *follower) rowEvent(r *relation, op string, cells [][]byte) event.Event {
	e := event.Event{Key: r.eventKey(f.json, cells), Headers: r.headers[op]}
	if op == pgclient.OpDelete {
		return e
	}
	size := 0
	for i, cell := range cells {
		size += len(r.labels[i]) + len(cell) + len(`null,`)
	}
	e.Body = append(make([]byte, 0, size+1), '{')
	for i, cell := range cells {
		e.Body = append(f.json.Append(append(e.Body, r.labels[i]...), r.columns[i].Type, cell), ',')
	}
	e.Body[len(e.Body)-1] = '}'
	e.Headers = withNulls(e.Headers, r.listNulls(f.json, cells))
	return e
}

// listNulls gives a row's nullsHeader, or nil.
func (r *relation) listNulls(w pgclient.JSONWriter, cells [][]byte) []byte {
	var nulls pgclient.JSONNulls
	for i, cell := range cells {
		places := w.Nulls(r.columns[i].Type, cell)
		if places == nil {
			continue
		}
		if nulls == nil {
			nulls = pgclient.JSONNulls{}
		}
		nulls[r.names[i]] = places
	}
	if nulls == nil {
		return nil
	}
	listed, _ := json.Marshal(nulls) // text and integers always have a form in JSON
	return listed
}

// add queues an event. To skip one that is too large would leave the row's former version in the topic.
func (f *follower) add(e event.Event, at event.Time) error {
	if err := message.CheckSize(e.Size(), f.feed.MaxSize(), "topic"); err != nil {
		return fmt.Errorf("the row %.100s of %s: %w; raise that", e.Key, f.table, err)
	}
	e.Time, e.HasTime = at, true
	f.feed.Add(e)
	f.queued += e.Size()
	return nil
}
