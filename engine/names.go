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

// writes reports whether p adds to the topic, as an output or as its late or failed topic.
func writes(p *plan.Pipeline, topic string) bool {
	return p.Late.Name == topic || p.Failed.Name == topic ||
		slices.ContainsFunc(p.To, func(out plan.Output) bool { return out.Topic.Name == topic })
}

func feedsInto(writer, reader *plan.Pipeline) bool {
	return slices.ContainsFunc(reader.Inputs, func(in *plan.Input) bool { return writes(writer, in.Topic.Name) })
}
