package connectors

import "github.com/weir/weir/engine/flow"

func archives() []flow.Part { return nil }
