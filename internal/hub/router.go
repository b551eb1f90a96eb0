package hub

import (
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
)

// Router picks the keys and partitions of what is published to one topic, in the hub or on Kafka.
// The zero value has no key function.
type Router struct {
	key        atomic.Pointer[func(*event.Event) []byte]
	roundRobin atomic.Uint64
}

// SetKey is as for [Namespace.SetKey].
func (r *Router) SetKey(key func(*event.Event) []byte) { r.key.Store(&key) }

// Route gives a copy of events in which each has its key and partition, and their size.
func (r *Router) Route(
	config log.TopicConfig, events []event.Event, together bool,
) (routed []event.Event, total int, err error) {
	keyOf := r.key.Load()
	next := int32(AnyPartition) // of the round robin
	routed = slices.Clone(events)
	for i := range routed {
		e := &routed[i]
		if e.Partition == AnyPartition && e.Key == nil && keyOf != nil && *keyOf != nil {
			e.Topic = config.Name
			e.Key = (*keyOf)(e)
		}
		switch {
		case e.Partition != AnyPartition:
			if e.Partition < 0 || e.Partition >= config.Partitions {
				return nil, 0, noPartition(config.Name, config.Partitions, e.Partition)
			}
		case e.Key != nil:
			e.Partition = config.Hash.Partition(e.Key, config.Partitions)
		default:
			if !together || next == AnyPartition {
				next = int32((r.roundRobin.Add(1) - 1) % uint64(config.Partitions))
			}
			e.Partition = next
		}
		size := e.Size()
		if config.MaxSize > 0 && size > config.MaxSize {
			return nil, 0, fmt.Errorf("%w: event %d has %d bytes, and the max_size of topic %q is %d",
				ErrTooLarge, i+1, size, config.Name, config.MaxSize)
		}
		total += size
	}
	return routed, total, nil
}

func noPartition(topic string, partitions, number int32) error {
	return fmt.Errorf("%w: topic %q has the partitions 0 to %d, and not %d",
		log.ErrNoPartition, topic, partitions-1, number)
}
