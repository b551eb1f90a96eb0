package operators

import (
	"errors"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
)

func mapStep() flow.Part {
	return flow.NewStep(flow.Spec{
		Name: "map",
		Doc: "Replaces each event with the listed fields, or with the value of one expression.\n" +
			"\n" +
			"Every expression reads the event as it came in, and a nil field is written as null.\n" +
			"With a single expression, an event fails if that gives nil. The key, headers and time are unchanged.",
		Example: `- map:
    vehicle: device.id
    kmh: round(speed * 3.6, 1)`,
	}, buildMap)
}

type mapSettings struct {
	Value  flow.Formula  `shape:"scalar" doc:"An expression that gives the whole new event."`
	Fields flow.Formulas `shape:"map" doc:"The new event's fields, each with its expression."`
}

var errMapGaveNil = errors.New("the expression gave nil, which cannot be an event: filter such events out first")

func buildMap(s mapSettings, b flow.Builder) flow.Stage {
	if s.Value.Text != "" {
		return mapToValue(b.Expr(s.Value))
	}
	assignments := compileAssignments(b, "map", s.Fields)
	return flow.Stage{Open: func(env flow.Env) flow.Operator {
		values := make([]event.Value, len(assignments))
		return flow.OperatorFunc(func(row *event.Row) (err error) {
			size := 0
			for i, a := range assignments {
				if values[i], err = a.eval(row, &size); err != nil {
					return err
				}
			}
			row.Clear()
			for i, a := range assignments {
				row.Set(a.field, values[i])
			}
			env.Emit(row)
			return nil
		})
	}}
}

func mapToValue(expr flow.Expr) flow.Stage {
	return flow.Stage{Open: func(env flow.Env) flow.Operator {
		return flow.OperatorFunc(func(row *event.Row) error {
			value, err := expr.Eval(row)
			if err != nil {
				return err
			}
			if value.IsNil() {
				return errMapGaveNil
			}
			row.Replace(value)
			env.Emit(row)
			return nil
		})
	}}
}
