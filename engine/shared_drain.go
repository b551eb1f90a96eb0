package engine

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/engine/internal/spread"
	"github.com/weir/weir/engine/internal/work"
	"github.com/weir/weir/internal/plan"
)

// attendEvery is how often a command that waits for a pipeline makes sure that some process runs it.
const attendEvery = time.Second

// Drain is [Engine.Drain], for the parts that this process has offered to run.
func (s *Shared) Drain(ctx context.Context, flush bool) error {
	s.mu.Lock()
	p, crew := s.plan, s.crew
	s.mu.Unlock()
	if crew == nil {
		return work.ErrStopped
	}
	ctx, done := s.unlessDoomed(ctx)
	defer done(nil)
	return s.awaitWatching(ctx, crew.Parts(), s.logHeld, func(ctx context.Context) error { return s.drain(ctx, p, crew, flush) })
}

func (s *Shared) drain(ctx context.Context, p *plan.Plan, crew *spread.Crew, flush bool) error {
	end := crew.BeginDrain()
	defer end()
	if err := crew.AwaitSources(ctx); err != nil {
		return err
	}
	// The second round is for what sinks set aside in the first.
	for range 2 {
		if err := s.catchUp(ctx, p, p.Pipelines, crew.Parts(), flush); err != nil {
			return err
		}
	}
	return nil
}

// Flush is [Engine.Flush].
func (s *Shared) Flush(ctx context.Context, pipelines []string) error {
	p := s.loaded()
	chosen, err := downstream(p, pipelines)
	if err != nil || len(chosen) == 0 {
		return err
	}
	running, err := s.spread.Offered(ctx, p)
	if err != nil {
		return err
	}
	names := (&plan.Plan{Pipelines: chosen}).PipelineNames()
	return s.attended(ctx, p, names, func(ctx context.Context) error {
		return s.awaitWatching(ctx, slices.Concat(names, sinksAfter(p, chosen)), giveUpFlush, func(ctx context.Context) error {
			return s.catchUp(ctx, p, chosen, append(running, names...), true)
		})
	})
}

// catchUp waits for those of the pipelines, and of the sinks after them, that are among the running parts.
func (s *Shared) catchUp(ctx context.Context, p *plan.Plan, pipelines []*plan.Pipeline, running []string, flush bool) error {
	for _, pipeline := range pipelines {
		if slices.Contains(running, pipeline.Name) {
			if err := s.spread.CatchUp(ctx, pipeline.ID, flush); err != nil {
				return err
			}
		}
	}
	var sinks errgroup.Group
	for _, name := range sinksAfter(p, pipelines) {
		if slices.Contains(running, name) {
			sinks.Go(func() error { return s.spread.Deliver(ctx, p.IDOf(name)) })
		}
	}
	return sinks.Wait()
}

func (s *Shared) unlessDoomed(ctx context.Context) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(s.doomed, func() { cancel(context.Cause(s.doomed)) })
	return ctx, func(cause error) { stop(); cancel(cause) }
}

// attended calls do, and meanwhile runs here those of p's named pipelines that no process does.
func (s *Shared) attended(ctx context.Context, p *plan.Plan, pipelines []string, do func(context.Context) error) error {
	ctx, done := s.unlessDoomed(ctx)
	var attending sync.WaitGroup
	attending.Go(func() {
		if err := s.attend(ctx, p, pipelines); err != nil {
			done(err)
		}
	})
	err := do(ctx)
	if err != nil {
		err = cmp.Or(context.Cause(ctx), err)
	}
	done(nil)
	attending.Wait()
	return err
}

func (s *Shared) attend(ctx context.Context, p *plan.Plan, pipelines []string) error {
	for {
		running, err := s.spread.Offered(ctx, p)
		if err != nil {
			return err
		}
		if idle := without(pipelines, running); len(idle) > 0 {
			// A lookup would wait for ever for a source that no process runs.
			reduced := *p
			reduced.Sources = slices.DeleteFunc(slices.Clone(p.Sources), func(source *plan.Source) bool {
				return !slices.Contains(running, source.Name)
			})
			crew, err := spread.Join(ctx, s.spread, &reduced, idle)
			if err != nil {
				return err
			}
			defer crew.Leave()
			pipelines = without(pipelines, idle)
		}
		select {
		case <-time.After(attendEvery):
		case <-ctx.Done():
			return nil
		}
	}
}
