package task

import (
	"fmt"
	"slices"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/plan"
)

// placement spares the first exchange, where the groups follow the input topic's own key.
//
// A group then lives in the lane of its key's partition, and the second stage
// reads that partition itself. But a publisher may put any event anywhere. So
// the first stage still looks at each, and sends on those that have strayed.
type placement struct {
	topic *plan.Topic
	key   flow.Expr
	lanes int32
}

// placementOf is nil unless p's step with this index, the first to regroup, allows one.
func placementOf(p *plan.Pipeline, step int, lanes int32) *placement {
	topic, spread := p.Inputs[slices.IndexFunc(p.Inputs, func(in *plan.Input) bool { return in.Topic.Name == p.From[0] })].Topic, p.Steps[step].Spread
	changesRows := func(step plan.Step) bool { return step.Filter == nil }
	if len(p.From) > 1 || topic.Key == nil || spread == nil || slices.ContainsFunc(p.Steps, isJoin) || slices.ContainsFunc(p.Steps[:step], changesRows) {
		return nil
	}
	i := slices.IndexFunc(spread.By, func(by flow.Expr) bool { return by.String() == topic.Key.String() })
	if i < 0 {
		return nil
	}
	return &placement{topic, spread.By[i], lanes}
}

func (p *placement) laneOf(row *event.Row) int32 {
	key, err := p.key.Eval(row)
	if err != nil {
		return row.Event.Partition % p.lanes // where the step will fail it
	}
	return p.topic.Hash.Partition(key.Bytes(), p.topic.Partitions) % p.lanes
}

// Placement describes where the first groups lie, if not by the usual hash. Their state depends on it.
func (s Shape) Placement() string {
	if p := s.placement; p != nil {
		return fmt.Sprintf("groups that lie as topic %s has them, by the %s hash of %s", p.topic.Name, p.topic.Hash, p.key)
	}
	return ""
}
