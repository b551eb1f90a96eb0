package engine

import (
	"context"
	"time"
)

// UseVirtualClock makes silence move only through Tick. Call it before Start.
func (e *Engine) UseVirtualClock(now func() time.Time) { e.env.Virtual, e.env.Now = true, now }

// Tick has each pipeline, upstream first, catch up and look at the clock.
func (e *Engine) Tick(ctx context.Context) error {
	return e.withSupervisor(ctx, func(c *supervisor) error {
		for _, p := range c.plan.Pipelines {
			if err := c.pipeline(p.Name).Tick(ctx); err != nil {
				return err
			}
		}
		return nil
	})
}
