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

// upstream shows the supervisor's parts to its pipelines. running ends when the supervisor is told to stop.
func (s *supervisor) upstream(running context.Context) *supply.Upstream {
	return &supply.Upstream{
		Plan: s.plan,
		Unfinished: func(p *plan.Source) bool {
			s.mu.Lock()
			source := s.sources[p.Name]
			s.mu.Unlock()
			// A source that has failed or been stopped has more to give in the next run.
			ended := source != nil && !source.Running() && source.Wait(running) == nil && running.Err() == nil
			return s.wants(p.Name) && !ended
		},
		Backlog: func(_ context.Context, p *plan.Source) (event.Time, error) { return connect.Backlog(s.env.Log, p) },
		CatchUp: func(ctx context.Context, p *plan.Pipeline) error {
			// A drain goes through the pipelines in order by itself, and may flush them.
			for s.draining.Load() > 0 || s.wants(p.Name) && s.pipeline(p.Name) == nil {
				if err := wake.After(ctx, drainPoll); err != nil {
					return err
				}
			}
			// If that pipeline fails, it says so itself, and this one waits on.
			for s.wants(p.Name) && s.pipeline(p.Name).CatchUp(ctx, false) != nil {
				if err := wake.After(ctx, drainPoll); err != nil {
					return err
				}
			}
			return nil
		},
	}
}
