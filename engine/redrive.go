package engine

import (
	"cmp"
	"context"
	"slices"

	"github.com/weir/weir/engine/internal/redrive"
	"github.com/weir/weir/internal/plan"
)

// Redrive feeds the events in a pipeline's or sink's failed topic to that part
// again, each once, and says how many there were.
func (c *core) Redrive(ctx context.Context, name string) (int64, error) {
	p := c.loaded()
	if p == nil {
		return 0, errNoPlan
	}
	if i := slices.IndexFunc(p.Sinks, func(sink *plan.Sink) bool { return sink.Name == name }); i >= 0 {
		return redrive.Part{Log: c.env.Log, ID: p.Sinks[i].ID, Failed: p.Sinks[i].Failed.Name}.Run(ctx)
	}
	pipeline, err := findPipeline(p, name)
	if err != nil {
		return 0, cmp.Or(plan.MustKnow("pipeline or sink", p.ReaderNames(), name), err)
	}
	redrives, err := c.redrivesOf(ctx, pipeline)
	if err != nil {
		return 0, err
	}
	return redrives.Run(ctx)
}

func (c *core) redrivesOf(ctx context.Context, p *plan.Pipeline) (redrive.Part, error) {
	part := redrive.Part{Log: c.env.Log, ID: p.ID, Failed: p.Failed.Name}
	if err := c.backend.refresh(ctx); err != nil {
		return part, err
	}
	past, err := c.backend.past(p.ID)
	if past != nil {
		part.Generation = past.Generation
	}
	return part, err
}
