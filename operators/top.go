package operators

import (
	"fmt"
	"slices"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/operators/internal/folds"
	"github.com/weir/weir/operators/internal/windows"
)

func topStep() flow.Part {
	return flow.NewStep(flow.Spec{
		Name: "top",
		Doc: "Keeps the events that rank highest, and gives each its `rank`.\n" +
			"\n" +
			"| Its place | What it emits |\n" +
			"|---|---|\n" +
			"| straight after a `window` | the best events of each group and window |\n" +
			"| after a windowed `aggregate` | the best rows of each of that step's windows; a `group` is optional |\n" +
			"| anywhere else | a running top: each event that enters its group's top `n`, in arrival order |\n" +
			"\n" +
			"A window's events leave best first, with the time of the window's last instant. They get `window_start`\n" +
			"and `window_end` unless they have them. A running top is kept for ever, unless the pipeline has `forget`.\n" +
			"\n" +
			"An event never ranks if any of its `by` is nil. Of two equal events the earlier wins: in a window the\n" +
			"earlier in time, and in a running top the first to arrive. With `ties` they share a rank and the next\n" +
			"rank is skipped (1, 1, 3). There is a [limit](limits.md) on ties for the last place; further ones fail.",
		Example: `- group: page
- window: {tumbling: 1h}
- aggregate:
    views: count()
- top: {n: 3, by: views}`,
	}, buildTop)
}

type topSettings struct {
	N     int            `key:"n" required:"true" min:"1" max:"10000" doc:"How many events to keep."`
	By    []flow.Formula `key:"by" required:"true" doc:"What to rank by. In a list, later expressions break the ties of earlier ones."`
	Order string         `key:"order" default:"desc" enum:"asc,desc" doc:"Whether the lowest (asc) or the highest (desc) come first."`
	Ties  bool           `key:"ties" doc:"Let equal events share a rank, even if that keeps more than n."`
}

func buildTop(s topSettings, b flow.Builder) flow.Stage {
	window, group := topScope(b)
	fold := folds.Top{
		Layout:       b.Layout(),
		N:            s.N,
		Ascending:    s.Order == "asc",
		Ties:         s.Ties,
		Rank:         b.Layout().Field("rank"),
		WindowFields: windowFields(b.Layout(), window),
	}
	if repeat, ok := window.(windows.Repeat); ok && repeat.Of == nil {
		fold.WindowFields = folds.WindowFields{}
	}
	_, fold.ByArrival = window.(windows.Running)
	for _, by := range s.By {
		fold.By = append(fold.By, b.Expr(by))
	}
	if s.By != nil && len(s.By) == 0 {
		b.Errorf("by", `"by" is empty: name what to rank by`)
	}
	if tumbling, _ := window.(windows.Tumbling); tumbling.Fill > 0 {
		b.Errorf("", `"top" has nothing to emit for an empty window: take "fill" out of the window`)
	}

	what := fmt.Sprintf("top %d by %s %s", s.N, keyExprs(fold.By), s.Order)
	if s.Ties {
		what += " with ties"
	}
	job := windows.Job{Group: group, NewFold: fold.NewFold, Forget: b.Forget()}
	return windowedStage(job, results{window: window, ranked: true}, what)
}

// topScope gives what top ranks within: its own window, the windows of an earlier aggregate, or none.
func topScope(b flow.Builder) (windows.Window, flow.Group) {
	window, own := takeWindow(b)
	earlier := aggregatedWindow(b.Earlier())
	if own || earlier == nil {
		return window, flow.TakeGroup(b)
	}
	checkFinalRows(b)
	shared, ok := earlier.(windows.Shared)
	if !ok {
		b.Warnf("",
			`each group has its own session and count windows, so "top" compares only those that end together: `+
				`to compare more, put "group: []" and a "window" before it`)
	}
	stage, _ := b.Take("group")
	group, _ := stage.Note.(flow.Group)
	return windows.Repeat{Of: shared}, group
}

// aggregatedWindow gives the window of the aggregate whose rows come out of stages, or nil.
func aggregatedWindow(stages []flow.Stage) windows.Window {
	for _, stage := range slices.Backward(stages) {
		if _, detected := stage.Note.(sequences); detected {
			return nil
		}
		note, _ := stage.Note.(results)
		switch note.window.(type) {
		case nil, windows.Repeat:
		case windows.Running:
			return nil
		default:
			if note.ranked {
				return nil
			}
			return note.window
		}
	}
	return nil
}
