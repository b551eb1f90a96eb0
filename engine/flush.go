package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir/internal/plan"
)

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
		return errors.Join(e.awaitWatching(ctx, parts, giveUpFlush, flush), s.mustRun(chosen))
	})
	if running == nil {
		return errors.Join(err, e.Stop())
	}
	return err
}

// mustRun fails for each of the pipelines that this process leaves to another, and so cannot flush.
func (s *supervisor) mustRun(pipelines []*plan.Pipeline) (err error) {
	const advice = "as the running process leaves it out (--only or --except): " +
		"flush it where it runs, with --kafka for a hub's processor"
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
