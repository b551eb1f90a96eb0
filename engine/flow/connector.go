package flow

import (
	"context"
	"io"
	"log/slog"

	"github.com/weir/weir/engine/event"
)

// Source brings events in from outside.
type Source interface {
	// Finite reports whether Run comes to an end by itself.
	Finite() bool
	// Run reads from feed.Cursor() on, until the end or until ctx is done. An
	// error from a finite source ends the run; any other is started again.
	Run(ctx context.Context, feed Feed) error
}

// Host is what the process lends every connector.
type Host interface {
	// Cursor is the last one that was stored, or nil at the first start.
	Cursor() []byte
	Logger() *slog.Logger
}

// Feed takes a source's events. Events and cursor are stored in one commit, so
// a source that can resume from its cursor delivers each event exactly once.
type Feed interface {
	Host
	// Add queues an event for the next Commit. Its bytes must not change afterwards.
	Add(event.Event)
	// Commit hands over the queued events, best a few hundred kilobytes of them, with
	// the cursor that follows them. It returns before they are durable.
	Commit(cursor []byte) error
	// Sync waits until all that was committed is durable. Acknowledge upstream only then.
	Sync() error
	// MaxSize is the most bytes that the topic takes in one event.
	MaxSize() int
	// Skip counts and reports input that cannot become an event. place is like "a.csv:17".
	Skip(place string, cause error)
	// Progress says how far a finite source has come, in any unit.
	Progress(done, total int64)
	Stdin() io.Reader
}

// Sink takes a topic's events out.
type Sink interface {
	// Open starts a delivery. A sink that returns its destination to the state
	// at outlet.Cursor(), or passes over each Seq that the destination has, gets
	// every event exactly once; any other, at least once.
	Open(ctx context.Context, outlet Outlet) (Writer, error)
}

// Outlet is lent to an open sink.
type Outlet interface {
	Host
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
