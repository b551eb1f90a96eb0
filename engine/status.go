package engine

import (
	"context"
	"errors"

	"github.com/weir/weir/engine/internal/connect"
	"github.com/weir/weir/engine/internal/task"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/status"
)

// Status describes the sources, pipelines and sinks, as of their last commits.
func (e *Engine) Status() ([]status.Part, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	parts, err := e.storedStatus()
	for i := range parts {
		if e.supervisor != nil {
			e.supervisor.describe(&parts[i])
		}
		parts[i].Activity = activityOf(parts[i])
	}
	return parts, err
}

// activityOf goes by the backlog, unless something else is known to keep the part busy or waiting.
func activityOf(part status.Part) status.Activity {
	switch {
	case !part.Running || part.Role == status.Source:
		return ""
	case part.Transaction != nil:
		return status.Held
	case part.Activity != "":
		return part.Activity
	case part.Lag > 0:
		return status.Busy
	}
	return status.Waiting
}

func (e *Engine) pipelineStatus(p *plan.Pipeline) (status.Part, error) {
	return task.Status(e.env.Log, p)
}

func (c *core) storedStatus() (parts []status.Part, err error) {
	if c.plan == nil {
		return nil, nil
	}
	add := func(part status.Part, failure error) {
		part.ID = c.plan.IDOf(part.Name)
		part.Session = part.Total.Minus(c.baseline[part.ID].counts)
		parts, err = append(parts, part), errors.Join(err, failure)
	}
	for _, source := range c.plan.Sources {
		add(connect.SourceStatus(c.env.Log, source))
	}
	for _, pipeline := range c.plan.Pipelines {
		add(c.backend.pipelineStatus(pipeline))
	}
	for _, sink := range c.plan.Sinks {
		add(connect.SinkStatus(c.env.Log, sink))
	}
	return parts, err
}

func (s *supervisor) describe(part *status.Part) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var job interface {
		Running() bool
		Trouble() error
	}
	if source := s.sources[part.Name]; source != nil {
		job = source.Job
		part.Done, part.Size = source.Progress()
	} else if live := s.pipelines[part.Name]; live != nil {
		job = live.Job
		if live.Deferring() {
			part.Activity = status.Waiting
		}
	} else if sink := s.sinks[part.Name]; sink != nil {
		job = sink
	} else {
		if s.wants(part.Name) && s.starting() {
			part.Running, part.Activity = true, status.Waiting
		}
		return
	}
	part.Running = job.Running()
	if trouble := job.Trouble(); trouble != nil {
		part.Trouble = trouble.Error()
	}
}

// starting reports whether parts still wait for looked-up topics to be filled.
func (s *supervisor) starting() bool {
	select {
	case <-s.started:
		return false
	default:
		return true
	}
}

// State yields a pipeline's open windows and totals as JSON objects: those of the group with this key, or all.
func (e *Engine) State(ctx context.Context, pipeline string, key *string, yield func(row []byte) error) error {
	loaded, s := e.current()
	p, err := findPipeline(loaded, pipeline)
	if err != nil {
		return err
	}
	var found task.Inspection
	if live := s.pipeline(pipeline); live != nil {
		found, err = live.Inspect(ctx, key)
	} else {
		found, err = task.Inspect(e.env, p, key)
	}
	if err != nil {
		return err
	}
	return found.Each(yield)
}
