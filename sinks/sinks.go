// Package sinks holds Weir's built-in sinks.
package sinks

import (
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/connectors/amazon"
	"github.com/weir/weir/internal/connectors/kafka"
	"github.com/weir/weir/internal/connectors/mqtt"
	"github.com/weir/weir/internal/connectors/postgres"
	"github.com/weir/weir/internal/connectors/rabbitmq"
	"github.com/weir/weir/sources/capture"
)

// All lists the built-in sinks.
func All() []flow.Part {
	return []flow.Part{
		stdout(), file(), webhook(), capture.Sink(), postgres.Sink(), mqtt.Sink(),
		kafka.Sink(), rabbitmq.Sink(), amazon.SQSSink(), amazon.SNSSink(), amazon.KinesisSink(),
	}
}
