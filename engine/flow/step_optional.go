package flow

import (
	"github.com/weir/weir/engine/event"
)

// An operator implements the interfaces here only if they apply to it.

// SideOperator is an [Operator] whose stage has a [Side].
type SideOperator interface {
	ProcessSide(*event.Row) error
}

// TableOperator is a [SideOperator] whose side is a table.
type TableOperator interface {
	// Preview is called, before any other row, with each event that the table held when
	// the pipeline first started. ProcessSide gets those events again, in arrival order.
	Preview(*event.Row)
}

// Holder is an [Operator] that may emit rows from before its input's clock.
type Holder interface {
	// OutputClock is no later than the time of any row that is still to come.
	OutputClock(input event.Time) event.Time
}

// Inspector is an [Operator] that can show its state, for weir state.
type Inspector interface {
	// Inspect yields one row for each open window or group, and changes nothing.
	Inspect(yield func(*event.Row) bool)
}

// Judge is an [Operator] that decides for itself which rows are late. It knows which rows
// it has emitted, and so can take rows from before the clock that would change none of them.
//
// Only events move a Judge's clock. When all inputs are silent and the wall clock moves
// time on, its held rows and its [OnSilence] timers are released ahead of its clock, as in
// a flush. For any other operator silence moves the clock, and rows from before that are late.
type Judge interface {
	// Late is called for each row whose time the clock or silence has passed, and that Stage.Late
	// lets through. side says that the row is from the stage's [Side]. Late changes no state.
	Late(row *event.Row, side bool) bool
}

// Silent reports whether the row or timer that a [Judge] is handling was released by silence.
func Silent(env Env) bool {
	engine, ok := env.(interface{ Silent() bool })
	return ok && engine.Silent()
}
