package layout

import (
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
)

// TopicRecord is a topic as it is stored, in JSON. Embedding puts all fields in one object.
type TopicRecord struct {
	ConfigRecord
	Created event.Time `json:"created,omitempty"`
}

// ConfigRecord is the stored form of log.TopicConfig.
type ConfigRecord struct {
	Name               string            `json:"name"`
	Partitions         int32             `json:"partitions"`
	Hash               log.Hash          `json:"hash,omitempty"`
	Retention          time.Duration     `json:"retention,omitempty"`
	RetentionIsDefault bool              `json:"retention_is_default,omitempty"`
	RetentionSize      int64             `json:"retention_size,omitempty"`
	Compact            bool              `json:"compact,omitempty"`
	LookedUpBy         []string          `json:"looked_up_by,omitempty"`
	MaxSize            int               `json:"max_size,omitempty"`
	Kafka              map[string]string `json:"kafka,omitempty"`
}

// Tally is how far each namespace had come at the last sweep. It is kept beside
// the store, so that events can be named even when the keys that tell of them are lost.
type Tally map[Namespace]NamespaceTally

// NamespaceTally is one namespace in a [Tally].
type NamespaceTally struct {
	Name   string                `json:"name"`
	Seq    uint64                `json:"seq"`
	Topics map[uint64]TopicTally `json:"topics"`
}

// TopicTally is a topic's settings, and the next offset of each partition.
type TopicTally struct {
	TopicRecord
	Next []int64 `json:"next"`
}
