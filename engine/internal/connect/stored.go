package connect

import (
	"strings"

	"github.com/weir/weir/engine/internal/stream"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
)

// Owner is the name under which a source or sink commits.
func Owner(part plan.Part) string {
	if part.Role == plan.SourceRole {
		return sourceOwner(part.ID)
	}
	return sinkOwner(part.ID)
}

// Stored describes the source or sink that commits as owner. It is nil for any other owner.
func Stored(l log.Log, owner string) (*plan.Part, error) {
	role, id, _ := strings.Cut(owner, "/")
	part := &plan.Part{Role: plan.Role(role), Name: id, ID: id}
	if part.Role != plan.SourceRole && part.Role != plan.SinkRole {
		return nil, nil
	}
	checkpoint, err := l.Checkpoint(owner)
	if err != nil || checkpoint.Data == nil {
		return nil, err
	}
	r, err := parseRecord(owner, checkpoint.Data)
	part.Kind = r.Kind
	if r.Topic != "" {
		part.Writes = []string{r.Topic}
	}
	for _, position := range checkpoint.Positions {
		if position.Partition == 0 && !stream.Hidden(position.Topic) {
			part.Reads = append(part.Reads, position.Topic)
		}
	}
	return part, err
}
