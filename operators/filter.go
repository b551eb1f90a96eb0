package operators

import (
	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
)

func filterStep() flow.Part {
	return flow.NewStep(flow.Spec{
		Name: "filter",
		Doc: "Keeps the events for which a condition is true.\n" +
			"\n" +
			"Nil counts as false, so an event that lacks a compared field is left out.\n" +
			"Events that are left out still move the clock.",
		Example: `- filter: speed > 80 && road != "motorway"`,
	}, buildFilter)
}

func buildFilter(formula flow.Formula, b flow.Builder) flow.Stage {
	condition := b.Expr(formula)
	return flow.Stage{Filter: condition, Note: condition, Open: func(env flow.Env) flow.Operator {
		return flow.OperatorFunc(func(row *event.Row) error {
			keep, err := condition.Holds(row)
			if keep && err == nil {
				env.Emit(row)
			}
			return err
		})
	}}
}
