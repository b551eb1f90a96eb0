package postgres

import (
	"errors"
	"fmt"
	"slices"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/clients/pgclient"
)

// readDelete reads the key of an event with an empty body, and gives the columns by which its row is found.
func (b *batch) readDelete(e *event.Event) (places []int, err error) {
	switch {
	case b.target.key == nil:
		return nil, errors.New(`its body is empty, which deletes a row only with "mode: upsert"`)
	case e.Key == nil:
		return nil, errors.New("its body is empty, and it has no key to say which row to delete")
	}
	if places, err = b.keyColumnsOf(e); err != nil {
		return nil, err
	}
	return places, b.readKey(e.Key, places)
}

// keyColumnsOf gives the columns that e says its key is made of, or else those of the sink's key.
func (b *batch) keyColumnsOf(e *event.Event) ([]int, error) {
	named := pgclient.Header(e, pgclient.KeyHeader)
	if named == nil {
		return b.target.key, nil
	}
	var names []string
	if json.Unmarshal(named, &names) != nil || len(names) == 0 {
		return nil, fmt.Errorf("its header %s is no JSON array of names", pgclient.KeyHeader)
	}
	places, err := b.target.findAll(names)
	if err != nil {
		return nil, fmt.Errorf("it deletes the row with a given %q, but %w", names, err)
	}
	return places, nil
}

// readKey takes one column's value, or an array or object of several.
func (b *batch) readKey(key []byte, places []int) error {
	parsed, err := event.Parse(key)
	values := slices.Collect(parsed.Elements())
	switch {
	case len(places) > 1 && parsed.Kind() == event.KindObject:
		return b.readBody(key, nil)
	case len(places) > 1:
	case err != nil || b.target.columns[places[0]].Type.Kind == pgclient.KindText:
		values = []event.Value{event.String(string(key))}
	default:
		values = []event.Value{parsed}
	}
	if len(values) != len(places) {
		return fmt.Errorf("its body is empty, but its key is no array of %d values to say which row to delete", len(places))
	}
	for n, i := range places {
		if err := b.give(i, values[n], nil); err != nil {
			return err
		}
	}
	return nil
}
