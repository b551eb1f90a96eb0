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
		Doc: "Sums up the events of each group, window by window or as they come.\n" +
			"\n" +
			"After a `window` it gives one row for each group and window that had events. The row holds the\n" +
			"group's fields, `window_start` and `window_end`, and then the fields named here.\n" +
			"\n" +
			"With no window it gives a row for every event, in arrival order, with the group's fields and its totals\n" +
			"so far. These are kept for ever, unless the pipeline has `forget`.\n" +
			"\n" +
			"Aggregate functions may stand anywhere in an expression, beside the group's fields and the window's\n" +
			"bounds. All but `count()` skip nil. An event that one of them cannot take, such as text in a `sum`,\n" +
			"goes to the failed topic and counts in none. With no window, so does one that makes an expression fail.\n" +
			"A window whose expressions fail goes there as a row of its group and bounds.\n" +
			"\n" +
			"An event costs the same however much hopping or sliding windows overlap. So does a row, except that\n" +
			"`collect`, `countDistinct` and `approxDistinct` take time for each value that the window holds.",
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
	fold := folds.Aggregate{Layout: b.Layout(), Group: flow.TakeGroup(b), Marks: windowMarks(b.Layout(), window)}

	var readable []string
	for _, field := range fold.Group.Fields {
		readable = append(readable, field.Name())
	}
	for _, mark := range []*event.Field{fold.Marks.Start, fold.Marks.End, fold.Marks.Final} {
		if slices.Contains(fold.Group.Fields, mark) {
			b.Warnf("", `the window's %[1]q replaces the group's: to keep both, write "group: {other_name: %[1]s}"`, mark.Name())
		} else if mark != nil {
			readable = append(readable, mark.Name())
		}
	}
	for _, formula := range formulas {
		field := b.Layout().Field(formula.Name)
		if field == fold.Marks.Final {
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
