package hub

import (
	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
)

// Start is a place in every partition of a topic. The zero Start is the oldest event.
type Start struct {
	kind   startKind
	offset int64
	time   event.Time
}

type startKind uint8

const (
	startOldest startKind = iota
	startLatest
	startOffset
	startTime
)

// Latest is the place after the newest event that can be read.
func Latest() Start { return Start{kind: startLatest} }

// AtOffset is an offset, or the end of a partition that has not come so far.
// A reader that starts below the oldest event is told what has expired.
func AtOffset(offset int64) Start { return Start{kind: startOffset, offset: offset} }

// AtTime is the first event that arrived at or after t.
func AtTime(t event.Time) Start { return Start{kind: startTime, time: t} }

// In gives the Start's offset in a partition.
func (s Start) In(p *Partition) (int64, error) {
	switch seen := p.Extent(); s.kind {
	case startLatest:
		return seen.Stable(), nil
	case startOffset:
		return min(max(s.offset, 0), seen.Next), nil
	case startTime:
		return p.offsetAt(s.time)
	default:
		return seen.First, nil
	}
}

// Positions gives the position of a Start in each partition of a topic.
func (n *Namespace) Positions(topic string, start Start) ([]log.Position, error) {
	t, err := n.FindTopic(topic)
	if err != nil {
		return nil, err
	}
	positions := make([]log.Position, len(t.Partitions))
	for i, p := range t.Partitions {
		offset, err := start.In(p)
		if err != nil {
			return nil, err
		}
		positions[i] = p.At(offset)
	}
	return positions, nil
}

// Time gives the time of a Start that AtTime made.
func (s Start) Time() (at event.Time, is bool) { return s.time, s.kind == startTime }

// Offset gives the offset of a Start that AtOffset made.
func (s Start) Offset() (offset int64, is bool) { return s.offset, s.kind == startOffset }

// Within gives the offset of a Start that is not a time, in a partition that is kept on Kafka.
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
