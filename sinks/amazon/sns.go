package amazon

import (
	"context"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sns/types"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/clients/awsclient"
)

type snsSink struct {
	Topic string `key:"topic" required:"true" doc:"The topic's ARN. One that ends in .fifo is a FIFO topic's."`
	awsclient.Account
	Headers bool      `key:"headers" default:"true" doc:"Sends the key and the headers as message attributes."`
	MaxSize flow.Size `key:"max_size" default:"256KB" min:"1KB" max:"1MB" doc:"The largest message, and batch, to send. Keep it within the topic's MaximumMessageSize."`
	parsed  arn.ARN
}

// SNSSink declares the sns sink.
func SNSSink() flow.Part {
	return flow.NewSink(flow.Spec{
		Name: "sns",
		Doc: "Publishes events to an Amazon SNS topic, standard or FIFO.\n\n" +
			"Each event is delivered **at least once**. A FIFO topic gets each key's events in order, and " +
			"**exactly once** unless an outage lasts over five minutes. See [SNS](connectors/sns.md).",
		Example: "sns:\n  topic: arn:aws:sns:eu-west-1:123456789012:alerts",
	}, func(s snsSink, c flow.Checker) flow.Sink {
		s.Check(c)
		topic, err := arn.Parse(s.Topic)
		if err != nil || topic.Service != "sns" || topic.Resource == "" || strings.Contains(topic.Resource, ":") {
			c.Errorf("topic", "%q is not a topic's ARN, like arn:aws:sns:eu-west-1:123456789012:alerts", s.Topic)
		}
		s.parsed = topic
		return s
	})
}

func (s snsSink) Open(ctx context.Context, outlet flow.Outlet) (flow.Writer, error) {
	config, err := s.Load(ctx, s.parsed.Region)
	if err != nil {
		return nil, err
	}
	client := sns.NewFromConfig(config)
	if err := awsclient.CheckAccount(s.parsed.AccountID, client.Options().BaseEndpoint); err != nil {
		return nil, err
	}
	format := messageFormat{fifo: strings.HasSuffix(s.Topic, ".fifo"), headers: s.Headers, maxSize: int(s.MaxSize)}
	return format.writer(outlet, func(ctx context.Context, messages []queueMessage) ([]error, error) {
		request := &sns.PublishBatchInput{TopicArn: &s.Topic}
		for i, m := range messages {
			e := types.PublishBatchRequestEntry{
				Id: new(strconv.Itoa(i)), Message: &m.body, MessageGroupId: m.group, MessageDeduplicationId: m.deduplicationID,
			}
			if len(m.attributes) > 0 {
				e.MessageAttributes = map[string]types.MessageAttributeValue{}
			}
			for name, a := range m.attributes {
				e.MessageAttributes[name] = types.MessageAttributeValue{DataType: &a.kind, StringValue: a.text, BinaryValue: a.bytes}
			}
			request.PublishBatchRequestEntries = append(request.PublishBatchRequestEntries, e)
		}
		response, err := client.PublishBatch(ctx, request)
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
