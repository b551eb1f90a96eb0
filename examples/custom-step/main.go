// Custom-step is Weir with one step added: changes, which lets an event through
// only when a value differs from the last one of its group.
//
//	go run ./examples/custom-step test examples/custom-step/weir.yaml
//	go run ./examples/custom-step run examples/custom-step/weir.yaml --temp
package main

import (
	"fmt"

	"github.com/weir/weir"
	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
)

func main() {
	weir.Main(flow.NewStep(flow.Spec{
		Name:    "changes",
		Doc:     "Keeps an event only if a value differs from the last one of its group, in time order.",
		Example: "- changes: {of: door, as: was}",
	}, buildChanges))
}

// Weir derives parsing, checks and the editor schema from these tags.
type changesSettings struct {
	Of flow.Formula `key:"of" required:"true" shape:"scalar" doc:"The value to watch. Events for which it is nil are left out."`
	As string       `key:"as" default:"was" doc:"The field that gets the value before the change."`
}

// buildChanges runs once, when the file is checked.
func buildChanges(s changesSettings, b flow.Builder) flow.Stage {
	checked := changes{group: flow.TakeGroup(b), of: b.Expr(s.Of), as: b.Layout().Field(s.As)}
	return flow.Stage{
		// An edited file keeps the stored state for as long as this text stays the same.
		State:       fmt.Sprintf("the last %v by %v", checked.of, checked.group),
		InTimeOrder: true,
		Open: func(env flow.Env) flow.Operator {
			running := checked
			running.env = env
			running.values = env.Table("values", func() flow.Cell { return new(last) })
			return &running
		},
	}
}

// changes keeps all its state in a table, so Weir commits, spills and replays it.
type changes struct {
	group  flow.Group
	of     flow.Expr
	as     *event.Field
	env    flow.Env
	values flow.Table
	key    []byte
}

// Process does all that can fail before it changes anything.
func (c *changes) Process(row *event.Row) error {
	if err := row.Check(); err != nil {
		return err
	}
	value, err := c.of.Eval(row)
	if err != nil || value.IsNil() {
		return err
	}
	if c.key, err = c.group.AppendKey(c.key[:0], row); err != nil {
		return err
	}
	var was event.Value
	if seen, ok := c.values.Get(c.key).(*last); ok {
		was = seen.value
	}
	if event.Equal(was, value) {
		return nil
	}
	cell, _ := c.values.Edit(c.key)
	cell.(*last).value = value.Clone() // or it would keep its whole batch in memory
	row.Set(c.as, was)
	c.env.Emit(row)
	return nil
}

// last is the state of one group.
type last struct{ value event.Value }

func (l *last) AppendBinary(b []byte) ([]byte, error) { return l.value.Encode(b), nil }

func (l *last) UnmarshalBinary(b []byte) (err error) {
	l.value, _, err = event.Decode(b)
	return err
}
