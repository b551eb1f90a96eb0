package connectors

import (
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/connectors/mqtt"
	"github.com/weir/weir/internal/connectors/postgres"
)

func databases() []flow.Part {
	return []flow.Part{postgres.Source(), postgres.Sink(), mqtt.Source(), mqtt.Sink()}
}
