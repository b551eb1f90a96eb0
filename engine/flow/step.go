package flow

import (
	"time"

	"github.com/weir/weir/engine/event"
)

// Checker is given to a part while its settings are checked. After a mistake
// the part should go on and return what it can: nothing will run.
type Checker interface {
	// Errorf reports a mistake at a key of the part's settings, given as a path
	// like "pattern.1.when", or at the part itself when key is empty.
	Errorf(key, format string, args ...any)
	// Warnf is like Errorf, but the file still runs.
	Warnf(key, format string, args ...any)
	// Expr compiles f and reports its mistakes. Each of vars, like "$prev",
	// reads the entry of Row.Vars with the same index. An absent f gives nil.
	Expr(f Formula, vars ...string) Expr
	// Resolve makes a [Path] of one that stands inside another setting, such as a URL.
	Resolve(path string) Path
	// Layout makes the rows and names the fields that this part's expressions use.
	Layout() *event.Layout
}

// Builder is given to a step while its settings are checked.
type Builder interface {
	Checker
	// Aggregation compiles expressions in which aggregates may stand. They read
	// the result of calls[i] from Row.Vars[i], and no fields but those named.
	// calls has no repeats and is sorted by Text.
	Aggregation(formulas Formulas, fields []string) (results []Expr, calls []Call)
	// Pairing takes apart a condition on a row that has another event under the field named other.
	Pairing(condition Formula, other string) Pairing
	// Take claims the step of this name that qualifies this one, as a group does.
	// It looks among the steps just before this one that have no Open.
	Take(name string) (Stage, bool)
	// Earlier lists the pipeline's steps so far, those with no Open too.
	Earlier() []Stage
	// Forget is how long an untouched group's state is kept, or 0 for ever.
	Forget() time.Duration
}

// Pairing is a condition on two events, split at each &&.
type Pairing struct {
	// Ours and Theirs are the sides of the terms a == b in which each side reads one of the
	// events. Theirs read the other event's own row. Sides give the same Value.AppendKey
	// if they are equal, or are a number and its digits as text.
	Ours, Theirs []Expr
	// Demands are the terms that read only the other event, from its own row.
	Demands []Expr
	// Rest are the other terms, which read the pair.
	Rest []Expr
}

// Stage is a checked step: what it needs of the engine, and how to start it.
type Stage struct {
	// Name is the step's name. Weir fills it in.
	Name string
	// Open starts the step, once for each run or replay. It is nil for a step
	// that only qualifies the next one, as group does; that one must Take it.
	Open func(Env) Operator
	// State describes, in words for users, all that the meaning of the step's
	// stored state depends on. A changed file keeps the state if this is the
	// same. It is empty for a step with no state.
	State string
	// InTimeOrder holds rows back until the clock reaches them, and hands them
	// over in time order. Rows from before the clock are late.
	InTimeOrder bool
	// Late, if set, decides which rows are late, given their partition's clock.
	Late func(at, clock event.Time) bool
	// Splits says that one row may become several, so that what fails later
	// is the row and no longer the event as published.
	Splits bool
	// Filter, if set, says that the step does nothing but pass on, unchanged, the rows for which it holds.
	Filter Expr
	// DropsFields says that the step removes the fields which it names, and sets none.
	DropsFields bool
	// Side is a second input. The operator must then be a [SideOperator].
	Side *Side
	// Spread lets several processes share a step that has state. Without it, one gets all the rows.
	Spread *Spread
	// CheckUpstream, if set, judges the steps that the rows have been through, and
	// says whether those before them matter too. It is first given its own
	// pipeline's, where only further counts, and then those of each pipeline that
	// writes the input, ending in a "filter" whose Filter and Note are that output's "when".
	CheckUpstream func(stages []Stage) (further bool, err error)
	// Note is for later steps to read, through Take or Earlier.
	Note any
}

// Spread says which rows must meet in one process.
type Spread struct {
	// By gives the values that such rows share. With none, any row may go to any process.
	By []Expr
	// SideKey is for the rows of a [Side] that is no table. It appends, by Value.AppendKey,
	// the values of those that they must meet. It is safe for concurrent use.
	SideKey func(key []byte, row *event.Row) ([]byte, error)
}

// Side is a topic that a step reads beside its pipeline's rows.
type Side struct {
	Topic string
	// Table says that the topic's event time does not count: it is read from its oldest
	// event, in arrival order, and holds no clock back. The Time of each of its
	// rows is the newest of all the other events so far. See [TableOperator].
	Table bool
	// Skips, if set, names rows that a stage which is InTimeOrder need not hold, since they would have no effect.
	Skips func(*event.Row) bool
}

// Operator is a running step. It does no I/O, never reads the wall clock, and
// keeps all that outlasts a call in the tables and timers of its [Env]. That is
// what lets the engine save it between any two calls, and replay it exactly.
type Operator interface {
	// Process takes a row, which it may change and emit but not keep. An error
	// sends the event to the failed topic; row and state must then be as they were.
	Process(*event.Row) error
}

// OperatorFunc makes an [Operator] of a function.
type OperatorFunc func(*event.Row) error

// Process calls f.
func (f OperatorFunc) Process(row *event.Row) error { return f(row) }
