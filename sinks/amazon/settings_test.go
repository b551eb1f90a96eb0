package amazon

import (
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/clients/awsclient"
	"github.com/weir/weir/internal/clients/awsclient/awstest"
	"github.com/weir/weir/internal/clients/message/messagetest"
)

var parts = []flow.Part{SQSSink(), SNSSink(), KinesisSink()}

func TestMistakesInTheSettingsAreNamed(t *testing.T) {
	messagetest.Mistakes(t, parts, map[string]string{
		"sqs: {url: orders}":                              "not a queue's URL",
		"sqs: {url: 'arn:aws:sqs:eu-west-1:1:orders'}":    "not a queue's URL",
		"sqs: {url: 'https://u:hush@host/1/orders'}":      "not a queue's URL",
		"sns: {topic: alerts}":                            "not a topic's ARN",
		"sns: {topic: 'arn:aws:sns:eu-west-1:1:a:sub'}":   "not a topic's ARN",
		"kinesis: {stream: 'a b'}":                        "neither a stream's name",
		"kinesis: {stream: a, secret_access_key: hush}":   "go together",
		"kinesis: {stream: a, endpoint: 'localhost:456'}": "not a URL like",
	})
}

// Neither connecting nor opening makes a request.
func TestAnEmulatorsARNNeedsAnEndpoint(t *testing.T) {
	s := awstest.Serve(t, nil)
	for endpoint, wantRefused := range map[string]bool{"": true, s.URL: false} {
		account := awsclient.Account{Endpoint: endpoint, AccessKeyID: "id", SecretAccessKey: "key"}
		_, streamErr := awsclient.Stream{Name: "arn:aws:kinesis:eu-west-1:000000000000:stream/clicks", Account: account}.Connect(t.Context())
		topic := snsSink{Account: account, parsed: arn.ARN{Region: "eu-west-1", AccountID: "000000000000"}}
		_, topicErr := topic.Open(t.Context(), nil)
		for _, err := range []error{streamErr, topicErr} {
			messagetest.Same(t, "refused", strings.Contains(fmt.Sprint(err), "an emulator's"), wantRefused)
		}
	}
}
