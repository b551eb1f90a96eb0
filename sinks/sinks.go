// Package sinks holds Weir's built-in sinks.
package sinks

import (
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/sinks/amazon"
	"github.com/weir/weir/sinks/capture"
	"github.com/weir/weir/sinks/kafka"
	"github.com/weir/weir/sinks/mqtt"
	"github.com/weir/weir/sinks/postgres"
	"github.com/weir/weir/sinks/rabbitmq"
	"github.com/weir/weir/sinks/webhook"
)

// All lists the built-in sinks.
func All() []flow.Part {
	return []flow.Part{
		stdout(), file(), webhook.Sink(), capture.Sink(), postgres.Sink(), mqtt.Sink(),
		kafka.Sink(), rabbitmq.Sink(), amazon.SQSSink(), amazon.SNSSink(), amazon.KinesisSink(),
	}
}
