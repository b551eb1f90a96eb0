package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/engine/internal/connect"
	"github.com/weir/weir/engine/internal/work"
	"github.com/weir/weir/internal/plan"
)

// Drain waits for the finite sources to end, and for all that is running to
// catch up with them. With flush, each pipeline then emits all that is open.
func (e *Engine) Drain(ctx context.Context, flush bool) error {
	return e.withCrew(ctx, func(c *crew) error {
		parts := slices.DeleteFunc(c.plan.PartNames(), func(part string) bool { return !c.wants(part) })
		return e.vigilantly(ctx, parts, e.sayHeld, func(ctx context.Context) error { return c.drain(ctx, flush) })
	})
}

func (c *crew) drain(ctx context.Context, flush bool) error {
	c.draining.Add(1)
	defer c.draining.Add(-1)
	for _, source := range c.sources {
		if source.Plan.Finite() {
			if err := c.awaitSource(ctx, source); err != nil {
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
}

// stallPatience is how long a source may stand still behind a reader that keeps failing.
const stallPatience = 2 * time.Second

// awaitSource returns at the source's end or, as that would never come, when it waits for room that a failing reader holds.
func (c *crew) awaitSource(ctx context.Context, source *connect.Source) error {
	for read := int64(-1); ; {
		limited, cancel := context.WithTimeout(ctx, stallPatience)
		_ = source.Wait(limited) // asked again below
		cancel()
		if !source.Running() || ctx.Err() != nil {
			return source.Wait(ctx)
		}
		part, err := connect.SourceStatus(c.env.Log, source.Plan)
		if err != nil {
			return err
		}
		if cause := c.stuckUnderSizeLimit(); cause != nil && part.Total.Read == read {
			return cause
		}
		read = part.Total.Read
	}
}

// stuckUnderSizeLimit is the trouble of a part that keeps failing, and whose topic has a retention_size.
func (c *crew) stuckUnderSizeLimit() error {
	for _, p := range c.plan.Sinks {
		if sink := c.sinks[p.Name]; sink != nil && p.From.RetentionSize > 0 {
			if cause := sink.Stuck(); cause != nil {
				return fmt.Errorf("sink %s: %w", p.Name, cause)
			}
		}
	}
	for _, p := range c.plan.Pipelines {
		limited := slices.ContainsFunc(p.Inputs, func(in *plan.Input) bool { return in.Topic.RetentionSize > 0 })
		if live := c.pipeline(p.Name); live != nil && limited {
			if cause := live.Stuck(); cause != nil {
				return fmt.Errorf("pipeline %s: %w", p.Name, cause)
			}
		}
	}
	return nil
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
	err = e.withCrew(ctx, func(c *crew) error {
		parts := slices.Concat((&plan.Plan{Pipelines: chosen}).PipelineNames(), sinksAfter(p, chosen))
		flush := func(ctx context.Context) error { return c.catchUp(ctx, chosen, true) }
		return errors.Join(e.vigilantly(ctx, parts, giveUpFlush, flush), c.mustRun(chosen))
	})
	if running == nil {
		return errors.Join(err, e.Stop())
	}
	return err
}

// mustRun fails for each of the pipelines that this process leaves to another, and so cannot flush.
func (c *crew) mustRun(pipelines []*plan.Pipeline) (err error) {
	const advice = "as the running process leaves it out (--only or --except): flush it where it runs, with --kafka for a hub's processor"
	for _, p := range pipelines {
		if !c.wants(p.Name) {
			err = errors.Join(err, fmt.Errorf("pipeline %s was not flushed, %s", p.Name, advice))
		}
	}
	return err
}

// Flushed names the pipelines that a flush of the named ones reaches.
func Flushed(p *plan.Plan, names []string) ([]string, error) {
	chosen, err := downstream(p, names)
	return (&plan.Plan{Pipelines: chosen}).PipelineNames(), err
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
