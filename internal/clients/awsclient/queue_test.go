package awsclient

import (
	"testing"

	"github.com/weir/weir/internal/clients/awsclient/awstest"
	"github.com/weir/weir/internal/clients/message/messagetest"
)

func TestAQueueURLGivesTheRegionOrTheEndpoint(t *testing.T) {
	s := awstest.Serve(t, nil)
	t.Setenv("AWS_REGION", "us-east-1")
	for url, want := range map[string]string{
		"https://sqs.eu-west-1.amazonaws.com/1/q":              "eu-west-1 ",
		"https://vpce-1.sqs.eu-north-1.vpce.amazonaws.com/1/q": "eu-north-1 ",
		"https://sqs.cn-north-1.amazonaws.com.cn/1/q":          "cn-north-1 ",
		"https://eu-west-2.queue.amazonaws.com/1/q":            "eu-west-2 ",

		"http://sqs.eu-west-1.localhost.localstack.cloud:4566/0/q":   "eu-west-1 http://sqs.eu-west-1.localhost.localstack.cloud:4566",
		"http://eu-west-1.queue.localhost.localstack.cloud:4566/0/q": "eu-west-1 http://eu-west-1.queue.localhost.localstack.cloud:4566",
		"http://localhost:4566/queue/eu-west-1/0/q":                  "eu-west-1 http://localhost:4566",
		"http://sqs.testing.example/0/q":                             "us-east-1 http://sqs.testing.example",
		s.URL + "/1/q":                                               "us-east-1 " + s.URL,
	} {
		client, err := Queue{url, Account{AccessKeyID: "id", SecretAccessKey: "key"}}.Connect(t.Context()) // makes no request
		messagetest.Must(t, err)
		got := client.Options().Region + " "
		if endpoint := client.Options().BaseEndpoint; endpoint != nil {
			got += *endpoint
		}
		messagetest.Same(t, url, got, want)
	}
}
