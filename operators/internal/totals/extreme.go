package totals

import (
	"cmp"
	"errors"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/operators/internal/pack"
)

// The directions in which an accumulator looks, as [event.Compare] has them.
const (
	lowest  = -1
	highest = +1
)

// Min gives the lowest value.
func Min() flow.Accumulator { return &extreme{direction: lowest} }

// Max gives the highest value.
func Max() flow.Accumulator { return &extreme{direction: highest} }

// MinBy gives the first argument of the earliest event with the lowest second one.
func MinBy() flow.Accumulator { return &extremeBy{by: extreme{direction: lowest}} }

// MaxBy gives the first argument of the earliest event with the highest second one.
func MaxBy() flow.Accumulator { return &extremeBy{by: extreme{direction: highest}} }

type extreme struct {
	best      event.Value // nil until there is one
	direction int8
	mixed     bool // a merge brought together kinds that have no order
}

var errMixed = errors.New("the window has values of different kinds, which cannot be compared")

func (e *extreme) Check(args []event.Value) error {
	if args[0].IsNumber() && (e.best.IsNumber() || e.best.IsNil()) {
		return nil
	}
	peer := e.best
	if peer.IsNil() {
		peer = args[0]
	}
	_, err := event.Compare(args[0], peer)
	return err
}

// lead is positive if v beats the best so far, and 0 if they are equal.
func (e *extreme) lead(v event.Value) int {
	if e.best.IsNil() {
		return 1
	}
	if v.Kind() == event.KindInt && e.best.Kind() == event.KindInt {
		return cmp.Compare(v.Int(), e.best.Int()) * int(e.direction)
	}
	order, err := event.Compare(v, e.best)
	if err != nil {
		e.mixed = true
	}
	return order * int(e.direction)
}

func (e *extreme) Add(args []event.Value, _ flow.Order) {
	if e.lead(args[0]) > 0 {
		e.best = keep(args[0])
	}
}

func (e *extreme) Merge(other flow.Accumulator) {
	o := other.(*extreme)
	if !o.best.IsNil() && e.lead(o.best) > 0 {
		e.best = o.best
	}
	e.mixed = e.mixed || o.mixed
}

func (e *extreme) Result() (event.Value, error) {
	if e.mixed {
		return event.Value{}, errMixed
	}
	return e.best, nil
}

func (e *extreme) Reset() { *e = extreme{direction: e.direction} }

func (e *extreme) AppendBinary(b []byte) ([]byte, error) {
	w := pack.Writer(b)
	w.Value(e.best)
	w.Bool(e.mixed)
	return w, nil
}

func (e *extreme) UnmarshalBinary(b []byte) error {
	r := pack.NewReader(b)
	e.best, e.mixed = r.Value(), r.Bool()
	return r.Done()
}

type extremeBy struct {
	by    extreme
	value event.Value
	at    flow.Order
}

func (e *extremeBy) Check(args []event.Value) error {
	if args[1].IsNil() {
		return nil
	}
	return e.by.Check(args[1:])
}

func (e *extremeBy) losesTo(by event.Value, at flow.Order) bool {
	if by.IsNil() {
		return false
	}
	lead := e.by.lead(by)
	return lead > 0 || lead == 0 && at.Before(e.at)
}

func (e *extremeBy) Add(args []event.Value, at flow.Order) {
	if e.losesTo(args[1], at) {
		e.value, e.by.best, e.at = keep(args[0]), keep(args[1]), at
	}
}

func (e *extremeBy) Merge(other flow.Accumulator) {
	o := other.(*extremeBy)
	if e.losesTo(o.by.best, o.at) {
		e.value, e.by.best, e.at = o.value, o.by.best, o.at
	}
	e.by.mixed = e.by.mixed || o.by.mixed
}

func (e *extremeBy) Result() (event.Value, error) {
	_, err := e.by.Result()
	return e.value, err
}

func (e *extremeBy) Reset() { *e = extremeBy{by: extreme{direction: e.by.direction}} }

func (e *extremeBy) AppendBinary(b []byte) ([]byte, error) {
	w := pack.Writer(b)
	w.Value(e.value)
	writeOrder(&w, e.at)
	err := w.Nested(&e.by)
	return w, err
}

func (e *extremeBy) UnmarshalBinary(b []byte) error {
	r := pack.NewReader(b)
	e.value, e.at = r.Value(), readOrder(r)
	r.Nested(&e.by)
	return r.Done()
}
