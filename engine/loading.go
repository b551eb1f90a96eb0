package engine

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/engine/internal/connect"
	"github.com/weir/weir/internal/plan"
)

// A source that loads a table and then follows it may take hours, or its server
// may be down. So only the pipelines that look its rows up wait for it.

// lookedUp lists the topics that p's lookups read.
func lookedUp(p *plan.Pipeline) (topics []string) {
	for _, step := range p.Steps {
		if step.Side != nil && step.Side.Table {
			topics = append(topics, step.Side.Topic)
		}
	}
	return topics
}

// startWhenLoaded starts each pipeline as soon as its tables are loaded.
func (s *supervisor) startWhenLoaded(ctx context.Context, pipelines []*plan.Pipeline) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, p := range pipelines {
		group.Go(func() error {
			err := s.awaitTables(ctx, p)
			if err == nil {
				s.startPipeline(p)
			}
			return err
		})
	}
	return group.Wait()
}

// lacksTable reports whether p looks up rows that a source is still loading.
func (s *supervisor) lacksTable(p *plan.Pipeline) bool {
	return s.wants(p.Name) && slices.ContainsFunc(lookedUp(p), s.loading)
}

// loading reports whether a source is still loading the topic, or one that leads to it.
func (s *supervisor) loading(topic string) bool {
	for _, source := range s.sourcesOf(topic) {
		if loading, err := connect.Loading(s.env.Log, source); loading || err != nil {
			return true // waiting gives the error
		}
	}
	return slices.ContainsFunc(s.writersOf(topic), func(p *plan.Pipeline) bool {
		return slices.ContainsFunc(p.Inputs, func(in *plan.Input) bool { return s.loading(in.Topic.Name) })
	})
}

// awaitTables waits for the sources that load p's tables, and for the pipelines between them and those.
func (s *supervisor) awaitTables(ctx context.Context, p *plan.Pipeline) error {
	for _, topic := range lookedUp(p) {
		if err := s.awaitLoaded(ctx, topic); err != nil {
			return err
		}
	}
	return nil
}

func (s *supervisor) awaitLoaded(ctx context.Context, topic string) error {
	for _, source := range s.sourcesOf(topic) {
		s.startSource(source)
		if err := connect.AwaitLoaded(ctx, s.env, source); err != nil {
			return err
		}
	}
	for _, p := range s.writersOf(topic) {
		for _, in := range p.Inputs {
			if err := s.awaitLoaded(ctx, in.Topic.Name); err != nil {
				return err
			}
		}
		if err := s.startPipeline(p).CatchUp(ctx, false); err != nil {
			return err
		}
	}
	return nil
}

func (s *supervisor) sourcesOf(topic string) []*plan.Source {
	return slices.DeleteFunc(slices.Clone(s.plan.Sources), func(p *plan.Source) bool {
		return p.To.Name != topic || !s.wants(p.Name)
	})
}

func (s *supervisor) writersOf(topic string) []*plan.Pipeline {
	return slices.DeleteFunc(slices.Clone(s.plan.Pipelines), func(p *plan.Pipeline) bool {
		return !p.Writes(topic) || !s.wants(p.Name)
	})
}
