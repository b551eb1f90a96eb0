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
	return e.withSupervisor(ctx, func(s *supervisor) error {
		parts := slices.DeleteFunc(s.plan.PartNames(), func(part string) bool { return !s.wants(part) })
		return e.watchingTransactions(ctx, parts, e.logHeld, func(ctx context.Context) error { return s.drain(ctx, flush) })
	})
}

func (s *supervisor) drain(ctx context.Context, flush bool) error {
	s.draining.Add(1)
	defer s.draining.Add(-1)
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
	err = e.withSupervisor(ctx, func(s *supervisor) error {
		parts := slices.Concat((&plan.Plan{Pipelines: chosen}).PipelineNames(), sinksAfter(p, chosen))
		flush := func(ctx context.Context) error { return s.catchUp(ctx, chosen, true) }
		return errors.Join(e.watchingTransactions(ctx, parts, giveUpFlush, flush), s.mustRun(chosen))
	})
	if running == nil {
		return errors.Join(err, e.Stop())
	}
	return err
}

// mustRun fails for each of the pipelines that this process leaves to another, and so cannot flush.
func (s *supervisor) mustRun(pipelines []*plan.Pipeline) (err error) {
	const advice = "as the running process leaves it out (--only or --except): flush it where it runs, with --kafka for a hub's processor"
	for _, p := range pipelines {
		if !s.wants(p.Name) {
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
