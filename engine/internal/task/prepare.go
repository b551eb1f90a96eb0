package task

import (
	"fmt"
	"slices"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/internal/stream"
	"github.com/weir/weir/internal/plan"
)

type batch = stream.Batch[prepared]

// prepared is the work on a batch that needs no state, and so runs on all cores.
type prepared struct {
	events []parsed
	slots  []event.Value
	row    *event.Row
}

type parsed struct {
	input *input
	slots []event.Value // nil unless the body is a JSON object and has been scanned
	time  event.Time
	fault error // why the event has no time
}

// prepare scans each event and reads its time. It reads only what never changes of t.
func (t *task) prepare(b *batch) {
	layout, out := t.pipeline.Layout, &b.Prepared
	width := layout.Width()
	out.events = slices.Grow(out.events[:0], len(b.Events))[:len(b.Events)]
	out.slots = slices.Grow(out.slots[:0], width*len(b.Events))[:width*len(b.Events)]
	if out.row == nil {
		out.row = layout.NewRow()
	}
	in := t.inputs[0]
	for i := range b.Events {
		e, p := &b.Events[i], &out.events[i]
		if e.Topic != in.topic {
			in = t.inputOf(e.Topic)
		}
		*p = parsed{input: in, time: e.Time}
		if in.kind != timedEvents {
			continue
		}
		if slots := out.slots[i*width:][:width:width]; width > 0 && layout.Scan(e.Body, slots) == nil {
			p.slots = slots
		}
		if in.Time == nil {
			continue
		}
		if p.slots != nil {
			out.row.LoadScanned(e, p.slots)
		} else {
			out.row.Load(e)
		}
		p.time, p.fault = TimeOf(in.Input, out.row)
	}
}

// TimeOf reads the time of a row that was just loaded from an input.
func TimeOf(in *plan.Input, row *event.Row) (at event.Time, err error) {
	if in.Time == nil {
		return row.Time, nil
	}
	value, err := in.Time.Eval(row)
	if err == nil {
		at, err = in.Times.Parse(value)
	}
	if err != nil {
		return 0, fmt.Errorf("no readable time in %s: %w", in.Time, err)
	}
	return at, nil
}
