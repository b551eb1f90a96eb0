package flow

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/engine/event"
)

// Group is the key that a group step sets, and leaves in its Stage.Note. The zero Group puts all rows in one group.
type Group struct {
	Fields []*event.Field
	Exprs  []Expr
}

// TakeGroup claims the group step that keys the step being built.
func TakeGroup(b Builder) Group {
	if stage, ok := b.Take("group"); ok {
		group, _ := stage.Note.(Group)
		return group
	}
	if slices.ContainsFunc(b.Earlier(), isGroup) {
		b.Errorf("", `an earlier "group" does not reach this step: put a "group" before it, `+
			`or "group: []" for one group of all rows`)
	}
	return Group{}
}

func isGroup(s Stage) bool {
	_, hasGroup := s.Note.(Group)
	return hasGroup && s.Open == nil
}

// maxGroupValue bounds each field of a group, as state and timers keep their keys in memory.
const maxGroupValue = 1 << 20

// AppendKey appends the key of row's group. Keys sort as the groups' values do.
func (g Group) AppendKey(key []byte, row *event.Row) ([]byte, error) {
	for _, expr := range g.Exprs {
		value, err := expr.Eval(row)
		if err != nil {
			return key, err
		}
		if value.Size() > maxGroupValue {
			return key, fmt.Errorf("%s has %d bytes, and the limit for a group is %d MB",
				expr, value.Size(), maxGroupValue>>20)
		}
		key = value.AppendKey(key)
	}
	return key, nil
}

// Spread keeps each group's rows together.
func (g Group) Spread() *Spread {
	if len(g.Exprs) == 0 {
		return nil
	}
	return &Spread{By: g.Exprs}
}

// Start makes row an object at the given time that holds the fields of the
// group that key starts with, and has the group as its key: the value of a
// single field, or a JSON array of several. It returns what follows in key.
func (g Group) Start(row *event.Row, at event.Time, key []byte) (rest []byte) {
	row.Start(at)
	if len(g.Fields) == 1 {
		value, rest := event.ReadKey(key)
		row.Set(g.Fields[0], value)
		row.Key = value.Bytes()
		return rest
	}
	values := make([]event.Value, 0, 4)
	for _, field := range g.Fields {
		var value event.Value
		value, key = event.ReadKey(key)
		row.Set(field, value)
		values = append(values, value)
	}
	if len(values) > 0 {
		row.Key = event.Array(values...).AppendJSON(nil) // values from a key are in their normal form
	}
	return key
}

// String describes the group, for Stage.State.
func (g Group) String() string {
	texts := make([]string, len(g.Exprs))
	for i, expr := range g.Exprs {
		texts[i] = expr.String()
	}
	return "[" + strings.Join(texts, ", ") + "]"
}
