package task

import (
	"strings"

	"github.com/weir/weir/engine/event"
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
	return work.Establish(l, Owner(p.Name), func() (*log.Checkpoint, error) {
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
	part := status.Part{Name: p.Name, Role: status.Pipeline, From: p.From, Total: r.Counts, Lag: stream.Lag(l, r.places.Positions())}
	for _, out := range p.To {
		part.To = append(part.To, out.Topic.Name)
	}
	var clocks clock.Set
	for _, f := range feeds(p) {
		if f.kind == timedEvents {
			clocks.Add(r.input(f.topic).Clock, rules(f.Input, false))
		}
	}
	if low := clocks.Low(); low != event.MinTime {
		part.Clock = new(low.UTC())
	}
	for i, saved := range r.Steps {
		step := status.Step{Number: p.Steps[i].Number, Name: saved.Name, In: saved.In, Out: saved.Out, Waiting: saved.Waiting}
		if saved.Waiting > 0 {
			step.Until, part.Hold = new(saved.Until.UTC()), clocks.Hold()
		}
		part.Steps = append(part.Steps, step)
	}
	return part, nil
}
