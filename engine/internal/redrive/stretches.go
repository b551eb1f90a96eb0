package redrive

import (
	"cmp"
	"slices"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/internal/stream"
)

// maxStretches keeps a checkpoint within what Kafka takes in one record.
const maxStretches = 10_000

// Stretches is a set of a topic's offsets. They are in order, and do not overlap.
type Stretches []Stretch

// Stretch is the offsets from From up to To.
type Stretch struct {
	Partition int32 `json:"p"`
	From      int64 `json:"from"`
	To        int64 `json:"to"`
}

func (s Stretches) has(e *event.Event) bool {
	i, _ := slices.BinarySearchFunc(s, e, func(stretch Stretch, e *event.Event) int {
		return cmp.Or(cmp.Compare(stretch.Partition, e.Partition), cmp.Compare(stretch.To-1, e.Offset))
	})
	return i < len(s) && s[i].Partition == e.Partition && s[i].From <= e.Offset
}

// ahead leaves out those that lie wholly before a place.
func (s Stretches) ahead(place *stream.Place) Stretches {
	return slices.DeleteFunc(slices.Clone(s), func(stretch Stretch) bool {
		return int(stretch.Partition) >= len(place.Next) || stretch.To <= place.Next[stretch.Partition]
	})
}

// with gives the union with more, which may be in any order.
func (s Stretches) with(more []Stretch) (union Stretches) {
	all := slices.Concat(s, more)
	slices.SortFunc(all, func(a, b Stretch) int {
		return cmp.Or(cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.From, b.From))
	})
	for _, next := range all {
		if last := len(union) - 1; last >= 0 && union[last].Partition == next.Partition && union[last].To >= next.From {
			union[last].To = max(union[last].To, next.To)
		} else {
			union = append(union, next)
		}
	}
	return union
}
