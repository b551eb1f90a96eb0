package layout

import "github.com/weir/weir/internal/log"

// CheckpointValue encodes a checkpoint. A zero checkpoint has no bytes, which marks it as removed.
func CheckpointValue(c log.Checkpoint) Key {
	if c.IsZero() {
		return nil
	}
	value := Key(nil).U64(uint64(len(c.Positions)))
	for i, p := range c.Positions {
		name := p.Topic
		if i > 0 && name == c.Positions[i-1].Topic {
			name = "" // an empty name repeats the one before
		}
		value = value.Name(name).U16(p.Partition).I64(p.Offset)
	}
	return append(value, c.Data...)
}

// ParseCheckpoint reads a value of [CheckpointValue] that is not empty.
func ParseCheckpoint(f Fields) log.Checkpoint {
	var c log.Checkpoint
	var topic string
	for range f.U64() {
		if name := f.Name(); name != "" {
			topic = name
		}
		c.Positions = append(c.Positions, log.Position{Topic: topic, Partition: f.U16(), Offset: f.I64()})
	}
	if len(f) > 0 {
		c.Data = f
	}
	return c
}
