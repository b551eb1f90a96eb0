package stream

import (
	"fmt"
	"maps"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/engine/internal/work"
	"github.com/weir/weir/internal/log"
)

// originsOwner has the checkpoint that says, by topic, where its history now begins.
const originsOwner = "origins"

// origin is where a reset began to write a topic anew. The rows before it are
// still there for those who were reading them, but a new reader would count them twice.
type origin struct {
	TopicID uint64  `json:"topic_id"`
	Offsets []int64 `json:"offsets"`
}

func parseOrigins(stored log.Checkpoint) (map[string]origin, error) {
	origins := map[string]origin{}
	if stored.Data == nil {
		return origins, nil
	}
	if err := json.Unmarshal(stored.Data, &origins); err != nil {
		return nil, fmt.Errorf("%w: the checkpoint %s: %w", log.ErrCorrupt, originsOwner, err)
	}
	return origins, nil
}

// Supersede makes new readers of some topics start at these places.
func Supersede(l log.Log, places Places) error {
	moved := map[string]origin{}
	for _, place := range places {
		topic, err := l.Topic(place.Topic)
		if err != nil {
			return err
		}
		moved[place.Topic] = origin{topic.ID, place.Next}
	}
	return work.Revise(l, originsOwner, func(stored log.Checkpoint) (*log.Checkpoint, error) {
		origins, err := parseOrigins(stored)
		if err != nil || len(moved) == 0 {
			return nil, err
		}
		maps.Copy(origins, moved)
		data, err := json.Marshal(origins)
		return &log.Checkpoint{Data: data}, err
	})
}

// oldest gives the first offset of each partition that is neither expired nor superseded.
func oldest(l log.Log, name string) ([]log.Position, error) {
	stored, err := l.Checkpoint(originsOwner)
	if err != nil {
		return nil, err
	}
	origins, err := parseOrigins(stored)
	if err != nil {
		return nil, err
	}
	topic, err := l.Topic(name)
	if err != nil {
		return nil, err
	}
	positions, err := log.Oldest(l, name)
	if o := origins[name]; o.TopicID == topic.ID && len(o.Offsets) == len(positions) {
		for p, offset := range o.Offsets {
			positions[p].Offset = max(positions[p].Offset, offset)
		}
	}
	return positions, err
}
