package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/internal/task"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/status"
)

// apply rebuilds a pipeline's state while the old definition runs on, then
// stops that, replays the little that it did meanwhile, and takes over in one commit.
func (e *Engine) apply(ctx context.Context, p *plan.Plan, pipeline *plan.Pipeline, live task.Cut, force bool, watcher task.Watcher) (counts status.Counts, err error) {
	if !live.Ran() {
		return counts, fmt.Errorf("pipeline %s has never run, so there is nothing to take over: weir run starts it", pipeline.Name)
	}
	if lines, err := repartitioned(e.env.Log, p); err != nil {
		return counts, err
	} else if lines != nil {
		return counts, &Misfit{lines}
	}
	ctx, abandon := context.WithCancelCause(ctx)
	defer abandon(nil)
	report := watcher.Missing
	watcher.Wants = func(event.Time, bool) bool { return false }
	watcher.Missing = func(what string) {
		if report(what); !force {
			abandon(errors.New("history is missing, so the state would be incomplete: nothing was changed; --force applies it all the same"))
		}
	}
	replay, err := task.NewReplay(e.env, pipeline, live, watcher)
	if err != nil {
		return counts, err
	}
	defer func() { err = errors.Join(err, replay.Close()) }()
	catchUp := func() error {
		err := replay.ToLive(ctx, live)
		if counts, counts.Written = replay.Counted(), 0; ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return err
	}
	if err := catchUp(); err != nil {
		return counts, err
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	next, born := withPipeline(e.plan, p, pipeline), live.Born()
	err = e.pausing(next, func() (err error) {
		if live, err = task.CutOf(e.env, pipeline.Name); err != nil {
			return err
		}
		if !live.Ran() || live.Born() != born {
			return fmt.Errorf("pipeline %s was reset meanwhile", pipeline.Name)
		}
		if err := errors.Join(catchUp(), declareAbsent(e.env.Log, configs(next)...)); err != nil {
			return err
		}
		if err := replay.TakeOver(live); err != nil {
			return err
		}
		e.plan = next
		return nil
	})
	return counts, err
}

// withPipeline is the loaded plan with one pipeline of p in place of its own.
func withPipeline(loaded, p *plan.Plan, pipeline *plan.Pipeline) *plan.Plan {
	if loaded == nil {
		return p
	}
	next := *loaded
	next.Topics = maps.Clone(p.Topics)
	maps.Copy(next.Topics, loaded.Topics)
	others := slices.DeleteFunc(slices.Clone(loaded.Pipelines), func(other *plan.Pipeline) bool { return other.Name == pipeline.Name })
	at := slices.IndexFunc(others, func(reader *plan.Pipeline) bool { return feedsInto(pipeline, reader) })
	if at < 0 {
		at = len(others)
	}
	next.Pipelines = slices.Insert(others, at, pipeline)
	return &next
}
