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
func (c *crew) startWhenLoaded(ctx context.Context, pipelines []*plan.Pipeline) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, p := range pipelines {
		group.Go(func() error {
			err := c.awaitTables(ctx, p)
			if err == nil {
				c.startPipeline(p)
			}
			return err
		})
	}
	return group.Wait()
}

// lacksTable reports whether p looks up rows that a source is still loading.
func (c *crew) lacksTable(p *plan.Pipeline) bool {
	return c.wants(p.Name) && slices.ContainsFunc(lookedUp(p), c.loading)
}

// loading reports whether a source is still loading the topic, or one that leads to it.
func (c *crew) loading(topic string) bool {
	for _, source := range c.sourcesOf(topic) {
		if loading, err := connect.Loading(c.env.Log, source); loading || err != nil {
			return true // waiting gives the error
		}
	}
	return slices.ContainsFunc(c.writersOf(topic), func(p *plan.Pipeline) bool {
		return slices.ContainsFunc(p.Inputs, func(in *plan.Input) bool { return c.loading(in.Topic.Name) })
	})
}

// awaitTables waits for the sources that load p's tables, and for the pipelines between them and those.
func (c *crew) awaitTables(ctx context.Context, p *plan.Pipeline) error {
	for _, topic := range lookedUp(p) {
		if err := c.awaitLoaded(ctx, topic); err != nil {
			return err
		}
	}
	return nil
}

func (c *crew) awaitLoaded(ctx context.Context, topic string) error {
	for _, source := range c.sourcesOf(topic) {
		c.startSource(source)
		if err := connect.AwaitLoaded(ctx, c.env, source); err != nil {
			return err
		}
	}
	for _, p := range c.writersOf(topic) {
		for _, in := range p.Inputs {
			if err := c.awaitLoaded(ctx, in.Topic.Name); err != nil {
				return err
			}
		}
		if err := c.startPipeline(p).CatchUp(ctx, false); err != nil {
			return err
		}
	}
	return nil
}

func (c *crew) sourcesOf(topic string) []*plan.Source {
	return slices.DeleteFunc(slices.Clone(c.plan.Sources), func(p *plan.Source) bool {
		return p.To.Name != topic || !c.wants(p.Name)
	})
}

func (c *crew) writersOf(topic string) []*plan.Pipeline {
	return slices.DeleteFunc(slices.Clone(c.plan.Pipelines), func(p *plan.Pipeline) bool {
		return !p.Writes(topic) || !c.wants(p.Name)
	})
}
