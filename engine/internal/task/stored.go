package task

import (
	"slices"
	"strings"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/internal/chain"
	"github.com/weir/weir/engine/internal/clock"
	"github.com/weir/weir/engine/internal/state"
	"github.com/weir/weir/engine/internal/stream"
	"github.com/weir/weir/engine/internal/work"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/status"
)

// Place stores where a new pipeline starts, before any source adds to its inputs.
func Place(l log.Log, p *plan.Pipeline) error {
	return work.Establish(l, Owner(p.ID), func() (*log.Checkpoint, error) {
		r, err := restore(l, p)
		if err != nil {
			return nil, err
		}
		return r.checkpoint()
	})
}

// Reset forgets a pipeline's state and positions. It must not be running.
func Reset(l log.Log, pipeline string) error {
	r, err := load(l, pipeline)
	if r == nil {
		return err
	}
	if err := work.Store(l, Owner(pipeline), log.Commit{Checkpoint: &log.Checkpoint{}}); err != nil {
		return err
	}
	return work.DropSpace(l, r.Space)
}

// Sweep drops the state that a crash left unreferenced. Nothing may be running.
func Sweep(l log.Log) error {
	owners, err := l.Owners()
	if err != nil {
		return err
	}
	live := map[string][]byte{}
	for _, owner := range owners {
		if pipeline, ok := strings.CutPrefix(owner, Owner("")); ok {
			r, err := load(l, pipeline)
			if err != nil {
				return err
			}
			if r != nil {
				live[r.Space] = r.Manifest
			}
		}
	}
	return state.Sweep(l, live)
}

// Status describes a pipeline as of its last commit.
func Status(l log.Log, p *plan.Pipeline) (status.Part, error) {
	r, err := restore(l, p)
	if err != nil {
		return status.Part{}, err
	}
	part := status.Part{Total: r.Counts}
	if r.Busy {
		part.Activity = status.Busy
	}
	var clocks clock.Set
	for _, f := range feeds(p) {
		if f.kind == timedEvents {
			clocks.Add(r.input(f.topic).Clock, Rules(f.Input, false))
		}
	}
	for i, saved := range r.Steps {
		part.Steps = append(part.Steps, status.Step{Number: p.Steps[i].Number, Name: saved.Name})
		addSaved(&part.Steps[i], saved)
	}
	Describe(&part, p, &clocks)
	stream.DescribeBacklog(&part, l, r.places.Positions())
	return part, nil
}

// Describe fills in what a pipeline's status has from its plan and its inputs' clocks. The steps must be there.
func Describe(part *status.Part, p *plan.Pipeline, clocks *clock.Set) {
	part.Name, part.Role, part.From = p.Name, status.Pipeline, p.From
	for _, out := range p.To {
		part.To = append(part.To, out.Topic.Name)
	}
	if low := clocks.Low(); low != event.MinTime {
		part.Clock = new(low.UTC())
	}
	if slices.ContainsFunc(part.Steps, func(step status.Step) bool { return step.Waiting > 0 }) {
		part.Hold = clocks.Hold()
	}
}

func addSaved(step *status.Step, saved *chain.Saved) {
	step.In, step.Out, step.Waiting = step.In+saved.In, step.Out+saved.Out, step.Waiting+saved.Waiting
	if saved.Waiting > 0 && (step.Until == nil || saved.Until.UTC().Before(*step.Until)) {
		step.Until = new(saved.Until.UTC())
	}
}
