package engine

import (
	"slices"

	"github.com/weir/weir/engine/internal/aside"
	"github.com/weir/weir/engine/internal/task"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/status"
)

// Readership says who of p reads which topics, hidden ones included, and where its sources' events go.
func Readership(p *plan.Plan) (r log.Readership) {
	subscribe := func(role status.Role, part, topic string, latest bool) {
		s := log.Subscription{Role: string(role), Part: part, ID: p.IDOf(part), Topic: topic, Latest: latest}
		r.Subscriptions = append(r.Subscriptions, s)
	}
	for _, pipeline := range p.Pipelines {
		r.Subscriptions = append(r.Subscriptions, task.Subscriptions(pipeline)...)
	}
	for _, sink := range p.Sinks {
		subscribe(status.Sink, sink.Name, sink.From.Name, sink.StartLatest)
		subscribe(status.Sink, sink.Name, aside.ReturnTopic(sink.ID), true)
	}
	for _, queue := range p.Queues {
		subscribe(status.Queue, queue.Name, queue.From.Name, queue.StartLatest)
		subscribe(status.Queue, queue.Name, queue.Failed.Name, true)
	}
	for _, source := range p.Sources {
		r.Streams = append(r.Streams, streamFrom(p, source.To))
	}
	return r
}

func streamFrom(p *plan.Plan, first *plan.Topic) (s log.Stream) {
	reach := func(topic *plan.Topic) {
		if !slices.Contains(s.Topics, topic.Name) {
			s.Topics = append(s.Topics, topic.Name)
			s.Ahead = s.Ahead || len(topic.LookedUpBy) > 0
		}
	}
	isReached := func(in *plan.Input) bool { return slices.Contains(s.Topics, in.Topic.Name) }
	reach(first)
	for _, pipeline := range p.Pipelines { // writers come before their readers
		if !slices.ContainsFunc(pipeline.Inputs, isReached) {
			continue
		}
		for _, out := range pipeline.To {
			reach(out.Topic)
		}
		reach(pipeline.Late)
		reach(pipeline.Failed)
	}
	return s
}

// Unread gives the first offsets that a pipeline or sink still needs, as of its last commit in any process.
// It leaves out the topics that the part has not begun.
func (s *Shared) Unread(role status.Role, id string) ([]log.Position, error) {
	if role == status.Pipeline {
		return s.spread.Unread(id)
	}
	checkpoint, err := s.env.Log.Checkpoint(log.Subscription{Role: string(role), ID: id}.Owner())
	return checkpoint.Positions, err
}
