// Package sources holds Weir's built-in sources.
package sources

import (
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/connectors/amazon"
	"github.com/weir/weir/internal/connectors/kafka"
	"github.com/weir/weir/internal/connectors/mqtt"
	"github.com/weir/weir/internal/connectors/postgres"
	"github.com/weir/weir/internal/connectors/rabbitmq"
	"github.com/weir/weir/sources/capture"
)

// All lists the built-in sources.
func All() []flow.Part {
	return []flow.Part{
		file(), stdin(), generate(), capture.Source(), postgres.Source(), mqtt.Source(),
		kafka.Source(), rabbitmq.Source(), amazon.SQSSource(), amazon.KinesisSource(),
	}
}
