package engine

import (
	"context"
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
	return e.withSupervisor(ctx, func(s *supervisor) error {
		parts := slices.DeleteFunc(s.plan.PartNames(), func(part string) bool { return !s.wants(part) })
		return e.awaitWatching(ctx, parts, e.logHeld, func(ctx context.Context) error { return s.drain(ctx, flush) })
	})
}

func (s *supervisor) drain(ctx context.Context, flush bool) error {
	s.env.Upstream.Drains.Add(1)
	defer s.env.Upstream.Drains.Add(-1)
	for _, source := range s.sources {
		if source.Plan.Finite() {
			if err := s.awaitSource(ctx, source); err != nil {
				return err
			}
		}
	}
	// The second round is for what sinks set aside in the first.
	for range 2 {
		if err := s.catchUp(ctx, s.plan.Pipelines, flush); err != nil {
			return err
		}
	}
	return nil
}

// stallPatience is how long a source may stand still behind a reader that keeps failing.
const stallPatience = 2 * time.Second

// awaitSource returns at the source's end or, as that would never come, when it waits for room that a failing reader holds.
func (s *supervisor) awaitSource(ctx context.Context, source *connect.Source) error {
	for read := int64(-1); ; {
		limited, cancel := context.WithTimeout(ctx, stallPatience)
		_ = source.Wait(limited) // asked again below
		cancel()
		if !source.Running() || ctx.Err() != nil {
			return source.Wait(ctx)
		}
		part, err := connect.SourceStatus(s.env.Log, source.Plan)
		if err != nil {
			return err
		}
		if cause := s.stuckUnderSizeLimit(); cause != nil && part.Total.Read == read {
			return cause
		}
		read = part.Total.Read
	}
}

// stuckUnderSizeLimit is the trouble of a part that keeps failing, and whose topic has a retention_size.
func (s *supervisor) stuckUnderSizeLimit() error {
	for _, p := range s.plan.Sinks {
		if sink := s.sinks[p.Name]; sink != nil && p.From.RetentionSize > 0 {
			if cause := sink.Stuck(); cause != nil {
				return fmt.Errorf("sink %s: %w", p.Name, cause)
			}
		}
	}
	for _, p := range s.plan.Pipelines {
		limited := slices.ContainsFunc(p.Inputs, func(in *plan.Input) bool { return in.Topic.RetentionSize > 0 })
		if live := s.pipeline(p.Name); live != nil && limited {
			if cause := live.Stuck(); cause != nil {
				return fmt.Errorf("pipeline %s: %w", p.Name, cause)
			}
		}
	}
	return nil
}

// withSupervisor calls do once all parts have started, and again if a reload swaps them meanwhile.
func (e *Engine) withSupervisor(ctx context.Context, do func(*supervisor) error) error {
	for {
		_, s := e.current()
		if s == nil {
			return work.ErrStopped
		}
		select {
		case <-s.started:
		case <-ctx.Done():
			return ctx.Err()
		}
		err := s.err
		if err == nil {
			err = do(s)
		}
		if _, now := e.current(); now == s {
			return err
		}
	}
}

func (s *supervisor) catchUp(ctx context.Context, pipelines []*plan.Pipeline, flush bool) error {
	for _, p := range pipelines {
		if live := s.pipeline(p.Name); live != nil {
			if err := live.CatchUp(ctx, flush); err != nil {
				return err
			}
		}
	}
	var sinks errgroup.Group // one that fails holds back no other
	for _, name := range sinksAfter(s.plan, pipelines) {
		if sink := s.sinks[name]; sink != nil {
			sinks.Go(func() error { return sink.CatchUp(ctx) })
		}
	}
	return sinks.Wait()
}
