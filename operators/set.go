package operators

import (
	"fmt"
	"strings"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
)

func setStep() flow.Part {
	return flow.NewStep(flow.Spec{
		Name: "set",
		Doc: "Adds fields to each event, or replaces them.\n" +
			"\n" +
			"Fields are computed from top to bottom, and each expression sees those above it.\n" +
			"A replaced field keeps its place; a new one goes last. A dot in a name is part of that name:\n" +
			"to change a member of the object `a`, set `a` to `merge(a, {\"b\": 1})`.",
		Example: `- set:
    kmh: speed * 3.6
    speeding: kmh > limit`,
	}, buildSet)
}

func buildSet(formulas flow.Formulas, b flow.Builder) flow.Stage {
	assignments := compileAssignments(b, "set", formulas)
	layout := b.Layout()
	return flow.Stage{Open: func(env flow.Env) flow.Operator {
		edited := layout.NewRow() // so that a failure halfway leaves the row as it came
		return flow.OperatorFunc(func(row *event.Row) error {
			if err := row.Check(); err != nil {
				return err
			}
			edited.CopyFrom(row)
			size := 0
			for _, a := range assignments {
				value, err := a.eval(edited, &size)
				if err != nil {
					return err
				}
				edited.Set(a.field, value)
			}
			env.Emit(edited)
			return nil
		})
	}}
}

// assignment is one "name: expression" entry of map, set or scan.
type assignment struct {
	field *event.Field
	expr  flow.Expr
}

// maxAssigned bounds the fields that one step gives a row, together.
const maxAssigned = 64 << 20

var errAssignedTooMuch = fmt.Errorf("the step's fields would be larger than %d MB together", maxAssigned>>20)

// eval computes the field. It adds the value's size to size, the total of the step's fields so far.
func (a assignment) eval(row *event.Row, size *int) (event.Value, error) {
	value, err := a.expr.Eval(row)
	*size += value.Size()
	if *size > maxAssigned {
		err = errAssignedTooMuch
	}
	if err != nil {
		return value, fmt.Errorf("computing %q: %w", a.field.Name(), err)
	}
	return value, nil
}

func compileAssignments(b flow.Builder, step string, formulas flow.Formulas, vars ...string) []assignment {
	if len(formulas) == 0 {
		b.Errorf("", `%q needs at least one field, as in "%s: {total: price * count}"`, step, step)
	}
	assignments := make([]assignment, len(formulas))
	for i, f := range formulas {
		assignments[i] = assignment{b.Layout().Field(f.Name), b.Expr(f.Formula, vars...)}
		if object, member, dotted := strings.Cut(f.Name, "."); dotted && step != "map" {
			b.Warnf(f.Name,
				`this sets a field whose own name is %[1]q; to change a member of %[2]q, set %[2]q to merge(%[2]s, `+
					`{%[3]q: …})`, f.Name, object, member)
		}
	}
	return assignments
}
