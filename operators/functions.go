package operators

import (
	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/operators/internal/totals"
)

func aggregateFunctions() []flow.Part {
	const tieRule = "In a tie the earliest event wins. An event is skipped if either argument is nil."
	return []flow.Part{
		aggregateFunction("count", 0, 1, totals.Count, "count()",
			"The number of events or, with an argument, of those for which it is not nil."),
		aggregateFunction("countIf", 1, 1, totals.CountIf, "countIf(status >= 500)",
			"The number of events for which a condition is true."),
		aggregateFunction("sum", 1, 1, totals.Sum, "sum(km)",
			"The sum of the numbers, or nil if there are none. Integers add up exactly, and an event that would "+
				"overflow 64 bits fails; where windows overlap, the window's row may fail instead. Integers that are "+
				"beyond 64 bits themselves add up exactly to 37 digits. A duration counts as its seconds."),
		aggregateFunction("avg", 1, 1, totals.Avg, "avg(speed)",
			"The mean of the numbers, or nil if there are none."),
		aggregateFunction("min", 1, 1, totals.Min, "min(price)",
			"The lowest number, text or time, or nil if there is none."),
		aggregateFunction("max", 1, 1, totals.Max, "max(price)",
			"The highest number, text or time, or nil if there is none."),
		aggregateFunction("stddev", 1, 1, totals.Stddev, "stddev(temperature)",
			"The sample standard deviation of the numbers, or nil if there are fewer than two."),
		aggregateFunction("first", 1, 1, totals.First, "first(page)",
			"The earliest value in time order that is not nil."),
		aggregateFunction("last", 1, 1, totals.Last, "last(page)",
			"The latest value in time order that is not nil."),
		aggregateFunction("collect", 1, 1, totals.Collect, "collect(page)",
			"An array of the values in time order. It has a [limit](limits.md), and its row must fit the topic's `max_size`."),
		aggregateFunction("minBy", 2, 2, totals.MinBy, "minBy(shop, price)",
			"The first argument, from the event in which the second is lowest. "+tieRule),
		aggregateFunction("maxBy", 2, 2, totals.MaxBy, "maxBy(driver, speed)",
			"The first argument, from the event in which the second is highest. "+tieRule),
		aggregateFunction("countDistinct", 1, 1, totals.CountDistinct, "countDistinct(user)",
			"The exact number of different values. It keeps them all, up to a [limit](limits.md)."),
		aggregateFunction("approxDistinct", 1, 1, totals.ApproxDistinct, "approxDistinct(user)",
			"The number of different values, within 2%. It is exact up to 8,192 and never keeps more than about 64 KB."),
		flow.Aggregate{
			Spec: flow.Spec{Name: "percentile", Example: "percentile(latency, 0.95)", Doc: "The percentile that a " +
				"fraction names, as 0.95 does the 95th. That is the lowest of the numbers which at least that " +
				"fraction do not exceed, as a float, or nil if there are none. Beyond 128 numbers it is an " +
				"estimate, within 1%."},
			MinArgs: 2, MaxArgs: 2, Constants: 1,
			Prepare: func(constants []event.Value) (func() flow.Accumulator, error) { return totals.Percentile(constants[0]) },
		},
	}
}

// aggregateFunction declares an aggregate that has no constant arguments.
func aggregateFunction(
	name string, minArgs, maxArgs int, empty func() flow.Accumulator, example, doc string,
) flow.Aggregate {
	return flow.Aggregate{
		Spec:    flow.Spec{Name: name, Doc: doc, Example: example},
		MinArgs: minArgs, MaxArgs: maxArgs,
		Prepare: func([]event.Value) (func() flow.Accumulator, error) { return empty, nil },
	}
}
