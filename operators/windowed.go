package operators

import (
	"errors"
	"regexp"
	"slices"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/operators/internal/folds"
	"github.com/weir/weir/operators/internal/windows"
)

// windowParts lists the steps that work on windows, and the aggregate functions.
func windowParts() []flow.Part {
	return append([]flow.Part{windowStep(), aggregateStep(), topStep()}, aggregateFunctions()...)
}

// results is the Note of an aggregate or top step: it says where its rows came from.
type results struct {
	window windows.Window
	ranked bool // they are the events that a top kept, and not totals
}

// sequences is the Note of a detect step, whose rows belong to no earlier window.
type sequences struct{}

// takeWindow claims the window step that bounds the step being built.
func takeWindow(b flow.Builder) (window windows.Window, ok bool) {
	stage, _ := b.Take("window")
	window, ok = stage.Note.(windows.Window)
	if !ok {
		window = windows.Running{}
	}
	return window, ok
}

func hasEarlyRows(window windows.Window) bool {
	tumbling, _ := window.(windows.Tumbling)
	return tumbling.Early > 0
}

// windowFields names the fields that describe window in its rows.
func windowFields(layout *event.Layout, window windows.Window) (fields folds.WindowFields) {
	if _, none := window.(windows.Running); !none {
		fields.Start, fields.End = layout.Field("window_start"), layout.Field("window_end")
	}
	if hasEarlyRows(window) {
		fields.Final = layout.Field("final")
	}
	return fields
}

// windowedStage runs job over the window of note. foldText describes the job's fold, for the stage's State.
func windowedStage(job windows.Job, note results, foldText string) flow.Stage {
	stage := note.window.Stage(job)
	stage.State = "group " + job.Group.String() + ", " + stage.State + ", " + foldText
	stage.Spread = job.Group.Spread()
	stage.Note = note
	if _, none := note.window.(windows.Running); !none {
		stage.CheckUpstream = findEarlyRows
	}
	return stage
}

var mentionsFinal = regexp.MustCompile(`\bfinal\b`)

var errEarlyRows = errors.New(
	`a window with "early" gives several rows, and each would count here: put "filter: final" in between`)

// checkFinalRows refuses a step whose input may have early rows, since it would count one window several times.
func checkFinalRows(b flow.Builder) {
	if _, err := findEarlyRows(b.Earlier()); err != nil {
		b.Errorf("", "%v", err)
	}
}

// findEarlyRows looks back through stages for a window whose early rows no filter on final removes.
// further says that these stages do not settle the question, so the pipelines upstream must be checked too.
func findEarlyRows(stages []flow.Stage) (further bool, err error) {
	for _, stage := range slices.Backward(stages) {
		if stage.Filter != nil && mentionsFinal.MatchString(stage.Filter.String()) {
			return false, nil
		}
		if note, ok := stage.Note.(results); ok {
			if hasEarlyRows(note.window) {
				return false, errEarlyRows
			}
			return false, nil
		}
	}
	return true, nil
}
