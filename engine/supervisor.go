package engine

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/engine/internal/connect"
	"github.com/weir/weir/engine/internal/task"
	"github.com/weir/weir/engine/internal/work"
	"github.com/weir/weir/internal/plan"
)

// supervisor starts and stops the parts of one plan in this process.
type supervisor struct {
	env  work.Env
	plan *plan.Plan
	only []string

	cancel  context.CancelFunc
	started chan struct{} // closed once every part has been started, or never will be
	err     error         // why not; set before started is closed

	mu        sync.Mutex
	sources   map[string]*connect.Source
	pipelines map[string]*task.Live
	sinks     map[string]*connect.Sink
}

// startSupervisor starts p's parts in the background. running are sources of p that run already.
func startSupervisor(env work.Env, p *plan.Plan, only []string, running map[string]*connect.Source) (*supervisor, error) {
	ctx, cancel := context.WithCancel(context.Background())
	s := &supervisor{
		env: env, plan: p, only: only, cancel: cancel, started: make(chan struct{}),
		sources: map[string]*connect.Source{}, pipelines: map[string]*task.Live{}, sinks: map[string]*connect.Sink{},
	}
	s.env.Upstream = s.upstream(ctx)
	maps.Copy(s.sources, running)
	s.err = s.placeReaders()
	if s.err != nil {
		close(s.started)
		return s, s.err
	}
	go func() {
		defer close(s.started)
		s.err = s.startAll(ctx)
		if s.err != nil && ctx.Err() == nil {
			env.GaveUp(s.err)
		}
	}()
	return s, nil
}

func (s *supervisor) wants(part string) bool { return s.only == nil || slices.Contains(s.only, part) }

// placeReaders stores where new pipelines and sinks start, before any source adds to their topics.
func (s *supervisor) placeReaders() (err error) {
	for _, p := range s.plan.Pipelines {
		if err == nil && s.wants(p.Name) {
			err = task.Place(s.env.Log, p)
		}
	}
	for _, sink := range s.plan.Sinks {
		if err == nil && s.wants(sink.Name) {
			err = connect.PlaceSink(s.env.Log, sink)
		}
	}
	return err
}

func (s *supervisor) startAll(ctx context.Context) error {
	waiting := slices.DeleteFunc(slices.Clone(s.plan.Pipelines), func(p *plan.Pipeline) bool { return !s.lacksTable(p) })
	for _, p := range s.plan.Pipelines {
		for _, topic := range lookedUp(p) {
			if err := s.fill(ctx, topic); err != nil {
				return err
			}
		}
	}
	for _, p := range s.plan.Pipelines {
		if !slices.Contains(waiting, p) {
			s.startPipeline(p)
		}
	}
	for _, source := range s.plan.Sources {
		s.startSource(source)
	}
	s.startSinks()
	return s.startWhenLoaded(ctx, waiting)
}

func (s *supervisor) startSinks() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, sink := range s.plan.Sinks {
		if s.wants(sink.Name) {
			s.sinks[sink.Name] = connect.StartSink(s.env, sink)
		}
	}
}

// fill runs to their end the finite sources of a looked-up topic, and the pipelines between them and it.
func (s *supervisor) fill(ctx context.Context, topic string) error {
	for _, source := range s.plan.Sources {
		if source.To.Name != topic || !source.Finite() {
			continue
		}
		if running := s.startSource(source); running != nil {
			if err := running.Wait(ctx); err != nil {
				return err
			}
		}
	}
	for _, p := range s.plan.Pipelines {
		if !p.Writes(topic) || !s.wants(p.Name) || s.pipeline(p.Name) != nil {
			continue
		}
		for _, in := range p.Inputs {
			if err := s.fill(ctx, in.Topic.Name); err != nil {
				return err
			}
		}
		if s.lacksTable(p) {
			continue // it is started later, as are those that look up its rows
		}
		if err := s.startPipeline(p).CatchUp(ctx, false); err != nil {
			return err
		}
	}
	return nil
}

func (s *supervisor) startSource(p *plan.Source) *connect.Source {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sources[p.Name] == nil && s.wants(p.Name) {
		s.sources[p.Name] = connect.StartSource(s.env, p)
	}
	return s.sources[p.Name]
}

func (s *supervisor) startPipeline(p *plan.Pipeline) *task.Live {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pipelines[p.Name] == nil && s.wants(p.Name) {
		followed := slices.ContainsFunc(s.plan.Pipelines, func(reader *plan.Pipeline) bool {
			return slices.ContainsFunc(reader.Inputs, func(in *plan.Input) bool { return slices.Contains(in.Writers, p.ID) })
		})
		s.pipelines[p.Name] = task.Start(s.env, p, followed)
	}
	return s.pipelines[p.Name]
}

// pipeline is nil unless it has been started. s may be nil.
func (s *supervisor) pipeline(name string) *task.Live {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.pipelines[name]
}

func (s *supervisor) unchangedSources(next *plan.Plan) map[string]*connect.Source {
	s.mu.Lock()
	defer s.mu.Unlock()
	kept := map[string]*connect.Source{}
	for _, p := range next.Sources {
		if source := s.sources[p.Name]; source != nil && sameSource(source.Plan, p) {
			kept[p.Name] = source
		}
	}
	return kept
}

func sameSource(a, b *plan.Source) bool {
	return a.ID == b.ID && a.Definition == b.Definition && placesAlike(a.To, b.To)
}

// placesAlike reports whether two topics give an event the same key and partition, and take the same sizes.
func placesAlike(a, b *plan.Topic) bool {
	sameKey := a.Key == nil && b.Key == nil || a.Key != nil && b.Key != nil && a.Key.String() == b.Key.String()
	return sameKey && a.Name == b.Name && a.Hash == b.Hash && a.MaxSize == b.MaxSize
}

// stop ends every part but the sources in spare, those upstream first.
func (s *supervisor) stop(spare map[string]*connect.Source) error {
	s.cancel()
	<-s.started
	var errs []error
	for name, source := range s.sources {
		if spare[name] == nil {
			errs = append(errs, source.Stop())
		}
	}
	for _, p := range s.plan.Pipelines {
		if live := s.pipelines[p.Name]; live != nil {
			errs = append(errs, live.Stop())
		}
	}
	var sinks errgroup.Group // each may take a while
	for _, sink := range s.sinks {
		sinks.Go(sink.Stop)
	}
	return errors.Join(append(errs, sinks.Wait())...)
}
