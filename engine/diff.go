package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/internal/pairing"
	"github.com/weir/weir/engine/internal/stream"
	"github.com/weir/weir/engine/internal/task"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/status"
)

// Difference is a row that a replay adds, removes or changes. Rows are paired
// by topic, key and time: for a window's row, that is its group and window.
type Difference struct {
	Topic          string
	Key            []byte
	Time           event.Time
	Live, Replayed []byte // nil on the side that lacks the row
}

// Diff replays as far as the live pipeline has come, and yields by time what differs from its output.
func (e *Engine) Diff(ctx context.Context, p *plan.Plan, r Replay, yield func(Difference) error) (counts status.Counts, err error) {
	pipeline, live, err := e.prepareReplay(ctx, p, r.Pipeline)
	if err != nil {
		return counts, err
	}
	if !live.Ran() {
		return counts, fmt.Errorf("pipeline %s has never run, so there is no live output to compare with", pipeline.Name)
	}
	pairs, err := pairing.New(e.env)
	if err != nil {
		return counts, err
	}
	defer func() { err = errors.Join(err, pairs.Close()) }()
	watcher := r.watcher()
	for _, topic := range live.Outputs() {
		if err := e.readLiveRows(ctx, topic, live, r, watcher, pairs); err != nil {
			return counts, err
		}
	}
	watcher.Wants = func(at event.Time, _ bool) bool { return r.picks(at) }
	watcher.Rows = func(rows []event.Event) error { return pairs.Add(rows, true) }
	r.upToLive = true
	if counts, err = e.rerun(ctx, pipeline, live, r, watcher); err != nil {
		return counts, err
	}
	return counts, pairs.Each(func(row event.Event, old, replayed []byte) error {
		return yield(Difference{row.Topic, row.Key, row.Time, old, replayed})
	})
}

func (e *Engine) readLiveRows(ctx context.Context, topic string, live task.Cut, r Replay, watcher task.Watcher, pairs *pairing.Pairs) error {
	from, err := log.Oldest(e.env.Log, topic)
	if err != nil {
		return err
	}
	for _, position := range from {
		if position.Offset > 0 {
			watcher.Missing(fmt.Sprintf("the oldest live rows of %s have expired, so their twins show as added", topic))
			break
		}
	}
	var rows []event.Event
	options := log.ReadOptions{Until: live.Head, Writer: task.Owner(r.Pipeline)}
	return stream.Each(ctx, e.env.Log, from, options, func(b *stream.Batch[struct{}]) error {
		rows = rows[:0]
		for _, row := range b.Events {
			if row.Seq >= live.Born() && r.picks(row.Time) {
				rows = append(rows, row)
			}
		}
		return pairs.Add(rows, false)
	})
}
