// Package connect runs sources and sinks, and keeps their cursors.
package connect

import (
	"fmt"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/status"
)

const recordVersion = 2

// record is a connector's checkpoint. docs/internals/checkpoints.md describes it.
type record struct {
	Version int           `json:"version"`
	Kind    string        `json:"kind"`
	Cursor  []byte        `json:"cursor,omitempty"`
	Counts  status.Counts `json:"counts"`
	Topic   string        `json:"topic,omitempty"`    // that a source fills; format 1 may lack it
	TopicID uint64        `json:"topic_id,omitempty"` // of the topic in which a sink's positions lie
	ID      string        `json:"id,omitempty"`       // a sink's flow.Identity.ID
	// Backlog is the time to which the slowest input of a [flow.Merger] has been stored, while some has a backlog.
	Backlog *event.Time `json:"backlog,omitempty"`
	// Unfinished says that a finite source has stored events, and has not come to its end since.
	Unfinished bool `json:"unfinished,omitempty"`
	// Turn is the one lane from which a [flow.Repeater] on a cluster may have had events past the positions.
	Turn int32 `json:"turn,omitempty"`
}

func restore(l log.Log, owner, kind string) (record, []log.Position, error) {
	r := record{Kind: kind}
	checkpoint, err := l.Checkpoint(owner)
	if err != nil || checkpoint.Data == nil {
		return r, nil, err
	}
	if r, err = parseRecord(owner, checkpoint.Data); err != nil {
		return r, nil, err
	}
	if r.Kind != kind {
		r.Kind, r.Cursor = kind, nil // one kind's cursor means nothing to another
	}
	return r, checkpoint.Positions, nil
}

func parseRecord(owner string, data []byte) (r record, err error) {
	if err := json.Unmarshal(data, &r); err != nil {
		return r, fmt.Errorf("%w: the checkpoint of %s: %w", log.ErrCorrupt, owner, err)
	}
	if r.Version > recordVersion {
		return r, fmt.Errorf("%s was stored by a newer Weir, in checkpoint format %d", owner, r.Version)
	}
	return r, nil
}

func (r record) checkpoint(positions []log.Position) (*log.Checkpoint, error) {
	r.Version = recordVersion
	data, err := json.Marshal(r)
	return &log.Checkpoint{Positions: positions, Data: data}, err
}
