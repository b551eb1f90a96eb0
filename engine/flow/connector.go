package flow

import (
	"context"
	"errors"
	"io"
	"log/slog"

	"github.com/weir/weir/engine/event"
)

// Secret is a text setting that holds a password or key, or a URL or connection
// string that may. Weir takes it, and the passwords inside it, out of all that
// the connector logs, returns as an error or gives as a cause.
type Secret string

// ErrUnavailable, wrapped in an error, has even a finite source started again.
var ErrUnavailable = errors.New("unavailable")

// Source brings events in from outside.
type Source interface {
	// Finite reports whether Run comes to an end by itself.
	Finite() bool
	// Run reads from feed.Cursor() on, until the end or until ctx is done. An
	// error from a finite source ends the run; any other is started again after
	// a pause, and is shown as in trouble until it next calls feed.Commit.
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

// Outlet is lent to an open sink. Use it only during a call from Weir, and from
// one goroutine at a time; Logger and Trouble are safe anywhere.
type Outlet interface {
	Host
	Identity() Identity
	// Position is that of events[i], during Write.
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

// Limiter is a [Writer] that is slow for each event. Its position is then stored in smaller steps.
type Limiter interface {
	// MaxWrite is the most events that one Write is given.
	MaxWrite() int
}

// Repeater is a [Writer] that knows what it has already written by its order. On
// Kafka, partitions have none among them, and Weir keeps one only for such a writer.
type Repeater interface {
	// NeedsSameOrder marks the writer: the events after its cursor must come again as they came before.
	NeedsSameOrder()
}

// Keeper is a [Writer] whose Commit may keep events back, as in a file that is
// still open. Commit is then called ten times a second until none are kept.
type Keeper interface {
	// Kept says, after a Commit, what is not durable. It comes again after a crash.
	Kept() []Kept
	// Flush is called before a Commit that should keep nothing: at a stop, a flush or the end of a run.
	Flush(ctx context.Context) error
}

// Kept is the last Count events that were written in a lane, from Position on.
type Kept struct {
	Position
	Count int64
}
