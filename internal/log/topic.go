package log

import (
	"errors"
	"fmt"
	"slices"
)

// Limits on a topic.
const (
	MaxPartitions = 1024
	MaxNameLength = 512 // in bytes
)

// Check says whether a topic can have these settings. Present is the topic
// whose name is the same but for case, or nil.
func (c TopicConfig) Check(present *Topic) error {
	switch {
	case c.Name == "":
		return errors.New("a topic needs a name")
	case len(c.Name) > MaxNameLength:
		return fmt.Errorf("the topic name %.40q… is longer than %d bytes", c.Name, MaxNameLength)
	case c.Partitions < 1 || c.Partitions > MaxPartitions:
		return fmt.Errorf("topic %q cannot have %d partitions: the range is 1 to %d", c.Name, c.Partitions, MaxPartitions)
	case present == nil:
		return nil
	case present.Name != c.Name:
		return fmt.Errorf("topic %q differs only in case from the topic %q, which exists", c.Name, present.Name)
	case present.Partitions != c.Partitions:
		return fmt.Errorf("topic %q has partitions: %d, which cannot change to %d, "+
			"because keys would move to other partitions and lose their order; keep the count, or use a new topic",
			c.Name, present.Partitions, c.Partitions)
	}
	return nil
}

// Oldest gives the first offset of each partition of a topic.
func Oldest(l Log, topic string) ([]Position, error) {
	return positions(l, topic, func(first, _ int64) int64 { return first })
}

// Newest gives the offset that the next event will get in each partition of a topic.
func Newest(l Log, topic string) ([]Position, error) {
	return positions(l, topic, func(_, next int64) int64 { return next })
}

func positions(l Log, topic string, pick func(first, next int64) int64) ([]Position, error) {
	t, err := l.Topic(topic)
	if err != nil {
		return nil, err
	}
	all := make([]Position, t.Partitions)
	for p := range t.Partitions {
		first, next, err := l.Bounds(topic, p)
		if err != nil {
			return nil, err
		}
		all[p] = Position{Topic: topic, Partition: p, Offset: pick(first, next)}
	}
	return all, nil
}

// IsZero reports whether c holds nothing.
func (c Checkpoint) IsZero() bool { return len(c.Positions) == 0 && len(c.Data) == 0 }

// Clone gives a copy that shares nothing with c.
func (c Checkpoint) Clone() Checkpoint {
	return Checkpoint{Positions: slices.Clone(c.Positions), Data: slices.Clone(c.Data)}
}
