package engine

import (
	"context"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/internal/connect"
	"github.com/weir/weir/engine/internal/supply"
	"github.com/weir/weir/engine/internal/task"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/wake"
)

const catchUpAgainEvery = 100 * time.Millisecond

// upstream shows the supervisor's parts to its pipelines. running ends when the supervisor is told to stop.
func (s *supervisor) upstream(running context.Context) *supply.Upstream {
	leftUnfinished := map[string]bool{}
	for _, p := range s.plan.Sources {
		leftUnfinished[p.Name] = !s.wants(p.Name) && connect.Unfinished(s.env.Log, p)
	}
	return &supply.Upstream{
		Plan: s.plan,
		Unfinished: func(p *plan.Source) bool {
			if !s.wants(p.Name) || !p.Finite() {
				return leftUnfinished[p.Name]
			}
			s.mu.Lock()
			source := s.sources[p.Name]
			s.mu.Unlock()
			// A source that has failed or been stopped has more to give in the next run.
			ended := source != nil && !source.Running() && source.Wait(running) == nil && running.Err() == nil
			return !ended
		},
		Behind: func(p *plan.Pipeline) bool {
			if !s.wants(p.Name) {
				return false
			}
			part, err := task.Status(s.env.Log, p)
			return err != nil || part.Lag > 0
		},
		Backlog: func(_ context.Context, p *plan.Source) (event.Time, error) { return connect.Backlog(s.env.Log, p) },
		CatchUp: func(ctx context.Context, p *plan.Pipeline) error {
			if !s.wants(p.Name) {
				return nil
			}
			// If that pipeline fails, it says so itself, and this one waits on.
			return wake.Until(ctx, catchUpAgainEvery, func() bool {
				live := s.pipeline(p.Name)
				return live != nil && live.CatchUp(ctx, false) == nil
			})
		},
	}
}
