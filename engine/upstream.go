package engine

import (
	"context"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/internal/connect"
	"github.com/weir/weir/engine/internal/supply"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/wake"
)

const drainPoll = 100 * time.Millisecond

// upstream shows the crew's parts to its pipelines. running ends when the crew is told to stop.
func (c *crew) upstream(running context.Context) *supply.Upstream {
	return &supply.Upstream{
		Plan: c.plan,
		Unfinished: func(s *plan.Source) bool {
			c.mu.Lock()
			source := c.sources[s.Name]
			c.mu.Unlock()
			// A source that has failed or been stopped has more to give in the next run.
			ended := source != nil && !source.Running() && source.Wait(running) == nil && running.Err() == nil
			return c.wants(s.Name) && !ended
		},
		Backlog: func(_ context.Context, s *plan.Source) (event.Time, error) { return connect.Backlog(c.env.Log, s) },
		CatchUp: func(ctx context.Context, p *plan.Pipeline) error {
			// A drain goes through the pipelines in order by itself, and may flush them.
			for c.draining.Load() > 0 || c.wants(p.Name) && c.pipeline(p.Name) == nil {
				if err := wake.After(ctx, drainPoll); err != nil {
					return err
				}
			}
			// If that pipeline fails, it says so itself, and this one waits on.
			for c.wants(p.Name) && c.pipeline(p.Name).CatchUp(ctx, false) != nil {
				if err := wake.After(ctx, drainPoll); err != nil {
					return err
				}
			}
			return nil
		},
	}
}
