package pipelines

import (
	"slices"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/pipelines/internal/tree"
)

// upstreamCheck is a step whose CheckUpstream must also see the pipelines that write its input.
type upstreamCheck struct {
	check func([]flow.Stage) (further bool, err error)
	key   *tree.Node
}

func (c *chain) noteUpstreamCheck(stage flow.Stage, key *tree.Node) {
	if stage.CheckUpstream != nil {
		if further, _ := stage.CheckUpstream(c.earlier); further {
			c.upstreamChecks = append(c.upstreamChecks, upstreamCheck{stage.CheckUpstream, key})
		}
	}
}

func (l *loader) checkUpstream() {
	for _, r := range l.readers {
		if r.pipeline != nil {
			for _, step := range r.chain.upstreamChecks {
				l.checkWriters(r, step, map[*topic]bool{})
			}
		}
	}
}

func (l *loader) checkWriters(r *reader, step upstreamCheck, seen map[*topic]bool) {
	for _, input := range r.inputs {
		if seen[input.topic] || !slices.Contains(r.pipeline.From, input.topic.Name) {
			continue
		}
		seen[input.topic] = true
		for _, writer := range input.topic.writers {
			for _, stages := range writer.pathsTo(input.topic.Topic) {
				further, err := step.check(stages)
				if err != nil {
					l.report.Errorf(step.key.Place, "%s comes from the pipeline %q: %v",
						input.named.Quote(), writer.name, err)
				} else if further {
					l.checkWriters(writer, step, seen)
				}
			}
		}
	}
}

// pathsTo gives the steps before each of r's outputs to t. A "when" counts as a filter.
func (r *reader) pathsTo(t *plan.Topic) (paths [][]flow.Stage) {
	if r.pipeline == nil {
		return nil
	}
	for _, to := range r.pipeline.To {
		if to.Topic == t {
			when := flow.Stage{Name: "filter", Filter: to.When, Note: to.When} // as CheckUpstream promises
			paths = append(paths, append(slices.Clip(r.chain.earlier), when))
		}
	}
	return paths
}
