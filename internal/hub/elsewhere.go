package hub

import (
	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
)

// Router picks keys and partitions as a hub's topic does, for one that is kept elsewhere.
type Router struct{ topic *topic }

// NewRouter takes a key function as SetKey does.
func NewRouter(config log.TopicConfig, key func(*event.Event) []byte) Router {
	t := &topic{namespace: &Namespace{hub: &Hub{}}, name: config.Name, config: config, partitions: make([]*partition, config.Partitions)}
	t.key.Store(&key)
	return Router{t}
}

// Route gives a copy of events in which each has its key and partition.
func (r Router) Route(events []event.Event, together bool) ([]event.Event, error) {
	routed, _, err := r.topic.route(events, together)
	return routed, err
}

// Time gives the time of a Start that AtTime made.
func (s Start) Time() (at event.Time, is bool) { return s.time, s.kind == startTime }

// Within gives the offset of any other Start in a partition that is kept elsewhere.
func (s Start) Within(e log.Extent) int64 {
	switch s.kind {
	case startLatest:
		return e.Written
	case startOffset:
		return min(max(s.offset, 0), e.Written)
	default:
		return e.First
	}
}
