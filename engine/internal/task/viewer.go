package task

import (
	"slices"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/internal/work"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
)

// replayBytes is how much output a replay hands over at a time.
const replayBytes = 256 << 10

// viewer is the target of a replay. Rows go to its watcher, and state is stored only to make room.
type viewer struct {
	*task
	watcher Watcher
	rows    []event.Event
	bytes   []byte // of rows
	kept    bool   // the state now belongs to the pipeline
}

func (v *viewer) write(_ *output, e *event.Event, again bool) {
	if !v.watcher.Wants(e.Time, again) {
		return
	}
	if v.bytes == nil {
		v.bytes = make([]byte, 0, replayBytes+replayBytes/8)
	}
	v.rows = append(v.rows, *e)
	row, start := &v.rows[len(v.rows)-1], len(v.bytes)
	v.bytes = append(append(v.bytes, e.Key...), e.Body...)
	if row.Body = slices.Clip(v.bytes[start+len(e.Key):]); e.Key != nil {
		row.Key = slices.Clip(v.bytes[start:][:len(e.Key)])
	}
}

func (v *viewer) setAside(*plan.Topic, *event.Event) {}

func (v *viewer) full() bool { return len(v.bytes) >= replayBytes }

func (v *viewer) commit() error {
	if v.full() {
		return v.deliverRows()
	}
	return v.spill()
}

func (v *viewer) spill() error {
	var commit log.Commit
	if err := v.save(&commit); err != nil {
		return err
	}
	commit.Checkpoint = nil
	return work.Put(v.env.Log, commit)
}

func (v *viewer) deliverRows() error {
	if len(v.rows) == 0 {
		return nil
	}
	err := v.watcher.Rows(v.rows)
	v.rows, v.bytes = v.rows[:0], nil
	return err
}

// Close drops what the replay spilled.
func (v *viewer) Close() error {
	v.store.Close()
	if v.kept || v.Manifest == nil {
		return nil
	}
	return work.DropSpace(v.env.Log, v.Space)
}
