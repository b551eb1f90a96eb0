package engine

import (
	"cmp"
	"context"
	"slices"

	"github.com/weir/weir/engine/internal/spread"
	"github.com/weir/weir/engine/internal/task"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/status"
)

// SharedOptions is what a [Shared] runs on. Log is not needed.
type SharedOptions struct {
	Options
	Cluster log.Cluster
	// Restore makes a plan of a definition that another process has loaded.
	Restore func(definition []byte) (*plan.Plan, error)
}

// Shared runs one namespace together with other processes. Its methods are
// those of [Engine], and speak of all processes. It is safe for concurrent use.
type Shared struct {
	core
	spread spread.Env
	// doomed ends when a part in this process has stopped for good.
	doomed context.Context
	crew   *spread.Crew // nil unless this process offers to run parts; guarded by mu
}

// NewShared makes one with no plan.
func NewShared(o SharedOptions) *Shared {
	s := &Shared{}
	o.Log = o.Cluster
	s.start(o.Options, s)
	doomed, doom := context.WithCancelCause(context.Background())
	s.doomed, s.env.GaveUp = doomed, func(err error) { doom(err); s.gaveUp(err) }
	s.spread = spread.Env{Env: s.env, Cluster: o.Cluster, Restore: o.Restore}
	return s
}

// Load is [Engine.Load]. All processes go on with p's pipelines.
func (s *Shared) Load(p *plan.Plan, reset []string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	ctx := context.Background()
	if err := s.spread.Cluster.Sync(ctx); err != nil {
		return err
	}
	anew, err := s.checkFit(ctx, p, reset)
	if err != nil {
		return err
	}
	if err := s.spread.Cluster.DeclareAll(append(commonConfigs(p), spread.Topics(p)...)...); err != nil {
		return err
	}
	if err := s.carryOut(ctx, anew); err != nil {
		return err
	}
	for _, pipeline := range p.Pipelines {
		if err := s.spread.Define(ctx, spread.Pipeline{Pipeline: pipeline, File: p}); err != nil {
			return err
		}
		if anew.has(pipeline.ID) {
			delete(s.baseline, pipeline.ID)
		}
	}
	s.plan = p
	if old := s.crew; old != nil {
		s.leave()
		if err := s.join(ctx, old.Only); err != nil {
			s.env.GaveUp(err)
			return err
		}
	}
	return s.noteBaseline()
}

// Adopt makes p the plan to report on, and changes nothing for other processes.
func (s *Shared) Adopt(p *plan.Plan) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.spread.Cluster.Sync(context.Background()); err != nil {
		return err
	}
	s.plan = p
	return s.noteBaseline()
}

// Start offers this process for the named parts of the loaded plan, or for all.
func (s *Shared) Start(only []string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.mayStart(s.crew != nil, only); err != nil {
		return err
	}
	if err := s.spread.SweepCaches(s.plan); err != nil {
		return err
	}
	s.only = only
	return s.join(context.Background(), only)
}

// Stop hands this process's parts on to the others.
func (s *Shared) Stop() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.leave()
	s.env.Late.Flush()
	return nil
}

func (s *Shared) join(ctx context.Context, only []string) (err error) {
	s.crew, err = spread.Join(ctx, s.spread, s.plan, only)
	return err
}

func (s *Shared) leave() {
	if s.crew != nil {
		s.crew.Leave()
		s.crew = nil
	}
}

func (s *Shared) changes(p *plan.Pipeline) ([]string, error) { return s.spread.Changes(p) }

func (s *Shared) pipelineStatus(p *plan.Pipeline) (status.Part, error) {
	return s.spread.Status(spread.Pipeline{Pipeline: p, File: s.plan})
}

// Status describes the sources, pipelines and sinks, as of their last commits in any process.
func (s *Shared) Status() ([]status.Part, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	parts, err := s.storedStatus()
	if err != nil || s.plan == nil {
		return parts, err
	}
	var running []string
	var troubles map[string]string
	if s.crew != nil {
		running, troubles = s.crew.Parts(), s.crew.Troubles()
	}
	if len(running) < len(parts) {
		others, err := s.spread.Offered(context.Background(), s.plan)
		if err != nil {
			return nil, err
		}
		running = append(running, others...)
	}
	for i := range parts {
		part := &parts[i]
		part.Running = slices.Contains(running, part.Name)
		if part.Running {
			part.Trouble = cmp.Or(troubles[part.Name], s.spread.Trouble(part.Name))
		}
		if s.crew != nil {
			part.Done, part.Size = s.crew.Progress(part.Name)
		}
		part.Activity = activityOf(*part)
	}
	return parts, nil
}

// State is [Engine.State]. The state lies in many processes, so it is rebuilt here from history.
func (s *Shared) State(ctx context.Context, pipeline string, key *string, yield func(row []byte) error) error {
	file := s.loaded()
	p, err := findPipeline(file, pipeline)
	if err != nil {
		return err
	}
	warn := func(what string) { s.env.Logger.Warn("the state shown is incomplete", "cause", what) }
	watcher := Replay{Missing: warn}.watcher()
	_, err = s.rerun(ctx, file, p, watcher, func(replay replayer) error {
		if !replay.Ran() {
			return nil
		}
		if err := replay.ToLive(ctx); err != nil {
			return err
		}
		return replay.(*spread.Replay).Inspect(key, func(found task.Inspection) error { return found.Each(yield) })
	})
	return err
}

func (s *Shared) startReplay(
	ctx context.Context, file *plan.Plan, p *plan.Pipeline, watcher task.Watcher,
) (replayer, error) {
	if err := declareAbsent(s.env.Log, task.OwnTopics(p)...); err != nil {
		return nil, err
	}
	return s.spread.NewReplay(ctx, spread.Pipeline{Pipeline: p, File: file}, watcher)
}

func (s *Shared) takeOver(ctx context.Context, file *plan.Plan, p *plan.Pipeline, caughtUp replayer) error {
	if err := declareAbsent(s.env.Log, commonConfigs(file)...); err != nil {
		return err
	}
	live, err := s.spread.Live(spread.Pipeline{Pipeline: p, File: file})
	if err != nil {
		return err
	}
	return s.attended(ctx, live.File, []string{live.Name}, caughtUp.(*spread.Replay).TakeOver)
}
