package windows

import (
	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/operators/internal/expiry"
)

// Shared is a [Window] whose bounds are the same for all groups, and so follow
// from the time of a result.
type Shared interface {
	Window
	bounds(at event.Time) (start, end event.Time)
}

func (w Tumbling) bounds(at event.Time) (start, end event.Time) {
	start, end, _ = w.Grid.Around(at)
	return start, end
}

func (w Hopping) bounds(at event.Time) (start, end event.Time) { return (at + 1).Add(-w.Size), at + 1 }

func (w Sliding) bounds(at event.Time) (start, end event.Time) { return at.Add(-w.Size), at }

// Repeat gathers the results of an earlier step into the windows that they came from.
// Where each group had its own, Of is nil, and those that end together are one.
type Repeat struct{ Of Shared }

// Stage implements [Window].
func (w Repeat) Stage(job Job) flow.Stage {
	return flow.Stage{
		State: "each window of the aggregate before it",
		Open: func(env flow.Env) flow.Operator {
			r := &repeatOperator{window: w, runner: newRunner(env, job)}
			r.panes = env.Table("panes", func() flow.Cell { return r.newPane() })
			r.ends = env.Timers("ends", expiry.OnEnd, r.close)
			r.emitted = expiry.TrackEmitted(env, 0) // by group and time
			return r
		},
	}
}

type repeatOperator struct {
	window Repeat
	runner
	panes flow.Table  // by group and time
	ends  flow.Timers // by group, just after that time
}

// Late implements [flow.Judge].
func (r *repeatOperator) Late(row *event.Row, _ bool) bool {
	return r.mayBeEmitted(row) && row.Time < r.emitted.Until(r.keyAt(r.group, row.Time))
}

func (r *repeatOperator) Process(row *event.Row) error {
	if err := r.read(row); err != nil {
		return err
	}
	key := r.keyAt(r.group, row.Time)
	cell, made := r.panes.Edit(key)
	err := add(cell.(Pane), r.panes, key, made)
	if err != nil || !made {
		return err
	}
	r.ends.Set(row.Time+1, r.group)
	return nil
}

func (r *repeatOperator) span(group []byte, at event.Time) Span {
	span := Span{Group: group, At: at}
	if r.window.Of != nil {
		span.Start, span.End = r.window.Of.bounds(at)
	}
	return span
}

func (r *repeatOperator) close(after event.Time, group []byte) {
	key := r.keyAt(group, after-1)
	pane := r.panes.Get(key).(Pane)
	r.emit(pane, r.span(group, after-1))
	r.emitted.NoteIfSilent(key, after)
	r.panes.Delete(key)
	r.release(pane)
}

func (r *repeatOperator) Inspect(yield func(*event.Row) bool) {
	r.panes.Each(func(key []byte, cell flow.Cell) bool {
		return r.show(r.span(splitKey(key)), yield, cell.(Pane))
	})
}
