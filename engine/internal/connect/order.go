package connect

import (
	"context"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/internal/stream"
	"github.com/weir/weir/internal/log"
)

// takesTurns reports whether the writer needs an order that the log does not have.
//
// It then gets the events of only one lane between two checkpoints, and the
// checkpoint says which. After a restart that lane comes first.
func (d *delivery) takesTurns() bool {
	_, repeats := d.writer.(flow.Repeater)
	_, shared := d.sink.env.Log.(log.Cluster)
	return repeats && shared
}

func (d *delivery) laneOf(e *event.Event) int32 {
	if from := d.places[0]; e.Topic != from.Topic {
		return int32(len(from.Next))
	}
	return e.Partition
}

// turnTo makes way for events, which a cluster gives one partition at a time.
func (d *delivery) turnTo(events []event.Event) error {
	if len(events) == 0 || !d.takesTurns() || d.laneOf(&events[0]) == d.record.Turn {
		return nil
	}
	d.record.Turn, d.unstored = d.laneOf(&events[0]), true
	return d.settle()
}

// finishTurn delivers the lane whose turn it was.
func (d *delivery) finishTurn(ctx context.Context) error {
	positions := d.places.Positions()
	if !d.takesTurns() || int(d.record.Turn) >= len(positions) {
		return nil
	}
	from, options := positions[d.record.Turn:][:1], log.ReadOptions{Until: d.sink.env.Log.Head()}
	return stream.Each(ctx, d.sink.env.Log, from, options, func(b *stream.Batch[struct{}]) error {
		return d.take(ctx, b, nil)
	})
}
