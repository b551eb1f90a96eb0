package flow

import (
	"context"
	"io"

	"github.com/weir/weir/engine/event"
)

// Sink takes a topic's events out.
type Sink interface {
	// Open starts a delivery. A sink that returns its destination to the state
	// at outlet.Cursor(), or passes over each position that the destination has,
	// gets every event exactly once; any other, at least once.
	Open(ctx context.Context, outlet Outlet) (Writer, error)
}

// Identity says which sink is open, and on what.
type Identity struct {
	Namespace, Name string
	Topic           string
	Partitions      int32
	// ID is random, and lasts as long as the sink's positions do. A new data
	// folder or a topic made anew counts from 0 again, and so gives another.
	ID string
}

// Position is an event's place in all that a sink is given. Within a lane,
// offsets rise, perhaps with gaps, and an event that comes again has the same.
// The lanes are the topic's partitions, and one after them for redriven events.
type Position struct {
	Lane   int32
	Offset int64
}

// Outlet is what Weir gives an open sink. Use it only during a call from Weir, and from
// one goroutine at a time; Logger and Trouble are safe anywhere.
type Outlet interface {
	Host
	Identity() Identity
	// Position gives the position of events[i], during Write.
	Position(i int) Position
	// Save stores a cursor at once and moves no position, to note what the sink is about to do.
	Save(cursor []byte) error
	// Trouble shows why the sink is trying again by itself, until it is called with nil.
	Trouble(error)
	// Reject sends an event that can never be delivered to the sink's failed topic.
	Reject(event.Event, error)
	Stdout() io.Writer
}

// Writer is an open sink. After an error it is closed, and the sink opened anew.
type Writer interface {
	// Write takes events in arrival order. The slice is reused afterwards.
	Write(ctx context.Context, events []event.Event) error
	// Commit makes all that was written durable, and returns a cursor to be
	// stored with the sink's position. It is also called before the first Write.
	Commit(ctx context.Context) (cursor []byte, err error)
	Close() error
}

// Outage is an error from the Write of a sink that has tried again by itself, and
// found its destination down. Weir stores the position of what was delivered, and
// opens the sink anew. A finite run ends, without waiting for further failures.
type Outage struct {
	Cause error
	// Undelivered has an entry for each lane that is not done: its first event that was neither
	// delivered nor rejected, and how many the Write had from there on. Do not reject any of those.
	Undelivered []Kept
}

func (o Outage) Error() string { return o.Cause.Error() }

func (o Outage) Unwrap() error { return o.Cause }
