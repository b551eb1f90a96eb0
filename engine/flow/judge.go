package flow

import "github.com/weir/weir/engine/event"

// Judge is an [Operator] that knows which rows it has emitted, and so can take
// rows from before the clock that would change none of them.
//
// Only events move a Judge's clock. When all inputs are silent and time goes on
// by the wall, its held rows and its [OnSilence] timers are released ahead of
// the clock, as in a flush. Any other operator sees silence move its clock, and
// rows from before that are late.
type Judge interface {
	// Late is asked about each row that Stage.Late lets through, although the
	// clock or silence has passed its time. It changes no state.
	Late(row *event.Row, side bool) bool
}

// Silent reports whether silence has released the row or timer that a [Judge] has at hand.
func Silent(env Env) bool {
	engine, ok := env.(interface{ Silent() bool })
	return ok && engine.Silent()
}
