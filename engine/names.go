package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/plan"
)

func mustHave(names []string, role, name string) error {
	switch {
	case slices.Contains(names, name):
		return nil
	case len(names) == 0:
		return fmt.Errorf("%w %s %q: there is none", plan.ErrNoPart, role, name)
	}
	return fmt.Errorf("%w %s %q: choose from %s", plan.ErrNoPart, role, name, strings.Join(names, ", "))
}

func findPipeline(p *plan.Plan, name string) (*plan.Pipeline, error) {
	if p == nil {
		return nil, errNoPlan
	}
	names := p.PipelineNames()
	if err := mustHave(names, "pipeline", name); err != nil {
		return nil, err
	}
	return p.Pipelines[slices.Index(names, name)], nil
}

func feedsInto(writer, reader *plan.Pipeline) bool {
	return slices.ContainsFunc(reader.Inputs, func(in *plan.Input) bool { return writer.Writes(in.Topic.Name) })
}
