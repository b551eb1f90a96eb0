package connect

import (
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/internal/task"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
)

// inputs is a feed's [flow.Inputs]. It knows how far in time each input with a backlog has been read.
type inputs struct {
	source *plan.Source
	row    *event.Row
	behind map[string]event.Time
	from   string
	// Each input is in time order, so only its last event before a change of input, or a commit, is looked at.
	last    event.Event
	hasLast bool
}

// Behind implements [flow.Inputs].
func (in *inputs) Behind(input string, behind bool) {
	_, known := in.behind[input]
	switch {
	case in.source.Input == nil || behind == known:
	case !behind:
		delete(in.behind, input)
	case in.behind == nil:
		in.behind = map[string]event.Time{input: event.MinTime}
	default:
		in.behind[input] = event.MinTime
	}
}

// From implements [flow.Inputs].
func (in *inputs) From(input string) {
	if input != in.from {
		in.readLast()
		in.from = input
	}
}

func (in *inputs) note(e *event.Event) {
	if len(in.behind) > 0 {
		in.last, in.hasLast = *e, true
	}
}

func (in *inputs) readLast() {
	reached, behind := in.behind[in.from]
	if behind && in.hasLast {
		in.behind[in.from] = max(reached, in.timeOf(&in.last))
	}
	in.last, in.hasLast = event.Event{}, false
}

// timeOf gives MinTime for an event whose time is unreadable, or lies in the future.
func (in *inputs) timeOf(e *event.Event) event.Time {
	if in.row == nil {
		in.row = in.source.Layout.NewRow()
	}
	e.Arrived = event.TimeOf(time.Now())
	if !e.HasTime {
		e.Time = e.Arrived
	}
	in.row.Load(e)
	at, err := task.TimeOf(in.source.Input, in.row)
	if err != nil || at > e.Arrived {
		return event.MinTime
	}
	return at
}

// backlog gives the time to which the slowest input with a backlog has been read, or nil if none has one.
func (in *inputs) backlog() *event.Time {
	in.readLast()
	if len(in.behind) == 0 {
		return nil
	}
	slowest := event.MaxTime
	for _, reached := range in.behind {
		slowest = min(slowest, reached)
	}
	return &slowest
}

// Backlog gives the time to which a source has stored all its inputs, as of its last commit.
// It is MaxTime if none has a backlog.
func Backlog(l log.Log, source *plan.Source) (event.Time, error) {
	r, _, err := restore(l, sourceOwner(source.ID), source.Kind)
	if err != nil || r.Backlog == nil {
		return event.MaxTime, err
	}
	return *r.Backlog, nil
}
