package connectors

import (
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/connectors/capture"
)

func archives() []flow.Part { return []flow.Part{capture.Source(), capture.Sink()} }
