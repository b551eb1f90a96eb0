package task

import (
	"maps"
	"slices"

	"github.com/weir/weir/engine/internal/stream"
	"github.com/weir/weir/internal/log"
)

// Past is what a pipeline's checkpoints say that it has done, whatever its file says now.
type Past struct {
	Generation string // is another after each reset or rebuild
	Inputs     []Reading
	Outputs    []string
	HasState   bool
	Read       int64 // events, of all inputs
}

// Reading is how much of a user's topic a pipeline has read.
type Reading struct {
	Topic    string
	TopicID  uint64
	From, To []int64 // by partition
	Clocked  bool    // it is more than a table
}

// PastOf is nil if the pipeline with this ID has no checkpoint.
func PastOf(l log.Log, id string) (*Past, error) {
	r, err := load(l, id)
	if r == nil {
		return nil, err
	}
	past := &Past{
		Generation: r.Space, Outputs: slices.Sorted(maps.Keys(r.Turns)),
		HasState: slices.ContainsFunc(r.Steps, holdsState), Read: r.Counts.Read,
	}
	for _, in := range r.Inputs {
		if place := r.places.Of(in.Topic); place != nil && !stream.Hidden(in.Topic) {
			past.Inputs = append(past.Inputs, Reading{in.Topic, in.ID, in.Starts, place.Next, in.Clock != nil})
		}
	}
	return past, nil
}

// Outputs lists the topics to which the lanes write, once any has committed.
func (rs Reports) Outputs() []string {
	topics := map[string]*int64{}
	for _, r := range rs[len(rs)-1] {
		if r.record != nil {
			maps.Copy(topics, r.record.Turns)
		}
	}
	return slices.Sorted(maps.Keys(topics))
}

// WithMarks lists a topic, and the one that has its writers' clocks.
func WithMarks(topic string) []string { return []string{topic, marksTopic(topic)} }
