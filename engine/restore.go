package engine

import (
	"github.com/weir/weir/engine/internal/connect"
	"github.com/weir/weir/internal/log"
)

// RenewSinks is for a log that has gone back to an earlier moment, and whose
// offsets will be given again to other events. A destination that knows a
// sink's offsets would pass over those events, so each sink gets a new ID.
func RenewSinks(l log.Log) error { return connect.RenewSinks(l) }
