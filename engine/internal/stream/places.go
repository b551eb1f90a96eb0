package stream

import (
	"log/slog"
	"strings"

	"github.com/weir/weir/internal/log"
)

// Places is how far a reader has come in each of its topics, in the order of adding.
type Places []*Place

// Place is the next offset to read in each partition of one topic.
type Place struct {
	Topic string
	Next  []int64
}

// Begin finds where a new reader of the topic starts.
func Begin(l log.Log, topic string, latest bool) (*Place, error) {
	find := oldest
	if latest {
		find = log.Newest
	}
	positions, err := find(l, topic)
	if err != nil {
		return nil, err
	}
	return PlaceIn(positions, topic), nil
}

// PlaceIn picks one topic out of positions, which has its partitions in order. It is nil if there are none.
func PlaceIn(positions []log.Position, topic string) *Place {
	place := &Place{Topic: topic}
	for _, position := range positions {
		if position.Topic == topic {
			place.Next = append(place.Next, position.Offset)
		}
	}
	if place.Next == nil {
		return nil
	}
	return place
}

// Positions lists every partition.
func (ps Places) Positions() []log.Position {
	var positions []log.Position
	for _, place := range ps {
		for p, next := range place.Next {
			positions = append(positions, log.Position{Topic: place.Topic, Partition: int32(p), Offset: next})
		}
	}
	return positions
}

// Of finds a topic's place.
func (ps Places) Of(topic string) *Place {
	for _, place := range ps {
		if place.Topic == topic {
			return place
		}
	}
	return nil
}

// Skip moves on to positions, past offsets that hold no event.
func (ps Places) Skip(positions ...log.Position) {
	for _, position := range positions {
		next := &ps.Of(position.Topic).Next[position.Partition]
		*next = max(*next, position.Offset)
	}
}

// Miss moves past events that expired unread, reports them, and counts them.
func (ps Places) Miss(expired []log.Expiry, logger *slog.Logger) (count int64) {
	for _, expiry := range expired {
		ps.Skip(expiry.Position)
		count += Report(expiry, logger)
	}
	return count
}

// Report tells of events that expired unread, and gives how many of them were users'.
func Report(expiry log.Expiry, logger *slog.Logger) int64 {
	if Hidden(expiry.Topic) {
		return 0
	}
	logger.Warn("events expired before they were read",
		"topic", expiry.Topic, "partition", expiry.Partition, "events", expiry.Count)
	return expiry.Count
}

// Hidden reports whether Weir keeps the topic for itself.
func Hidden(topic string) bool { return strings.HasPrefix(topic, log.InternalPrefix) }

// Lag counts the offsets of users' topics that lie past positions.
func Lag(l log.Log, positions []log.Position) (lag int64) {
	for _, position := range positions {
		first, next, err := l.Bounds(position.Topic, position.Partition)
		if err == nil && !Hidden(position.Topic) {
			lag += max(0, next-max(first, position.Offset))
		}
	}
	return lag
}
