package totals

import (
	"fmt"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/operators/internal/pack"
)

// Count counts events.
func Count() flow.Accumulator { return new(count) }

// CountIf counts the events whose argument is true.
func CountIf() flow.Accumulator { return new(countIf) }

type count struct{ n int64 }

func (*count) Check([]event.Value) error       { return nil }
func (c *count) Add([]event.Value, flow.Order) { c.n++ }
func (c *count) Merge(other flow.Accumulator)  { c.n += other.(*count).n }
func (c *count) Result() (event.Value, error)  { return event.Int(c.n), nil }
func (c *count) Reset()                        { c.n = 0 }

func (c *count) AppendBinary(b []byte) ([]byte, error) {
	w := pack.Writer(b)
	w.Int(c.n)
	return w, nil
}

func (c *count) UnmarshalBinary(b []byte) error {
	r := pack.NewReader(b)
	c.n = r.Int()
	return r.Done()
}

type countIf struct{ count }

func (*countIf) Check(args []event.Value) error {
	if kind := args[0].Kind(); kind != event.KindBool {
		return fmt.Errorf("needs true or false, not %s", kind)
	}
	return nil
}

func (c *countIf) Add(args []event.Value, _ flow.Order) {
	if args[0].Bool() {
		c.n++
	}
}

func (c *countIf) Merge(other flow.Accumulator) { c.n += other.(*countIf).n }
