package engine

import (
	"slices"

	"github.com/weir/weir/internal/plan"
)

func findPipeline(p *plan.Plan, name string) (*plan.Pipeline, error) {
	if p == nil {
		return nil, errNoPlan
	}
	names := p.PipelineNames()
	if err := plan.MustKnow("pipeline", names, name); err != nil {
		return nil, err
	}
	return p.Pipelines[slices.Index(names, name)], nil
}

func feedsInto(writer, reader *plan.Pipeline) bool {
	return slices.ContainsFunc(reader.Inputs, func(in *plan.Input) bool { return writer.Writes(in.Topic.Name) })
}
