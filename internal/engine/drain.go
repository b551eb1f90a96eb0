package engine

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/engine/internal/work"
	"github.com/weir/weir/internal/plan"
)

// Drain waits for the finite sources to end, and for all that is running to
// catch up with them. With flush, each pipeline then emits all that is open.
func (e *Engine) Drain(ctx context.Context, flush bool) error {
	return e.withCrew(ctx, func(c *crew) error {
		for _, source := range c.sources {
			if source.Plan.Finite() {
				if err := source.Wait(ctx); err != nil {
					return err
				}
			}
		}
		// The second round is for what sinks set aside in the first.
		for range 2 {
			if err := c.catchUp(ctx, c.plan.Pipelines, flush); err != nil {
				return err
			}
		}
		return nil
	})
}

// Flush emits all that is open in the named pipelines and in those downstream
// of them, or in all. If nothing is running, it runs them just for that.
func (e *Engine) Flush(ctx context.Context, pipelines []string) error {
	p, running := e.current()
	chosen, err := downstream(p, pipelines)
	if err != nil || len(chosen) == 0 {
		return err
	}
	if running == nil {
		if err := e.Start((&plan.Plan{Pipelines: chosen}).PipelineNames()); err != nil {
			return errors.Join(err, e.Stop())
		}
	}
	err = e.withCrew(ctx, func(c *crew) error { return c.catchUp(ctx, chosen, true) })
	if running == nil {
		return errors.Join(err, e.Stop())
	}
	return err
}

func downstream(p *plan.Plan, names []string) (chosen []*plan.Pipeline, err error) {
	if p == nil {
		return nil, errNoPlan
	}
	for _, name := range names {
		if _, err := findPipeline(p, name); err != nil {
			return nil, err
		}
	}
	for _, reader := range p.Pipelines {
		fed := slices.ContainsFunc(chosen, func(writer *plan.Pipeline) bool { return feedsInto(writer, reader) })
		if fed || len(names) == 0 || slices.Contains(names, reader.Name) {
			chosen = append(chosen, reader)
		}
	}
	return chosen, nil
}

// sinksAfter names the sinks that some pipelines feed, or all if those are all.
func sinksAfter(p *plan.Plan, pipelines []*plan.Pipeline) (names []string) {
	for _, sink := range p.Sinks {
		fed := slices.ContainsFunc(pipelines, func(writer *plan.Pipeline) bool { return writer.Writes(sink.From.Name) })
		if fed || len(pipelines) == len(p.Pipelines) {
			names = append(names, sink.Name)
		}
	}
	return names
}

// withCrew calls do once all parts have started, and again if a reload swaps them meanwhile.
func (e *Engine) withCrew(ctx context.Context, do func(*crew) error) error {
	for {
		_, c := e.current()
		if c == nil {
			return work.ErrStopped
		}
		select {
		case <-c.started:
		case <-ctx.Done():
			return ctx.Err()
		}
		err := c.err
		if err == nil {
			err = do(c)
		}
		if _, now := e.current(); now == c {
			return err
		}
	}
}

func (c *crew) catchUp(ctx context.Context, pipelines []*plan.Pipeline, flush bool) error {
	for _, p := range pipelines {
		if live := c.pipeline(p.Name); live != nil {
			if err := live.CatchUp(ctx, flush); err != nil {
				return err
			}
		}
	}
	var sinks errgroup.Group // one that fails holds back no other
	for _, name := range sinksAfter(c.plan, pipelines) {
		if sink := c.sinks[name]; sink != nil {
			sinks.Go(func() error { return sink.CatchUp(ctx) })
		}
	}
	return sinks.Wait()
}
