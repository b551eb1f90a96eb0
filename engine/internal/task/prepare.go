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
// It is small, since another core will have to fetch it.
type prepared struct {
	events []parsed
	slots  []event.Value // the layout's width for each event
	row    *event.Row
}

type parsed struct {
	time    event.Time
	input   int32 // an index into the task's inputs
	scanned bool  // the body is a JSON object, and its slots are filled
	timed   bool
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
	clear(out.slots) // which fetches the memory in one sweep
	clear(out.events)
	inputs, index := t.inputs, 0
	for i := range b.Events {
		e, p := &b.Events[i], &out.events[i]
		if e.Topic != inputs[index].topic {
			index = t.indexOf(e.Topic)
		}
		*p = parsed{input: int32(index), time: e.Time, timed: true}
		in := inputs[index]
		if in.kind != timedEvents {
			continue
		}
		slots := out.slots[i*width:][:width:width]
		if p.scanned = width > 0 && layout.Scan(e.Body, slots) == nil; in.Time == nil {
			continue
		}
		if p.scanned {
			out.row.LoadScanned(e, slots)
		} else {
			out.row.Load(e)
		}
		var err error
		p.time, err = TimeOf(in.Input, out.row)
		p.timed = err == nil
	}
}

// TimeOf reads the time of a row that was just loaded from an input.
func TimeOf(in *plan.Input, row *event.Row) (at event.Time, err error) {
	if in.Time == nil {
		return row.Time, nil
	}
	value, err := in.Time.Eval(row)
	if err == nil {
		at, err = in.Times.ParseBefore(value, row.Event.Arrived)
	}
	if err != nil {
		return 0, fmt.Errorf("no readable time in %s: %w", in.Time, err)
	}
	return at, nil
}

const warmStride = 64

// warm reads a little of each cache line that the next events will need. They
// were prepared on another core, and in a loop this tight the processor fetches
// many at once, where the steps would wait for each in turn.
func warm(b *batch, from, width int) (sum int) {
	to := min(from+warmStride, len(b.Events))
	for i := from * width; i < to*width; i += 2 {
		sum += int(b.Prepared.slots[i].Kind())
	}
	events := b.Events[from:to]
	for i := range events {
		sum += int(events[i].Seq) + len(events[i].Body) + int(b.Prepared.events[from+i].input)
	}
	for i := range events {
		if body := events[i].Body; len(body) > 0 {
			sum += int(body[len(body)/2]) + int(body[len(body)-1])
		}
	}
	return sum
}
