package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/internal/pairing"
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
func (c *core) Diff(
	ctx context.Context, p *plan.Plan, r Replay, yield func(Difference) error,
) (counts status.Counts, err error) {
	pipeline, err := c.findReplayable(p, r.Pipeline)
	if err != nil {
		return counts, err
	}
	pairs, err := pairing.New(c.env)
	if err != nil {
		return counts, err
	}
	defer func() { err = errors.Join(err, pairs.Close()) }()
	watcher := r.watcher()
	watcher.Wants = func(at event.Time, _ bool) bool { return r.picks(at) }
	watcher.Rows = func(rows []event.Event) error { return pairs.Add(rows, true) }
	counts, err = c.rerun(ctx, p, pipeline, watcher, func(replay replayer) error {
		if !replay.Ran() {
			return fmt.Errorf("pipeline %s has never run, so there is no live output to compare with", pipeline.Name)
		}
		err := replay.LiveRows(ctx, func(rows []event.Event) error {
			return pairs.Add(slices.DeleteFunc(rows, func(row event.Event) bool { return !r.picks(row.Time) }), false)
		})
		if err == nil {
			err = replay.ToLive(ctx)
		}
		if err == nil && r.Flush {
			err = replay.Flush(ctx)
		}
		return err
	})
	if err != nil {
		return counts, err
	}
	return counts, pairs.Each(func(row event.Event, old, replayed []byte) error {
		return yield(Difference{row.Topic, row.Key, row.Time, old, replayed})
	})
}
