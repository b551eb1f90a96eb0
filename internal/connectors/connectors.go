// Package connectors lists the built-in sources and sinks that need a client
// library. Each has a package of its own below this one.
package connectors

import (
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/connectors/amazon"
	"github.com/weir/weir/internal/connectors/capture"
	"github.com/weir/weir/internal/connectors/kafka"
	"github.com/weir/weir/internal/connectors/mqtt"
	"github.com/weir/weir/internal/connectors/postgres"
	"github.com/weir/weir/internal/connectors/rabbitmq"
)

// All lists them.
func All() []flow.Part {
	return []flow.Part{
		capture.Source(), capture.Sink(),
		postgres.Source(), postgres.Sink(),
		mqtt.Source(), mqtt.Sink(),
		kafka.Source(), kafka.Sink(),
		rabbitmq.Source(), rabbitmq.Sink(),
		amazon.SQSSource(), amazon.SQSSink(), amazon.SNSSink(), amazon.KinesisSource(), amazon.KinesisSink(),
	}
}
