package node

import (
	"errors"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/plan"
)

// misfit is a pipeline of the stored plan whose stored state is of another definition.
// That comes of applying one pipeline from a file in which a second was edited
// too, or of a kill between a takeover and the storing of its plan.
type misfit struct {
	pipeline string
	cause    error
}

// loadFitting gives the engine p without the pipelines that do not fit, so that the rest can be worked on.
func loadFitting(e processor, p *plan.Plan) (misfits []misfit, err error) {
	isMisfit := func(err error) bool { _, is := errors.AsType[*engine.Misfit](err); return is }
	load := func(pipelines ...*plan.Pipeline) error {
		narrowed := *p
		narrowed.Pipelines = pipelines
		return e.Load(&narrowed, nil)
	}
	if err := e.Load(p, nil); !isMisfit(err) {
		return nil, err
	}
	var fitting []*plan.Pipeline
	for _, pipeline := range p.Pipelines {
		switch err := load(pipeline); {
		case err == nil:
			fitting = append(fitting, pipeline)
		case isMisfit(err):
			misfits = append(misfits, misfit{pipeline.Name, err})
		default:
			return nil, err
		}
	}
	return misfits, load(fitting...)
}

// mustFit refuses a pipeline that does not fit or, if the name is empty, all if one does not.
func (ns *namespace) mustFit(pipeline string) error {
	for _, m := range ns.currentMisfits() {
		if pipeline == "" || pipeline == m.pipeline {
			return m.cause
		}
	}
	return nil
}

func (ns *namespace) currentMisfits() []misfit {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	return ns.misfits
}
