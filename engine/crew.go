package engine

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/engine/internal/connect"
	"github.com/weir/weir/engine/internal/task"
	"github.com/weir/weir/engine/internal/work"
	"github.com/weir/weir/internal/plan"
)

// crew is the running parts of one plan.
type crew struct {
	env  work.Env
	plan *plan.Plan
	only []string

	cancel  context.CancelFunc
	started chan struct{} // closed once every part has been started, or never will be
	err     error         // why not; set before started is closed

	draining atomic.Int32 // how many calls of Drain are under way

	mu        sync.Mutex
	sources   map[string]*connect.Source
	pipelines map[string]*task.Live
	sinks     map[string]*connect.Sink
}

// startCrew starts p's parts in the background. running are sources of p that run already.
func startCrew(env work.Env, p *plan.Plan, only []string, running map[string]*connect.Source) (*crew, error) {
	ctx, cancel := context.WithCancel(context.Background())
	c := &crew{
		env: env, plan: p, only: only, cancel: cancel, started: make(chan struct{}),
		sources: map[string]*connect.Source{}, pipelines: map[string]*task.Live{}, sinks: map[string]*connect.Sink{},
	}
	c.env.Upstream = c.upstream(ctx)
	maps.Copy(c.sources, running)
	if c.err = c.placeReaders(); c.err != nil {
		close(c.started)
		return c, c.err
	}
	go func() {
		defer close(c.started)
		if c.err = c.startAll(ctx); c.err != nil && ctx.Err() == nil {
			env.GaveUp(c.err)
		}
	}()
	return c, nil
}

func (c *crew) wants(part string) bool { return c.only == nil || slices.Contains(c.only, part) }

func (c *crew) placeReaders() (err error) {
	for _, p := range c.plan.Pipelines {
		if err == nil && c.wants(p.Name) {
			err = task.Place(c.env.Log, p)
		}
	}
	for _, sink := range c.plan.Sinks {
		if err == nil && c.wants(sink.Name) {
			err = connect.PlaceSink(c.env.Log, sink)
		}
	}
	return err
}

func (c *crew) startAll(ctx context.Context) error {
	waiting := slices.DeleteFunc(slices.Clone(c.plan.Pipelines), func(p *plan.Pipeline) bool { return !c.lacksTable(p) })
	for _, p := range c.plan.Pipelines {
		for _, topic := range lookedUp(p) {
			if err := c.fill(ctx, topic); err != nil {
				return err
			}
		}
	}
	for _, p := range c.plan.Pipelines {
		if !slices.Contains(waiting, p) {
			c.startPipeline(p)
		}
	}
	for _, source := range c.plan.Sources {
		c.startSource(source)
	}
	c.startSinks()
	return c.startWhenLoaded(ctx, waiting)
}

func (c *crew) startSinks() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, sink := range c.plan.Sinks {
		if c.wants(sink.Name) {
			c.sinks[sink.Name] = connect.StartSink(c.env, sink)
		}
	}
}

// fill runs to their end the finite sources of a looked-up topic, and the pipelines between them and it.
func (c *crew) fill(ctx context.Context, topic string) error {
	for _, source := range c.plan.Sources {
		if source.To.Name != topic || !source.Finite() {
			continue
		}
		if running := c.startSource(source); running != nil {
			if err := running.Wait(ctx); err != nil {
				return err
			}
		}
	}
	for _, p := range c.plan.Pipelines {
		if !p.Writes(topic) || !c.wants(p.Name) || c.pipeline(p.Name) != nil {
			continue
		}
		for _, in := range p.Inputs {
			if err := c.fill(ctx, in.Topic.Name); err != nil {
				return err
			}
		}
		if c.lacksTable(p) {
			continue // it is started later, as are those that look up its rows
		}
		if err := c.startPipeline(p).CatchUp(ctx, false); err != nil {
			return err
		}
	}
	return nil
}

func (c *crew) startSource(p *plan.Source) *connect.Source {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sources[p.Name] == nil && c.wants(p.Name) {
		c.sources[p.Name] = connect.StartSource(c.env, p)
	}
	return c.sources[p.Name]
}

func (c *crew) startPipeline(p *plan.Pipeline) *task.Live {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pipelines[p.Name] == nil && c.wants(p.Name) {
		followed := slices.ContainsFunc(c.plan.Pipelines, func(reader *plan.Pipeline) bool {
			return slices.ContainsFunc(reader.Inputs, func(in *plan.Input) bool { return slices.Contains(in.Writers, p.ID) })
		})
		c.pipelines[p.Name] = task.Start(c.env, p, followed)
	}
	return c.pipelines[p.Name]
}

// pipeline is nil unless it has been started. c may be nil.
func (c *crew) pipeline(name string) *task.Live {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.pipelines[name]
}

func (c *crew) unchangedSources(next *plan.Plan) map[string]*connect.Source {
	c.mu.Lock()
	defer c.mu.Unlock()
	kept := map[string]*connect.Source{}
	for _, p := range next.Sources {
		if source := c.sources[p.Name]; source != nil && source.Plan.ID == p.ID && source.Plan.Definition == p.Definition && placesAlike(source.Plan.To, p.To) {
			kept[p.Name] = source
		}
	}
	return kept
}

func placesAlike(a, b *plan.Topic) bool {
	sameKey := a.Key == nil && b.Key == nil || a.Key != nil && b.Key != nil && a.Key.String() == b.Key.String()
	return sameKey && a.Name == b.Name && a.Hash == b.Hash && a.MaxSize == b.MaxSize
}

// stop ends every part but the sources in spare, those upstream first.
func (c *crew) stop(spare map[string]*connect.Source) error {
	c.cancel()
	<-c.started
	var errs []error
	for name, source := range c.sources {
		if spare[name] == nil {
			errs = append(errs, source.Stop())
		}
	}
	for _, p := range c.plan.Pipelines {
		if live := c.pipelines[p.Name]; live != nil {
			errs = append(errs, live.Stop())
		}
	}
	var sinks errgroup.Group // each may take a while
	for _, sink := range c.sinks {
		sinks.Go(sink.Stop)
	}
	return errors.Join(append(errs, sinks.Wait())...)
}
