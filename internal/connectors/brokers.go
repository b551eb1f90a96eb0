package connectors

import (
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/connectors/amazon"
	"github.com/weir/weir/internal/connectors/kafka"
	"github.com/weir/weir/internal/connectors/rabbitmq"
)

func brokers() []flow.Part {
	return []flow.Part{
		kafka.Source(), kafka.Sink(),
		rabbitmq.Source(), rabbitmq.Sink(),
		amazon.SQSSource(), amazon.SQSSink(), amazon.SNSSink(), amazon.KinesisSource(), amazon.KinesisSink(),
	}
}
