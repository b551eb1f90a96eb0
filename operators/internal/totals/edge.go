package totals

import (
	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/operators/internal/pack"
)

// First gives the earliest value in time order.
func First() flow.Accumulator { return &edge{first: true} }

// Last gives the latest value in time order.
func Last() flow.Accumulator { return new(edge) }

// edge keeps the first or the last value.
type edge struct {
	value event.Value // nil until there is one
	at    flow.Order
	first bool
}

func (*edge) Check([]event.Value) error { return nil }

// losesTo reports whether a value from at replaces the one that is kept.
func (e *edge) losesTo(at flow.Order) bool {
	switch {
	case e.value.IsNil():
		return true
	case e.first:
		return at.Before(e.at)
	}
	return !at.Before(e.at)
}

func (e *edge) Add(args []event.Value, at flow.Order) {
	if e.losesTo(at) {
		e.value, e.at = keep(args[0]), at
	}
}

func (e *edge) Merge(other flow.Accumulator) {
	if o := other.(*edge); !o.value.IsNil() && e.losesTo(o.at) {
		*e = *o
	}
}

func (e *edge) Result() (event.Value, error) { return e.value, nil }

func (e *edge) Reset() { *e = edge{first: e.first} }

func (e *edge) AppendBinary(b []byte) ([]byte, error) {
	w := pack.Writer(b)
	w.Value(e.value)
	writeOrder(&w, e.at)
	return w, nil
}

func (e *edge) UnmarshalBinary(b []byte) error {
	r := pack.NewReader(b)
	e.value, e.at = r.Value(), readOrder(r)
	return r.Done()
}
