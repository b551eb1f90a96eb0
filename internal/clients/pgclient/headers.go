package pgclient

import "github.com/weir/weir/engine/event"

// The headers that the source sets.
const (
	OpHeader = "postgres-op"
	// SourceHeader tells a source's rows from those of others in its topic.
	SourceHeader = "postgres-source"
	// KeyHeader, on a delete, is a JSON array of the names of the key's columns.
	KeyHeader = "postgres-key"
	// NullsHeader holds the [JSONNulls] of a row that has some.
	NullsHeader = "postgres-json-nulls"
)

// An operation is the value of an event's opHeader.
const (
	OpSnapshot = "snapshot"
	OpInsert   = "insert"
	OpUpdate   = "update"
	OpDelete   = "delete"
)

// JSONNulls says which nulls of a body are JSON's and not SQL's. For each column
// it has the places among an array's elements, or just 0 if the column is no array.
type JSONNulls map[string][]int

// Header gives nil if e has none of that name.
func Header(e *event.Event, name string) []byte {
	for _, h := range e.Headers {
		if h.Name == name {
			return h.Value
		}
	}
	return nil
}
