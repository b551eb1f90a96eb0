package connectors

import "github.com/weir/weir/engine/flow"

func databases() []flow.Part { return nil }
