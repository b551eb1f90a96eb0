package amazon

import (
	"context"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/clients/awsclient"
)

type sqsSink struct {
	awsclient.Queue
	Headers bool      `key:"headers" default:"true" doc:"Sends the key and the headers as message attributes."`
	MaxSize flow.Size `key:"max_size" default:"1MB" min:"1KB" max:"1MB" doc:"The largest message to send. Keep it within the queue's MaximumMessageSize."`
}

// SQSSink declares the sqs sink.
func SQSSink() flow.Part {
	return flow.NewSink(flow.Spec{
		Name: "sqs",
		Doc: "Sends events to an Amazon SQS queue, standard or FIFO.\n\n" +
			"Each event is delivered **at least once**. A FIFO queue gets each key's events in order, and " +
			"**exactly once** unless an outage lasts over five minutes. See [SQS](connectors/sqs.md).",
		Example: "sqs:\n  url: https://sqs.eu-west-1.amazonaws.com/123456789012/alerts.fifo",
	}, func(s sqsSink, c flow.Checker) flow.Sink {
		s.Check(c)
		return s
	})
}

func (s sqsSink) Open(ctx context.Context, outlet flow.Outlet) (flow.Writer, error) {
	client, err := s.Connect(ctx)
	if err != nil {
		return nil, err
	}
	format := messageFormat{fifo: s.IsFIFO(), headers: s.Headers, maxSize: int(s.MaxSize)}
	return format.writer(outlet, func(ctx context.Context, messages []queueMessage) ([]error, error) {
		request := &sqs.SendMessageBatchInput{QueueUrl: &s.URL}
		for i, m := range messages {
			attributes := make(map[string]types.MessageAttributeValue, len(m.attributes))
			for name, a := range m.attributes {
				attributes[name] = types.MessageAttributeValue{DataType: &a.kind, StringValue: a.text, BinaryValue: a.bytes}
			}
			request.Entries = append(request.Entries, types.SendMessageBatchRequestEntry{
				Id: new(strconv.Itoa(i)), MessageBody: &m.body, MessageAttributes: attributes,
				MessageGroupId: m.group, MessageDeduplicationId: m.deduplicationID,
			})
		}
		response, err := client.SendMessageBatch(ctx, request)
		if err != nil {
			return nil, err
		}
		outcomes := newBatchResults(len(messages))
		for _, taken := range response.Successful {
			outcomes.set(taken.Id, nil)
		}
		for _, failed := range response.Failed {
			outcomes.fail(failed.Id, failed.Code, failed.Message, failed.SenderFault)
		}
		return outcomes, nil
	}), nil
}
