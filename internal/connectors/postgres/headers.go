package postgres

import "github.com/weir/weir/engine/event"

// The headers that the source sets.
const (
	opHeader = "postgres-op"
	// sourceHeader tells a source's rows from those of others in its topic.
	sourceHeader = "postgres-source"
	// keyHeader, on a delete, is a JSON array of the names of the key's columns.
	keyHeader = "postgres-key"
	// nullsHeader holds the [jsonNulls] of a row that has some.
	nullsHeader = "postgres-json-nulls"
)

// An operation is the value of an event's opHeader.
const (
	opSnapshot = "snapshot"
	opInsert   = "insert"
	opUpdate   = "update"
	opDelete   = "delete"
)

// jsonNulls says which nulls of a body are JSON's and not SQL's. For each column
// it has the places among an array's elements, or just 0 if the column is no array.
type jsonNulls map[string][]int

// header gives nil if e has none of that name.
func header(e *event.Event, name string) []byte {
	for _, h := range e.Headers {
		if h.Name == name {
			return h.Value
		}
	}
	return nil
}
