package engine

import (
	"cmp"
	"context"
	"errors"

	"github.com/weir/weir/engine/internal/aside"
	"github.com/weir/weir/engine/internal/connect"
	"github.com/weir/weir/engine/internal/task"
	"github.com/weir/weir/internal/status"
)

// Status describes the sources, pipelines and sinks, as of their last commits.
func (e *Engine) Status() ([]status.Part, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	parts, err := e.storedStatus()
	for i := range parts {
		parts[i].Session = parts[i].Total.Minus(e.baseline[parts[i].Name])
		if e.crew != nil {
			e.crew.describe(&parts[i])
		}
	}
	return parts, err
}

func (e *Engine) storedStatus() (parts []status.Part, err error) {
	if e.plan == nil {
		return nil, nil
	}
	add := func(part status.Part, failure error) { parts, err = append(parts, part), errors.Join(err, failure) }
	for _, source := range e.plan.Sources {
		add(connect.SourceStatus(e.env.Log, source))
	}
	for _, pipeline := range e.plan.Pipelines {
		add(task.Status(e.env.Log, pipeline))
	}
	for _, sink := range e.plan.Sinks {
		add(connect.SinkStatus(e.env.Log, sink))
	}
	return parts, err
}

// noteBaseline remembers what each part had counted when this process first saw it.
func (e *Engine) noteBaseline() error {
	parts, err := e.storedStatus()
	for _, part := range parts {
		if _, ok := e.baseline[part.Name]; !ok {
			e.baseline[part.Name] = part.Total
		}
	}
	return err
}

func (c *crew) describe(part *status.Part) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var job interface {
		Running() bool
		Trouble() error
	}
	if source := c.sources[part.Name]; source != nil {
		job = source.Job
		part.Done, part.Size = source.Progress()
	} else if live := c.pipelines[part.Name]; live != nil {
		job = live.Job
	} else if sink := c.sinks[part.Name]; sink != nil {
		job = sink
	} else {
		return
	}
	part.Running = job.Running()
	if trouble := job.Trouble(); trouble != nil {
		part.Trouble = trouble.Error()
	}
}

// State yields a pipeline's open windows and totals as JSON objects: those of the group with this key, or all.
func (e *Engine) State(ctx context.Context, pipeline string, key *string, yield func(row []byte) error) error {
	loaded, c := e.current()
	p, err := findPipeline(loaded, pipeline)
	if err != nil {
		return err
	}
	var found task.Inspection
	if live := c.pipeline(pipeline); live != nil {
		found, err = live.Inspect(ctx, key)
	} else {
		found, err = task.Inspect(e.env, p, key)
	}
	if err != nil {
		return err
	}
	for _, row := range found.Rows {
		if err := yield(row); err != nil {
			return err
		}
	}
	return found.Cut
}

// Redrive feeds the events in a pipeline's or sink's failed topic to that part
// again, each once, and says how many there were.
func (e *Engine) Redrive(ctx context.Context, part string) (int64, error) {
	p, _ := e.current()
	if p == nil {
		return 0, errNoPlan
	}
	// A plan restored from the store has no sinks, but their topics are there.
	if _, err := e.env.Log.Topic(aside.ReturnTopic(part)); err != nil {
		return 0, cmp.Or(mustHave(p.ReaderNames(), "pipeline or sink", part), err)
	}
	return aside.Redrive(ctx, e.env.Log, part, part+".failed")
}
