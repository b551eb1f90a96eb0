package pipelines

import (
	"maps"
	"slices"

	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/pipelines/internal/tree"
)

// sourceSupplies gives the kinds of source that fill each topic directly, those of absent included.
func (l *loader) sourceSupplies(absent outline) map[string]plan.Supply {
	supplies := map[string]plan.Supply{}
	maps.Copy(supplies, absent.Supplies)
	for _, source := range l.plan.Sources {
		supplies[source.To.Name] = supplies[source.To.Name].Or(source.Supply())
	}
	return supplies
}

// traceSupply decides which inputs' clocks must wait for sources. The plan must be free of mistakes.
func (l *loader) traceSupply(root *tree.Node, absent outline) {
	for topic, supply := range l.sourceSupplies(absent) {
		l.topicNamed(topic).Supply = supply
	}
	for _, source := range l.plan.Sources {
		if source.Supply().Merged {
			to := l.topicNamed(source.To.Name)
			scope := l.scopeOver(to)
			source.Input, source.Layout = &plan.Input{Topic: source.To}, scope.Layout()
			to.timing.apply(source.Input, scope)
		}
	}
	for _, p := range l.plan.Pipelines {
		for _, in := range clockedInputs(p) {
			in.StatedLateness = in.StatedLateness || statesLateness(root, in.Topic.Name)
			for _, out := range writtenTopics(p) {
				out.Supply = out.Supply.Or(in.Topic.Supply)
			}
		}
	}
	awaitSupply(l.plan.Pipelines)
	muteClocks(l.plan.Pipelines)
}

// awaitSupply makes every clock that can make an event late wait for its sources.
func awaitSupply(pipelines []*plan.Pipeline) {
	followed := map[string]bool{} // the pipelines whose clock can make an event late further down
	for _, p := range slices.Backward(pipelines) {
		for _, in := range clockedInputs(p) {
			in.NeverLate = !p.CanBeLate() && !followed[p.ID]
			if in.NeverLate {
				continue
			}
			for _, writer := range in.Writers {
				followed[writer] = true
			}
			if len(in.Writers) == 0 {
				in.AwaitsEnd = in.Topic.Supply.Finite && !in.StatedLateness
				in.AwaitsBacklog = in.Topic.Supply.Merged
			}
		}
	}
}

// muteClocks finds the pipelines whose clock nothing uses, and which would have to wait for sources if something did.
func muteClocks(pipelines []*plan.Pipeline) {
	mayUseClock := func(s plan.Step) bool { return s.State != "" || s.Side != nil }
	wouldWait := func(in *plan.Input) bool {
		supply := in.Topic.Supply
		return len(in.Writers) == 0 && (supply.Merged || supply.Finite && !in.StatedLateness)
	}
	followed := map[string]bool{}
	for _, p := range slices.Backward(pipelines) {
		if !p.CanBeLate() && !followed[p.ID] && !slices.ContainsFunc(p.Steps, mayUseClock) {
			p.MutesClock = slices.ContainsFunc(clockedInputs(p), wouldWait)
			continue
		}
		for _, in := range p.Inputs {
			for _, writer := range in.Topic.Writers {
				followed[writer] = true
			}
		}
	}
}

func writtenTopics(p *plan.Pipeline) []*plan.Topic {
	topics := []*plan.Topic{p.Late, p.Failed}
	for _, out := range p.To {
		topics = append(topics, out.Topic)
	}
	return topics
}

func clockedInputs(p *plan.Pipeline) []*plan.Input {
	return slices.DeleteFunc(slices.Clone(p.Inputs), func(in *plan.Input) bool { return !p.Clocked(in.Topic.Name) })
}

// statesLateness reports whether the file gives the topic a lateness, even one equal to the default.
func statesLateness(root *tree.Node, topic string) bool {
	node := root
	for _, key := range []string{"topics", topic, "lateness"} {
		entry, found := node.Find(key)
		if !found {
			return false
		}
		node = entry.Value
	}
	return true
}
