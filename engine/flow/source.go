package flow

import (
	"context"
	"errors"
	"io"

	"github.com/weir/weir/engine/event"
)

// Source brings events in from outside.
type Source interface {
	// Finite reports whether Run comes to an end by itself.
	Finite() bool
	// Run reads from feed.Cursor() on, until the end or until ctx is done. An
	// error from a finite source ends the run. Any other source is started again
	// after a pause, and is shown as in trouble until it next calls feed.Commit.
	Run(ctx context.Context, feed Feed) error
}

// ErrUnavailable marks an error as temporary. A finite source whose error
// wraps it is started again, where any other error would end the run.
var ErrUnavailable = errors.New("unavailable")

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
