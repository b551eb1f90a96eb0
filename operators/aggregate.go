package operators

import (
	"slices"
	"strings"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/operators/internal/folds"
	"github.com/weir/weir/operators/internal/totals"
	"github.com/weir/weir/operators/internal/windows"
)

func aggregateStep() flow.Part {
	return flow.NewStep(flow.Spec{
		Name: "aggregate",
		Doc: "Computes totals for each group, either for each window or as running totals.\n" +
			"\n" +
			"After a `window` it gives one row for each group and window that had events. The row holds the\n" +
			"group's fields, `window_start` and `window_end`, and then the fields named here.\n" +
			"\n" +
			"With no window it gives a row for every event, in arrival order, with the group's fields and its\n" +
			"totals so far. These are kept for ever, unless the pipeline has `forget`.\n" +
			"\n" +
			"An expression can combine [aggregate functions](aggregates.md), the group's fields and the window's\n" +
			"bounds. Every function but `count()` skips nil.\n" +
			"\n" +
			"If a function cannot take an event, such as text in a `sum`, the event goes to the failed topic and\n" +
			"counts in no total. If an expression fails for a window, the failed topic gets a row with the group\n" +
			"and the window's bounds. With no window, it gets the event that made the expression fail.\n" +
			"\n" +
			"Overlap between hopping or sliding windows adds no work for an event. Nor does it for a result row,\n" +
			"except that `collect`, `countDistinct` and `approxDistinct` take time for each value in the window.",
		Example: `- group: vehicle
- window: {tumbling: 1h}
- aggregate:
    trips: count()
    km_per_trip: sum(km) / count()
    fastest_driver: maxBy(driver, speed)`,
	}, buildAggregate)
}

func buildAggregate(formulas flow.Formulas, b flow.Builder) flow.Stage {
	window, _ := takeWindow(b)
	fold := folds.Aggregate{Layout: b.Layout(), Group: flow.TakeGroup(b), WindowFields: windowFields(b.Layout(), window)}

	var readable []string
	for _, field := range fold.Group.Fields {
		readable = append(readable, field.Name())
	}
	for _, field := range []*event.Field{fold.WindowFields.Start, fold.WindowFields.End, fold.WindowFields.Final} {
		if slices.Contains(fold.Group.Fields, field) {
			b.Warnf("", `the window's %[1]q replaces the group's: to keep both, write "group: {other_name: %[1]s}"`,
				field.Name())
		} else if field != nil {
			readable = append(readable, field.Name())
		}
	}
	for _, formula := range formulas {
		field := b.Layout().Field(formula.Name)
		if field == fold.WindowFields.Final {
			b.Errorf(formula.Name, `a window with "early" sets "final" itself: choose another name`)
		}
		fold.Fields = append(fold.Fields, field)
	}
	fold.Results, fold.Calls = b.Aggregation(formulas, readable)

	texts := make([]string, len(fold.Calls))
	for i, call := range fold.Calls {
		texts[i] = call.Text
		if totals.CountsDistinct(call.New()) {
			fold.Calls[i].Args = []flow.Expr{byInstant(call.Args[0])}
		}
	}
	job := windows.Job{Group: fold.Group, NewFold: fold.NewFold, Forget: b.Forget()}
	return windowedStage(job, results{window: window}, "totals ["+strings.Join(texts, ", ")+"]")
}
