package windows

import (
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/operators/internal/expiry"
)

// Hopping windows have one size and start at each multiple of Every, which is no longer than Size.
//
// A row is late once the first of its windows has ended, so a queued slice never
// changes. A flush runs every queue empty: what follows starts afresh, and no
// row is counted in the same window twice.
type Hopping struct{ Size, Every time.Duration }

// overhang is how long after the start of a window another one ends.
func (w Hopping) overhang() event.Time { return event.Time(w.Size % w.Every) }

// firstEnd gives the end of the first window that holds t.
func (w Hopping) firstEnd(t event.Time) event.Time {
	overhang := w.overhang()
	return Even(w.Every).floor(t-overhang) + event.Time(w.Every) + overhang
}

// Stage implements [Window].
func (w Hopping) Stage(job Job) flow.Stage {
	return flow.Stage{
		State: fmt.Sprintf("hopping %s every %s", FormatDuration(w.Size), FormatDuration(w.Every)),
		Late:  func(at, clock event.Time) bool { return at < clock && fits(at, w.Size) && w.firstEnd(at) <= clock },
		Open: func(env flow.Env) flow.Operator {
			h := &hoppingOperator{window: w, runner: newRunner(env, job)}
			h.slicer.open(&h.runner)
			h.ends = env.Timers("ends", expiry.OnEnd, h.close)
			h.emitted = expiry.TrackEmitted(env, 0)
			return h
		},
	}
}

type hoppingOperator struct {
	window Hopping
	runner
	slicer slicer
	ends   flow.Timers // by group
}

var errPassed = errors.New("the first of the event's windows has already been emitted")

// Late implements [flow.Judge].
func (h *hoppingOperator) Late(row *event.Row, _ bool) bool {
	return h.mayBeEmitted(row) && fits(row.Time, h.window.Size) && h.window.firstEnd(row.Time) <= h.emitted.Until(h.group)
}

func (h *hoppingOperator) Process(row *event.Row) error {
	if !fits(row.Time, h.window.Size) {
		return errOutOfTime
	}
	if err := h.read(row); err != nil {
		return err
	}
	end := h.window.firstEnd(row.Time)
	if end <= h.env.Clock() { // only a row that is exempt from lateness
		if q, ok := h.slicer.queues.Get(h.group).(*queue); ok && end <= q.reached {
			return errPassed
		}
	}
	start := end - h.window.overhang()
	if row.Time < start {
		start = end - event.Time(h.window.Every)
	}
	made, err := h.slicer.addAt(start)
	if made {
		h.ends.Set(end, h.group)
	}
	return err
}

func (h *hoppingOperator) close(end event.Time, group []byte) {
	q, _ := h.slicer.editQueue(group)
	q.reached = end
	h.enqueue(q, group, end.Add(-h.window.Every))
	if overhang := h.window.overhang(); overhang > 0 {
		h.enqueue(q, group, end-overhang)
	}
	h.slicer.emitQueue(q, halfOpen(group, end.Add(-h.window.Size), end))
	h.emitted.NoteIfSilent(group, end)

	h.slicer.slide(q, group, end.Add(h.window.Every-h.window.Size))
	if q.front == q.end {
		h.slicer.dropQueue(q, group)
		return
	}
	h.slicer.discard(q, group)
	h.ends.Set(end.Add(h.window.Every), group)
}

func (h *hoppingOperator) enqueue(q *queue, group []byte, start event.Time) {
	if taken, ok := h.slicer.take(h.slicer.sliceKey(group, openSlice, start)); ok {
		h.slicer.push(q, group, taken)
	}
}

func (h *hoppingOperator) Inspect(yield func(*event.Row) bool) {
	h.slicer.eachGroup(func(group []byte, slices []*slice) bool {
		end := event.MinTime
		if q, ok := h.slicer.queues.Get(group).(*queue); ok {
			end = q.reached.Add(h.window.Every)
		}
		for _, s := range slices {
			for end = max(end, h.window.firstEnd(s.at)); end <= s.at.Add(h.window.Size); end = end.Add(h.window.Every) {
				start := end.Add(-h.window.Size)
				if !h.show(halfOpen(group, start, end), yield, within(slices, start, end)...) {
					return false
				}
			}
		}
		return true
	})
}
