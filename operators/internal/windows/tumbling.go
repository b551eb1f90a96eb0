package windows

import (
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/operators/internal/expiry"
)

// Tumbling windows are the pieces of a grid. Rows are folded as they arrive.
type Tumbling struct {
	Grid  Grid
	Early time.Duration // how often an open window shows its result so far; 0 for never
	Fill  int           // how many empty windows may follow one that had rows
}

// Stage implements [Window].
func (w Tumbling) Stage(job Job) flow.Stage {
	return flow.Stage{
		State: "tumbling " + w.Grid.String(),
		Late: func(at, clock event.Time) bool {
			if at >= clock {
				return false
			}
			_, end, ok := w.Grid.Around(at)
			return ok && end <= clock
		},
		Open: func(env flow.Env) flow.Operator {
			t := &tumblingOperator{window: w, runner: newRunner(env, job)}
			t.panes = env.Table("panes", func() flow.Cell { return t.newPane() })
			t.gaps = env.Table("gaps", func() flow.Cell { return new(gap) })
			t.ends = env.Timers("ends", expiry.OnEnd, t.close)
			t.fills = env.Timers("fills", flow.OnClock|flow.OnSilence, t.fill)
			t.ticks = env.Timers("ticks", flow.OnClock|flow.OnSilence, t.tick)
			t.emitted = expiry.TrackEmitted(env, 0) // by group and window's end
			return t
		},
	}
}

type tumblingOperator struct {
	window Tumbling
	runner
	panes, gaps        flow.Table  // by group and window's end
	ends, fills, ticks flow.Timers // by group
	arriving, closing  piece
}

// piece caches the window that a grid last gave, since the next row nearly always lies in it too.
type piece struct{ start, end event.Time }

func (p *piece) moveTo(t event.Time, grid Grid) bool {
	if p.start <= t && t < p.end {
		return true
	}
	start, end, ok := grid.Around(t)
	if ok {
		p.start, p.end = start, end
	}
	return ok
}

// Late implements [flow.Judge].
func (t *tumblingOperator) Late(row *event.Row, _ bool) bool {
	if !t.mayBeEmitted(row) || !t.arriving.moveTo(row.Time, t.window.Grid) {
		return false
	}
	return row.Time < t.emitted.Until(t.ownKeyAt(t.arriving.end))
}

func (t *tumblingOperator) Process(row *event.Row) error {
	if !t.arriving.moveTo(row.Time, t.window.Grid) {
		return errOutOfTime
	}
	if err := t.read(row); err != nil {
		return err
	}
	key := t.ownKeyAt(t.arriving.end)
	cell, made := t.panes.Edit(key)
	err := add(cell.(Pane), t.panes, key, made)
	if err != nil || !made {
		return err
	}
	t.ends.Set(t.arriving.end, t.group)
	if t.window.Early > 0 {
		t.tickAfter(max(row.Time, t.env.Clock()), t.arriving.end, t.group)
	}
	return nil
}

// spanAt gives the window around a time at which one is known to exist.
func (t *tumblingOperator) spanAt(at event.Time, group []byte) Span {
	t.closing.moveTo(at, t.window.Grid)
	return halfOpen(group, t.closing.start, t.closing.end)
}

func (t *tumblingOperator) close(end event.Time, group []byte) {
	key := t.keyAt(group, end)
	pane := t.panes.Get(key).(Pane)
	t.emit(pane, t.spanAt(end-1, group))
	t.emitted.NoteIfSilent(key, end)
	t.panes.Delete(key)
	t.release(pane)
	if t.window.Fill > 0 {
		t.fillAfter(end, group)
	}
}

// tickAfter asks for the next early result, if one is due before the window ends.
func (t *tumblingOperator) tickAfter(after, end event.Time, group []byte) {
	if _, next, ok := Even(t.window.Early).Around(after); ok && next < end {
		t.ticks.Set(next, group)
	}
}

func (t *tumblingOperator) tick(at event.Time, group []byte) {
	span := t.spanAt(at, group)
	key := t.keyAt(group, span.End)
	if t.window.Early == 0 || t.panes.Get(key) == nil {
		return
	}
	span.Early = true
	cell, _ := t.panes.Edit(key) // a pane may remember its result
	t.emit(cell.(Pane), span)
	t.tickAfter(at, span.End, group)
}

func (t *tumblingOperator) Inspect(yield func(*event.Row) bool) {
	t.panes.Each(func(key []byte, cell flow.Cell) bool {
		group, end := splitKey(key)
		return t.show(t.spanAt(end-1, group), yield, cell.(Pane))
	})
}
