package amazon

import (
	"context"
	"fmt"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/clients/awsclient"
	"github.com/weir/weir/internal/clients/message"
)

// The limits of PutRecords, and how many events are sent before a position may be stored.
const (
	maxRecords        = 500
	maxRecordBytes    = 5 << 20
	maxPartitionKey   = 256
	maxRecordsWritten = 1000
)

type kinesisSink struct {
	awsclient.Stream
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
		s.Check(c)
		return s
	})
}

func (s kinesisSink) Open(ctx context.Context, outlet flow.Outlet) (flow.Writer, error) {
	client, err := s.Connect(ctx)
	if err != nil {
		return nil, err
	}
	send := func(ctx context.Context, records []types.PutRecordsRequestEntry) ([]error, error) {
		return putRecords(ctx, client, records)
	}
	return &batchWriter[types.PutRecordsRequestEntry]{
		outlet: outlet, encode: s.encode, send: send,
		maxWrite: maxRecordsWritten, maxEntries: maxRecords, maxBytes: maxRecordBytes,
	}, nil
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

func putRecords(ctx context.Context, c awsclient.StreamClient, records []types.PutRecordsRequestEntry) ([]error, error) {
	response, err := c.PutRecords(ctx, &kinesis.PutRecordsInput{StreamName: c.Name, StreamARN: c.ARN, Records: records})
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
