package engine

import (
	"cmp"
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

var errHistoryMissing = errors.New("history is missing, so the state would be incomplete: " +
	"nothing was changed; --force applies it all the same")

// apply rebuilds a pipeline's state while the old definition runs on, and then takes over from it.
func (c *core) apply(
	ctx context.Context, p *plan.Plan, pipeline *plan.Pipeline, force bool, watcher task.Watcher,
) (counts status.Counts, err error) {
	lines, err := repartitioned(c.env.Log, p)
	if err != nil {
		return counts, err
	}
	if lines != nil {
		return counts, &Misfit{lines}
	}
	ctx, abandon := context.WithCancelCause(ctx)
	defer abandon(nil)
	report := watcher.Missing
	watcher.Wants = func(event.Time, bool) bool { return false }
	watcher.Missing = func(what string) {
		report(what)
		if !force {
			abandon(errHistoryMissing)
		}
	}
	rest, err := c.restBeforeRewiring(ctx, p, pipeline)
	if err != nil {
		return counts, err
	}
	return c.rerun(ctx, p, pipeline, watcher, func(replay replayer) error {
		if !replay.Ran() {
			return fmt.Errorf("pipeline %s has never run, so there is nothing to take over: weir run starts it", pipeline.Name)
		}
		if rest != nil {
			replay.ReadAhead()
		}
		arrears, err := c.rebuild(ctx, pipeline, replay)
		if err == nil && !force { // compaction may have come by meanwhile
			err = c.reportCompaction(ctx, pipeline, watcher.Missing)
		}
		if err == nil && rest != nil {
			err = c.stillAt(ctx, rest, p, pipeline)
		}
		if err != nil || ctx.Err() != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		if err := c.backend.takeOver(ctx, p, pipeline, replay); err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		return c.redriveMissed(ctx, pipeline, arrears, report)
	})
}

// rebuild takes a replay to where the live pipeline stands.
func (c *core) rebuild(ctx context.Context, p *plan.Pipeline, replay replayer) (*task.Arrears, error) {
	redrives, err := c.redrivesOf(ctx, p)
	if err != nil {
		return nil, err
	}
	arrears := task.NewArrears(redrives, p)
	replay.Rebuild(arrears)
	return arrears, replay.ToLive(ctx)
}

// redriveMissed hands a pipeline the failed events that its new state lacks, and tells what has become of the others.
func (c *core) redriveMissed(ctx context.Context, p *plan.Pipeline, arrears *task.Arrears, tell func(string)) error {
	owed, withheld, counted := arrears.Tally()
	if counted > 0 {
		tell(fmt.Sprintf("the new state has counted %d of the events in %s; "+
			"rows that it has closed since are not published again", counted, p.Failed.Name))
	}
	if withheld == 0 {
		if owed > 0 {
			tell(fmt.Sprintf("to deliver the rows of the events in %s: weir redrive %s", p.Failed.Name, p.Name))
		}
		return nil
	}
	redrives, err := c.redrivesOf(ctx, p)
	if err == nil {
		_, err = redrives.Run(ctx)
	}
	if err != nil {
		return fmt.Errorf("the new definition has taken over, "+
			"but its state lacks the failed events until weir redrive %s: %w", p.Name, err)
	}
	tell(fmt.Sprintf("the events in %s have been handed back, so that each is counted and gives its row", p.Failed.Name))
	return nil
}

// takeOver stops the pipeline, replays the little that it did meanwhile, and takes over in one commit.
func (e *Engine) takeOver(ctx context.Context, p *plan.Plan, pipeline *plan.Pipeline, caughtUp replayer) error {
	replay := caughtUp.(*task.Replay)
	e.mu.Lock()
	defer e.mu.Unlock()
	next := withPipeline(e.plan, p, pipeline)
	return e.pausing(next, func() error {
		if err := replay.Recut(); err != nil {
			return err
		}
		if err := errors.Join(replay.ToLive(ctx), ctx.Err(), declareAbsent(e.env.Log, configs(next)...)); err != nil {
			return err
		}
		if err := replay.TakeOver(); err != nil {
			return err
		}
		e.plan = next
		return nil
	})
}

// withPipeline is the loaded plan with one pipeline of p in place of its own.
func withPipeline(loaded, p *plan.Plan, pipeline *plan.Pipeline) *plan.Plan {
	if loaded == nil {
		return p
	}
	next := *loaded
	next.Topics = maps.Clone(p.Topics)
	maps.Copy(next.Topics, loaded.Topics)
	replaced := func(other *plan.Pipeline) bool { return other.ID == pipeline.ID }
	others := slices.DeleteFunc(slices.Clone(loaded.Pipelines), replaced)
	at := slices.IndexFunc(others, func(reader *plan.Pipeline) bool { return feedsInto(pipeline, reader) })
	if at < 0 {
		at = len(others)
	}
	next.Pipelines = slices.Insert(others, at, pipeline)
	return &next
}
