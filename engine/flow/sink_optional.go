package flow

import "context"

// A sink or its writer implements the interfaces here only if they apply to it. The last is offered by its outlet.

// FieldPicker is a [Sink] whose settings name fields of its events.
type FieldPicker interface {
	// Fields lists those fields, so that a [FieldMatcher] upstream can spell them alike.
	Fields() []string
}

// Limiter is a [Writer] that takes long over each event, and so wants few at a time.
// Its position is then stored more often.
type Limiter interface {
	// MaxWrite is the most events that one Write is given.
	MaxWrite() int
}

// Repeater is a [Writer] that recognises the events it has already written by their order.
// Kafka keeps no order across partitions, and there Weir records one only for such a writer.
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

// Rewinder is an [Outlet] that can give events again, to a sink whose destination
// has lost some that it had confirmed. The outlet of a running Weir is one.
type Rewinder interface {
	// Rewind makes a lane resume from an earlier position. Call it only during Open.
	Rewind(Position) error
}
