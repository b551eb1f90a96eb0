// Package sources holds Weir's built-in sources.
package sources

import (
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/sources/amazon"
	"github.com/weir/weir/sources/capture"
	"github.com/weir/weir/sources/kafka"
	"github.com/weir/weir/sources/mqtt"
	"github.com/weir/weir/sources/postgres"
	"github.com/weir/weir/sources/rabbitmq"
)

// All lists the built-in sources.
func All() []flow.Part {
	return []flow.Part{
		file(), stdin(), generate(), capture.Source(), postgres.Source(), mqtt.Source(),
		kafka.Source(), rabbitmq.Source(), amazon.SQSSource(), amazon.KinesisSource(),
	}
}
