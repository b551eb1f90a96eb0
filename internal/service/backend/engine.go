package backend

import (
	"errors"
	"sync/atomic"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/service"
)

// LocalEngine is the [service.Engine] of a hub, which works alone.
type LocalEngine struct{ *engine.Engine }

// Adopt loads p without the pipelines that do not fit their stored state, so that commands can work on the rest.
func (e LocalEngine) Adopt(p *plan.Plan) (misfits []service.Misfit, err error) {
	if err := e.Load(p, nil); !isMisfit(err) {
		return nil, err
	}
	var fitting []*plan.Pipeline
	for _, pipeline := range p.Pipelines {
		err := e.loadOnly(p, pipeline)
		switch {
		case err == nil:
			fitting = append(fitting, pipeline)
		case isMisfit(err):
			misfits = append(misfits, service.Misfit{Pipeline: pipeline.Name, Cause: err})
		default:
			return nil, err
		}
	}
	return misfits, e.loadOnly(p, fitting...)
}

func (e LocalEngine) loadOnly(p *plan.Plan, pipelines ...*plan.Pipeline) error {
	narrowed := *p
	narrowed.Pipelines = pipelines
	return e.Load(&narrowed, nil)
}

func isMisfit(err error) bool {
	_, is := errors.AsType[*engine.Misfit](err)
	return is
}

// SharedEngine is the [service.Engine] on Kafka, which shares the work with other processes.
type SharedEngine struct {
	*engine.Shared // nil until the brokers have been reached

	loading atomic.Pointer[plan.Plan] // the last plan given to Load, which says how to create its topics
}

// Load implements [service.Engine].
func (e *SharedEngine) Load(p *plan.Plan, reset []string) error {
	e.loading.Store(p)
	return e.Shared.Load(p, reset)
}

// Adopt implements [service.Engine]. It leaves no pipeline out.
func (e *SharedEngine) Adopt(p *plan.Plan) ([]service.Misfit, error) { return nil, e.Shared.Adopt(p) }
