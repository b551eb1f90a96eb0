package flow

import "github.com/weir/weir/engine/event"

// Expr is a compiled expression. It is safe for concurrent use.
type Expr interface {
	Eval(*event.Row) (event.Value, error)
	// Holds evaluates a condition: nil is false, and a value other than a boolean is an error.
	Holds(*event.Row) (bool, error)
	// String is the expression in a normal form, the same whatever its spacing.
	String() string
}

// Function is a function for expressions. It must give the same result for the
// same arguments, or a replay will not repeat the live run.
type Function struct {
	Spec
	MinArgs, MaxArgs int
	// Call is not called when an argument is nil: the result is then nil.
	Call func(args []event.Value) (event.Value, error)
}

// Aggregate is a function over the events of a group, for the aggregate step.
type Aggregate struct {
	Spec
	MinArgs, MaxArgs int
	// Constants is how many of the last arguments are fixed in the file, as 0.95 in percentile(x, 0.95).
	Constants int
	// Prepare checks the constants and returns a maker of empty accumulators.
	Prepare func(constants []event.Value) (func() Accumulator, error)
}

// Accumulator folds the events of one group and window into one value.
type Accumulator interface {
	Cell
	// Check says why Add could not take args. Every accumulator of a step is
	// asked before any is changed, so that a failed event leaves no trace.
	Check(args []event.Value) error
	// Add takes one event. Neither it nor Check sees a nil first argument.
	Add(args []event.Value, at Order)
	// Merge adds all that other has taken, and leaves other as it is.
	Merge(other Accumulator)
	Result() (event.Value, error)
}

// Order is a row's place in time order: event time, then arrival.
type Order struct {
	Time event.Time
	Turn uint64
}

// Before reports whether o comes first.
func (o Order) Before(other Order) bool {
	return o.Time < other.Time || o.Time == other.Time && o.Turn < other.Turn
}

// Call is one use of an [Aggregate] in an expression.
type Call struct {
	Text string // in normal form, as sum(km)
	Args []Expr // without the constants
	New  func() Accumulator
}
