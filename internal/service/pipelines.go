package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/service/api"
	"github.com/weir/weir/internal/status"
)

// Status implements [api.Monitor].
func (ns *Namespace) Status(ctx context.Context) (api.Status, error) {
	_, done, err := ns.calls.Begin(ctx)
	if err != nil {
		return api.Status{}, err
	}
	defer done()
	p, err := ns.ready()
	if err != nil {
		return api.Status{}, err
	}
	s := api.Status{Namespace: ns.options.Name, Defined: p != nil, Running: ns.running, Parts: []status.Part{}}
	if refusal := ns.options.Refusal(); refusal != nil {
		s.Trouble = refusal.Error()
	}
	if s.Topics, err = ns.describeAll(); err != nil || p == nil {
		return s, err
	}
	if !s.Running {
		if s.Running, err = ns.storage.Membership.RunsElsewhere(ctx); err != nil {
			return s, Classify(err)
		}
	}
	parts, err := ns.engine.Status()
	s.Parts = append(s.Parts, parts...)
	for _, m := range ns.currentMisfits() {
		s.Parts = append(s.Parts, status.Part{Name: m.Pipeline, Role: status.Pipeline, Trouble: m.Cause.Error()})
	}
	return s, Classify(err)
}

// Flush implements [api.Pipelines].
func (ns *Namespace) Flush(ctx context.Context, names []string) error {
	return ns.withPlan(ctx, func(ctx context.Context, p *plan.Plan) error {
		if err := MustKnow("pipeline", p.PipelineNames(), names...); err != nil {
			return err
		}
		if err := ns.mustFit(""); err != nil { // a flush goes on downstream
			return err
		}
		if err := ns.mustFlushHere(p, names); err != nil {
			return err
		}
		if !ns.running { // the engine starts and stops the pipelines just for this
			ns.changing.Lock()
			defer ns.changing.Unlock()
		}
		return ns.engine.Flush(ctx, names)
	})
}

// State implements [api.Pipelines].
func (ns *Namespace) State(ctx context.Context, pipeline string, key *string, yield func([]byte) error) error {
	return ns.withPlan(ctx, func(ctx context.Context, p *plan.Plan) error {
		if err := cmp.Or(MustKnow("pipeline", p.PipelineNames(), pipeline), ns.mustFit(pipeline)); err != nil {
			return err
		}
		return ns.engine.State(ctx, pipeline, key, yield)
	})
}

// Redrive implements [api.Pipelines].
func (ns *Namespace) Redrive(ctx context.Context, part string) (count int64, err error) {
	err = ns.withPlan(ctx, func(ctx context.Context, p *plan.Plan) error {
		if err := MustKnow("pipeline, sink or queue", append(p.ReaderNames(), queueNames(p)...), part); err != nil {
			return err
		}
		if slices.Contains(queueNames(p), part) {
			count, err = ns.redriveQueue(ctx, part)
			return err
		}
		if err := ns.mustFit(part); err != nil {
			return err
		}
		count, err = ns.engine.Redrive(ctx, part)
		return err
	})
	return count, err
}

// mustFit refuses a pipeline that does not fit or, if the name is empty, all if one does not.
func (ns *Namespace) mustFit(pipeline string) error {
	for _, m := range ns.currentMisfits() {
		if pipeline == "" || pipeline == m.Pipeline {
			return m.Cause
		}
	}
	return nil
}

func (ns *Namespace) currentMisfits() []Misfit {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	return ns.misfits
}

// mustFlushHere refuses a flush, in a stopped hub, that would reach a pipeline of one of its processors.
// The hub would run that pipeline from the start, and double its rows.
func (ns *Namespace) mustFlushHere(p *plan.Plan, names []string) error {
	if ns.running {
		return nil
	}
	remote := ns.storage.Membership.RemoteParts()
	if len(remote) == 0 {
		return nil
	}
	flushed, err := engine.Flushed(p, names)
	if err != nil {
		return err
	}
	if reached := among(remote, flushed); len(reached) > 0 {
		return fmt.Errorf("nothing was flushed, as the hub leaves pipeline %s to a processor: "+
			"start the hub, and flush with --kafka", reached[0])
	}
	return nil
}
