// Package totals holds the accumulators of the built-in aggregate functions.
// Each gives the same results whether or not it was encoded and decoded on the
// way, and has a Reset method so that the next window can reuse it.
package totals

import (
	"fmt"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/operators/internal/pack"
)

// Peeker is an accumulator that is too large to copy for each event.
type Peeker interface {
	// ResultWith gives the result as it would be after Add, and adds nothing.
	ResultWith(args []event.Value) (event.Value, error)
}

// Growing is an accumulator whose result grows with its values.
type Growing interface {
	// CheckRunning refuses another value at the lower limit for running totals, which emit the result after each.
	CheckRunning() error
}

// CountsDistinct reports whether an accumulator tells its values apart by their keys.
// The aggregate step then gives it one spelling of each time.
func CountsDistinct(accumulator flow.Accumulator) bool {
	switch accumulator.(type) {
	case *distinct, *approx:
		return true
	}
	return false
}

// checkNumber accepts numbers, and durations, which count as their seconds.
func checkNumber(v event.Value) error {
	if v.IsNumber() || v.Kind() == event.KindDuration {
		return nil
	}
	return fmt.Errorf("needs a number, not %s", v.Kind())
}

// checkFloat is checkNumber for an aggregate that works in floats.
func checkFloat(v event.Value) error {
	if v.IsBigInteger() {
		return fmt.Errorf("cannot keep all the digits of %s: subtract a base first, or have float(x) round it", v)
	}
	return checkNumber(v)
}

func number(v event.Value) float64 {
	if v.Kind() == event.KindDuration {
		return v.Duration().Seconds()
	}
	return v.Float()
}

// keep copies v, which would else keep its whole batch in memory. An integer
// needs no text, and so no allocation.
func keep(v event.Value) event.Value {
	if v.Kind() == event.KindInt {
		return event.Int(v.Int())
	}
	return v.Clone()
}

func writeOrder(w *pack.Writer, at flow.Order) {
	w.Time(at.Time)
	w.Uint(at.Turn)
}

func readOrder(r *pack.Reader) flow.Order { return flow.Order{Time: r.Time(), Turn: r.Uint()} }
