// Package supply makes a live pipeline's clocks wait for what its sources have yet to give.
package supply

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/wake"
)

const (
	askEvery = 100 * time.Millisecond
	// flushGrace is how long the flush that follows the end of the sources may take to begin.
	flushGrace = time.Second
)

// Upstream is the sources and pipelines of a running plan, wherever they run.
type Upstream struct {
	Plan *plan.Plan
	// Drains counts the drains under way. Each goes through the pipelines in order by itself, and may flush them.
	Drains atomic.Int32
	// Unfinished reports whether a source is finite and has yet to come to its end.
	Unfinished func(*plan.Source) bool
	// Backlog gives the time to which a source has stored all its inputs, or MaxTime if none has a backlog.
	Backlog func(context.Context, *plan.Source) (event.Time, error)
	// Behind reports whether a pipeline has events to process, or might have.
	Behind func(*plan.Pipeline) bool
	// CatchUp returns once a pipeline has committed all that is in its inputs now.
	CatchUp func(context.Context, *plan.Pipeline) error
}

// Filling reports whether a finite source is still at work on the topic, directly or through pipelines.
func (u *Upstream) Filling(topic string) bool {
	sources, _ := u.feeding(topic)
	return slices.ContainsFunc(sources, u.Unfinished)
}

// settled reports whether the topic holds all that its finite sources have.
func (u *Upstream) settled(topic string) bool {
	sources, pipelines := u.feeding(topic)
	return !slices.ContainsFunc(sources, u.Unfinished) && (u.Drains.Load() > 0 || !slices.ContainsFunc(pipelines, u.Behind))
}

// feeding lists all that lies upstream of a topic. Each pipeline comes after those that write what it reads.
func (u *Upstream) feeding(topic string) (sources []*plan.Source, pipelines []*plan.Pipeline) {
	topics := map[string]bool{topic: true}
	for _, p := range slices.Backward(u.Plan.Pipelines) {
		isUpstream := func(out plan.Output) bool { return topics[out.Topic.Name] }
		if slices.ContainsFunc(p.To, isUpstream) || topics[p.Late.Name] || topics[p.Failed.Name] {
			pipelines = append(pipelines, p)
			for _, in := range p.Inputs {
				topics[in.Topic.Name] = topics[in.Topic.Name] || p.Clocked(in.Topic.Name)
			}
		}
	}
	slices.Reverse(pipelines)
	sources = slices.DeleteFunc(slices.Clone(u.Plan.Sources), func(s *plan.Source) bool { return !topics[s.To.Name] })
	return sources, pipelines
}

// await returns once the input's topic holds all that the sources have from before the time that it gives.
// With toEnd, that includes all that the finite ones have.
func (u *Upstream) await(ctx context.Context, in *plan.Input, toEnd bool) (event.Time, error) {
	if toEnd {
		if err := wake.Until(ctx, askEvery, func() bool { return !u.Filling(in.Topic.Name) }); err != nil {
			return 0, err
		}
	}
	sources, pipelines := u.feeding(in.Topic.Name)
	stored := event.MaxTime
	for _, source := range sources {
		reached, err := u.awaitBacklog(ctx, source, in)
		if err != nil {
			return 0, err
		}
		stored = min(stored, reached)
	}
	// The rows of windows that are still open belong to a finite source's events too.
	if toEnd && slices.ContainsFunc(pipelines, (*plan.Pipeline).CanBeLate) {
		if err := wake.After(ctx, flushGrace); err != nil {
			return 0, err
		}
	}
	for _, p := range pipelines {
		if err := wake.Until(ctx, askEvery, func() bool { return u.Drains.Load() == 0 }); err != nil {
			return 0, err
		}
		if err := u.CatchUp(ctx, p); err != nil {
			return 0, err
		}
	}
	return stored, nil
}

// awaitBacklog waits for a source's whole backlog, unless the source reads the same times from its events as the input does.
func (u *Upstream) awaitBacklog(ctx context.Context, source *plan.Source, in *plan.Input) (event.Time, error) {
	if !source.Supply().Merged {
		return event.MaxTime, nil
	}
	sameTimes := source.To.Name == in.Topic.Name && source.Input.TimeText == in.TimeText
	for {
		reached, err := u.Backlog(ctx, source)
		if err != nil || sameTimes || reached == event.MaxTime {
			return reached, err
		}
		if err := wake.After(ctx, askEvery); err != nil {
			return 0, err
		}
	}
}
