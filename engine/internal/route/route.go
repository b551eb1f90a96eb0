// Package route decides an event's key and partition.
package route

import (
	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/plan"
)

// Router places events in one topic. It is for one goroutine.
type Router struct {
	topic *plan.Topic
	row   *event.Row
}

// New makes a router for topic.
func New(topic *plan.Topic) *Router {
	r := &Router{topic: topic}
	if topic.Key != nil {
		r.row = topic.KeyLayout.NewRow()
	}
	return r
}

// Rekey gives e the topic's key, if the topic has one. A topic refuses no event
// for its content, so one whose key cannot be read has none.
func (r *Router) Rekey(e *event.Event) {
	if r.row == nil {
		return
	}
	r.row.Load(e)
	e.Key = nil
	if key, err := r.topic.Key.Eval(r.row); err == nil {
		e.Key = key.Bytes()
	}
}

// Partition hashes e's key or, with none, deals round robin. turn counts the
// writer's events and is stored, so a restart deals the same way.
func (r *Router) Partition(e *event.Event, turn int64) int32 {
	switch {
	case r.topic.Partitions == 1:
		return 0
	case e.Key == nil:
		return int32(turn % int64(r.topic.Partitions))
	}
	return r.topic.Hash.Partition(e.Key, r.topic.Partitions)
}
