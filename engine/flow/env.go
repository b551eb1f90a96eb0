package flow

import (
	"encoding"

	"github.com/weir/weir/engine/event"
)

// Env is what the engine gives a running step.
type Env interface {
	// Emit passes a row through all the steps that follow. They may change it.
	Emit(*event.Row)
	// Fail sends a row that the step made, but could not finish, to the failed topic.
	Fail(*event.Row, error)
	// Clock is the step's input clock. In a step that runs in time order it is
	// the time of the row or timer at hand, unless that row came behind the clock.
	Clock() event.Time
	// Flushing reports whether the row or timer at hand comes from a flush,
	// ahead of the clock. Earlier rows may then still follow.
	Flushing() bool
	// Table opens keyed state. Call it from Stage.Open only.
	Table(name string, fresh func() Cell) Table
	// Timers opens a set of timers. Call it from Stage.Open only.
	Timers(name string, on Trigger, fire func(at event.Time, key []byte)) Timers
}

// Cell is the state under one key. It lives in memory as it is, and is encoded
// only to be committed or spilled. Decoding must give it back exactly, and may
// keep the bytes that it is given.
type Cell interface {
	encoding.BinaryAppender
	encoding.BinaryUnmarshaler
}

// Table maps keys to cells. It copies keys. A cell is valid until the call into
// the operator returns.
type Table interface {
	// Get returns the cell for reading, or nil.
	Get(key []byte) Cell
	// Edit returns the cell for changing, after making it if there was none.
	Edit(key []byte) (cell Cell, made bool)
	Delete(key []byte)
	// Each visits every cell in key order, for reading. It is for [Inspector].
	Each(yield func(key []byte, cell Cell) bool)
}

// Trigger says what fires a set of timers.
type Trigger uint8

// Triggers can be combined. The end of a window takes all of them, and a clean-up only OnClock.
const (
	OnClock   Trigger = 1 << iota // the clock has reached the timer's time
	OnFlush                       // the pipeline is flushed
	OnSilence                     // silence has reached the timer's time; only for a [Judge] does this differ from OnClock
)

// Timers is a set of (time, key) pairs. A step's timers fire by time, then by
// key, then in the order in which their sets were opened; those at a time fire
// before rows in time order at that time. There is no cancelling: a timer that
// is no longer wanted finds that out from the state when it fires.
type Timers interface {
	// Set copies key. Setting a pair that is already set changes nothing.
	Set(at event.Time, key []byte)
	// Peek returns the first timer.
	Peek() (at event.Time, key []byte, ok bool)
	// Pop removes the first timer without firing it.
	Pop()
}
