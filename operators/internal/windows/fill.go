package windows

import (
	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/operators/internal/pack"
)

// gap marks a tumbling window that the clock has yet to pass, and that either
// may need filling or must not be filled. The second kind comes from a flush,
// which emits windows ahead of the clock and would else leave them looking empty.
type gap struct {
	left    int // empty windows still to emit, this one included
	hadRows bool
}

func (g *gap) AppendBinary(b []byte) ([]byte, error) {
	w := pack.Writer(b)
	w.Int(int64(g.left))
	w.Bool(g.hadRows)
	return w, nil
}

func (g *gap) UnmarshalBinary(b []byte) error {
	r := pack.NewReader(b)
	g.left, g.hadRows = int(r.Int()), r.Bool()
	return r.Done()
}

// markGap returns the mark of the window that ends at end, and has fill visit it.
func (t *tumblingOperator) markGap(end event.Time, group []byte) *gap {
	t.fills.Set(end, group)
	cell, _ := t.gaps.Edit(t.keyAt(group, end))
	return cell.(*gap)
}

// fillAfter starts filling after a window that has just been emitted.
func (t *tumblingOperator) fillAfter(end event.Time, group []byte) {
	if t.env.Flushing() {
		t.markGap(end, group).hadRows = true
		return
	}
	t.gaps.Delete(t.keyAt(group, end))
	t.fillNext(end, group, t.window.Fill)
}

func (t *tumblingOperator) fillNext(end event.Time, group []byte, left int) {
	if left > 0 && t.closing.moveTo(end, t.window.Grid) {
		t.markGap(t.closing.end, group).left = left
	}
}

// fill runs as the clock passes a marked window, after close has run for the same time.
func (t *tumblingOperator) fill(end event.Time, group []byte) {
	key := t.keyAt(group, end)
	mark, ok := t.gaps.Get(key).(*gap)
	if !ok {
		return
	}
	left, hadRows := min(mark.left, t.window.Fill), mark.hadRows
	t.gaps.Delete(key)
	switch {
	case hadRows:
		t.fillNext(end, group, t.window.Fill)
	case t.emitted.Until(key) == end: // silence has emitted this window, and filled those after it
	case left > 0:
		empty := t.newPane()
		t.emit(empty, t.spanAt(end-1, group))
		t.emitted.NoteIfSilent(key, end)
		t.release(empty)
		t.fillNext(end, group, left-1)
	}
}
