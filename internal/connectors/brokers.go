package connectors

import "github.com/weir/weir/engine/flow"

func brokers() []flow.Part { return nil }
