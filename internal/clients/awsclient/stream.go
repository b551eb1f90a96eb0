package awsclient

import (
	"context"
	"regexp"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"

	"github.com/weir/weir/engine/flow"
)

var streamName = regexp.MustCompile(`^(arn:[\w-]+:kinesis:[\w-]+:\d+:stream/)?[\w.-]{1,128}$`)

// Stream is the settings that the kinesis source and sink share.
type Stream struct {
	Name string `key:"stream" required:"true" doc:"The stream's name, or its ARN, which also reaches another account's."`
	Account
}

// Check reports the mistakes in the settings.
func (s Stream) Check(c flow.Checker) {
	s.Account.Check(c)
	if !streamName.MatchString(s.Name) {
		c.Errorf("stream", "%q is neither a stream's name nor an ARN like "+
			"arn:aws:kinesis:eu-west-1:123456789012:stream/clicks", s.Name)
	}
}

// StreamClient has either the name or the ARN, as requests take them.
type StreamClient struct {
	*kinesis.Client
	Name, ARN *string
}

// Connect makes a client for the stream. It makes no request.
func (s Stream) Connect(ctx context.Context) (StreamClient, error) {
	client := StreamClient{Name: &s.Name}
	parsed, err := arn.Parse(s.Name)
	if err == nil {
		client = StreamClient{ARN: &s.Name}
	}
	config, err := s.Load(ctx, parsed.Region)
	if err != nil {
		return client, err
	}
	client.Client = kinesis.NewFromConfig(config)
	return client, CheckAccount(parsed.AccountID, client.Options().BaseEndpoint)
}
