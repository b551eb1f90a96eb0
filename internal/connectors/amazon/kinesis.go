package amazon

import (
	"context"
	"fmt"
	"regexp"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/clients/message"
)

// The limits of PutRecords, and how many events are sent before a position may be stored.
const (
	maxRecords, maxRecordBytes, maxPartitionKey = 500, 5 << 20, 256
	maxRecordsWritten                           = 1000
)

var streamName = regexp.MustCompile(`^(arn:[\w-]+:kinesis:[\w-]+:\d+:stream/)?[\w.-]{1,128}$`)

// Stream is the settings that the kinesis source and sink share.
type Stream struct {
	Name string `key:"stream" required:"true" doc:"The stream's name, or its ARN, which also reaches another account's."`
	Account
}

func (s Stream) check(c flow.Checker) {
	s.Account.check(c)
	if !streamName.MatchString(s.Name) {
		c.Errorf("stream", "%q is neither a stream's name nor an ARN like arn:aws:kinesis:eu-west-1:123456789012:stream/clicks", s.Name)
	}
}

// streamClient has either the name or the ARN, as requests take them.
type streamClient struct {
	*kinesis.Client
	name, arn *string
}

func (s Stream) connect(ctx context.Context) (streamClient, error) {
	client := streamClient{name: &s.Name}
	parsed, err := arn.Parse(s.Name)
	if err == nil {
		client = streamClient{arn: &s.Name}
	}
	config, err := s.load(ctx, parsed.Region)
	if err != nil {
		return client, err
	}
	client.Client = kinesis.NewFromConfig(config)
	return client, checkAccount(parsed.AccountID, client.Options().BaseEndpoint)
}

type kinesisSink struct {
	Stream
	KeepOrder bool      `key:"keep_order" default:"true" doc:"Keeps each key's events in order, by sending one of them to a request. Turn it off for speed when there are few keys."`
	MaxSize   flow.Size `key:"max_size" default:"1MB" min:"1KB" max:"10MB" doc:"The largest record to send. Keep it within the stream's maximum record size."`
}

// KinesisSink declares the kinesis sink.
func KinesisSink() flow.Part {
	return flow.NewSink(flow.Spec{
		Name: "kinesis",
		Doc: "Puts events into an Amazon Kinesis data stream, with their keys as partition keys.\n\n" +
			"Each event is delivered **at least once**, and each key's in order. See [Kinesis](connectors/kinesis.md).",
		Example: "kinesis:\n  stream: clicks\n  region: eu-west-1",
	}, func(s kinesisSink, c flow.Checker) flow.Sink {
		s.check(c)
		return s
	})
}

func (s kinesisSink) Open(ctx context.Context, outlet flow.Outlet) (flow.Writer, error) {
	client, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	return &batchWriter[types.PutRecordsRequestEntry]{outlet, maxRecordsWritten, maxRecords, maxRecordBytes, s.encode, client.put}, nil
}

func (s kinesisSink) encode(e *event.Event, id string) (encoded entry[types.PutRecordsRequestEntry], err error) {
	key := string(e.Key)
	if s.KeepOrder {
		encoded.group = key
	}
	if key == "" {
		key = id // spreads such events over the shards
	} else if !utf8.ValidString(key) || len(key) > maxPartitionKey {
		key = digest(e.Key)
	}
	encoded.value, encoded.size = types.PutRecordsRequestEntry{PartitionKey: &key, Data: e.Body}, len(key)+len(e.Body)
	if e.Body == nil {
		encoded.value.Data = []byte{} // the SDK takes nil for a missing field
	}
	return encoded, message.CheckSize(encoded.size, int(s.MaxSize), "sink")
}

func (c streamClient) put(ctx context.Context, records []types.PutRecordsRequestEntry) ([]error, error) {
	response, err := c.PutRecords(ctx, &kinesis.PutRecordsInput{StreamName: c.name, StreamARN: c.arn, Records: records})
	if err != nil {
		return nil, err
	}
	if len(response.Records) != len(records) {
		return nil, fmt.Errorf("the service answered for %d of %d records", len(response.Records), len(records))
	}
	outcomes := make([]error, len(records))
	for i, result := range response.Records {
		if code := aws.ToString(result.ErrorCode); code != "" { // a shard's rate or an internal failure: both pass
			outcomes[i] = fmt.Errorf("%s: %s", code, aws.ToString(result.ErrorMessage))
		}
	}
	return outcomes, nil
}
