// Package awsclient connects the sources and sinks of Amazon's SQS, SNS and Kinesis Data Streams.
package awsclient

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/smithy-go/logging"

	"github.com/weir/weir/engine/flow"
)

const (
	// requestTimeout is above the longest that SQS holds a request.
	requestTimeout = time.Minute
	// maxSDKBackoff keeps the SDK's three silent attempts short. Weir's own retries follow, and show their cause.
	maxSDKBackoff = 500 * time.Millisecond
)

// Account is the settings that all the connectors share.
type Account struct {
	Region          string      `key:"region" doc:"When absent, the one in the URL or ARN, or else the environment's."`
	Endpoint        string      `key:"endpoint" doc:"A URL in place of the service's own, as of a VPC endpoint or an emulator."`
	AccessKeyID     string      `key:"access_key_id" doc:"When absent, credentials are found as AWS's own tools find them."`
	SecretAccessKey flow.Secret `key:"secret_access_key" doc:"Goes with access_key_id."`
	SessionToken    flow.Secret `key:"session_token" doc:"Goes with temporary keys."`
}

// Check reports the mistakes in the settings.
func (a Account) Check(c flow.Checker) {
	halfAKey := (a.AccessKeyID == "") != (a.SecretAccessKey == "")
	tokenAlone := a.AccessKeyID == "" && a.SessionToken != ""
	if halfAKey || tokenAlone {
		c.Errorf("", `"access_key_id" and "secret_access_key" go together, and "session_token" with them`)
	}
	if a.Endpoint != "" && webAddress(a.Endpoint) == nil {
		c.Errorf("endpoint", `"endpoint" is not a URL like https://host:port, with no user or password`)
	}
}

// webAddress gives nil unless text is an http or https URL.
func webAddress(text string) *url.URL {
	parsed, err := url.Parse(text)
	isHTTP := err == nil && (parsed.Scheme == "http" || parsed.Scheme == "https")
	if !isHTTP || parsed.Host == "" || parsed.User != nil {
		return nil
	}
	return parsed
}

// Load gives the SDK's configuration. region is the one that the name of the queue, topic or stream implies, if any.
func (a Account) Load(ctx context.Context, region string) (aws.Config, error) {
	options := []func(*config.LoadOptions) error{
		config.WithRegion(cmp.Or(a.Region, region)),
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(requestTimeout)),
		config.WithLogger(logging.Nop{}),
		config.WithRetryer(func() aws.Retryer { return retry.AddWithMaxBackoffDelay(retry.NewStandard(), maxSDKBackoff) }),
	}
	if a.Endpoint != "" {
		options = append(options, config.WithBaseEndpoint(a.Endpoint))
	}
	if a.AccessKeyID != "" {
		keys := credentials.NewStaticCredentialsProvider(a.AccessKeyID, string(a.SecretAccessKey), string(a.SessionToken))
		options = append(options, config.WithCredentialsProvider(keys))
	}
	loaded, err := config.LoadDefaultConfig(ctx, options...)
	if err == nil && loaded.Region == "" {
		err = errors.New(`no region is known: set "region", or AWS_REGION`)
	}
	return loaded, err
}

// CheckAccount keeps what is meant for LocalStack, whose ARNs name no host, from being sent to AWS.
func CheckAccount(id string, endpoint *string) error {
	if id == "000000000000" && endpoint == nil {
		return errors.New(`the account 000000000000 is an emulator's: give its URL in "endpoint"`)
	}
	return nil
}
