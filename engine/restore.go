package engine

import (
	"github.com/weir/weir/engine/internal/connect"
	"github.com/weir/weir/engine/internal/task"
	"github.com/weir/weir/internal/log"
)

// RenewSinks is for a log that has gone back to an earlier moment, and whose
// offsets will be given again to other events. A destination that knows a
// sink's offsets would pass over those events, so each sink gets a new ID.
func RenewSinks(l log.Log) error { return connect.RenewSinks(l) }

// NeededBlobs lists the state that a checkpoint names. Only a pipeline's names any.
func NeededBlobs(owner string, c log.Checkpoint) ([]log.BlobID, error) {
	return task.NeededBlobs(owner, c)
}
