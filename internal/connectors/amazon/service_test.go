package amazon

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/clients/message/messagetest"
)

var parts = []flow.Part{SQSSource(), SQSSink(), SNSSink(), KinesisSource(), KinesisSink()}

type object = map[string]any

// fault is an answer that is an error, by its code.
type fault string

// request has the fields of all the requests that the tests look into.
type request struct {
	Entries []struct {
		ID, MessageBody, MessageGroupID, MessageDeduplicationID, ReceiptHandle string
	}
	Records []struct {
		PartitionKey string
		Data         []byte
	}
	StreamName, StreamARN, NextToken, ShardID, ShardIterator, ShardIteratorType, StartingSequenceNumber string
}

// service plays SQS or Kinesis on loopback, for the failures that emulators never give.
type service struct {
	sync.Mutex // held while it answers
	url        string
}

func serve(t *testing.T, answer func(action string, r request) any) *service {
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_CONFIG_FILE", os.DevNull)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	t.Setenv("AWS_PROFILE", "")
	s := &service{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, call *http.Request) {
		var r request
		if json.NewDecoder(call.Body).Decode(&r) != nil {
			return // the caller has stopped
		}
		s.Lock()
		defer s.Unlock()
		_, action, _ := strings.Cut(call.Header.Get("X-Amz-Target"), ".")
		body := answer(action, r)
		if code, failed := body.(fault); failed {
			w.WriteHeader(http.StatusBadRequest)
			body = object{"__type": code, "message": "as the test says"}
		}
		_ = json.NewEncoder(w).Encode(body) // the caller may have stopped
	}))
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

func (s *service) account() string {
	return fmt.Sprintf("endpoint: '%s', region: eu-west-1, access_key_id: id, secret_access_key: hush-hush", s.url)
}

func (s *service) sqs(queue string) string {
	return fmt.Sprintf("sqs: {url: '%s/1/%s', %s}", s.url, queue, s.account())
}

func (s *service) kinesis(more string) string {
	return fmt.Sprintf("kinesis: {stream: clicks, %s, %s}", s.account(), more)
}

// do runs f between two requests.
func (s *service) do(f func()) {
	s.Lock()
	defer s.Unlock()
	f()
}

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

func TestAQueueURLGivesTheRegionOrTheEndpoint(t *testing.T) {
	s := serve(t, nil)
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
		s.url + "/1/q":                                               "us-east-1 " + s.url,
	} {
		client, err := Queue{url, Account{AccessKeyID: "id", SecretAccessKey: "key"}}.connect(t.Context()) // makes no request
		messagetest.Must(t, err)
		got := client.Options().Region + " "
		if endpoint := client.Options().BaseEndpoint; endpoint != nil {
			got += *endpoint
		}
		messagetest.Same(t, url, got, want)
	}
}

// Neither connecting nor opening makes a request.
func TestAnEmulatorsARNNeedsAnEndpoint(t *testing.T) {
	s := serve(t, nil)
	for endpoint, wantRefused := range map[string]bool{"": true, s.url: false} {
		account := Account{Endpoint: endpoint, AccessKeyID: "id", SecretAccessKey: "key"}
		_, streamErr := Stream{"arn:aws:kinesis:eu-west-1:000000000000:stream/clicks", account}.connect(t.Context())
		topic := snsSink{Account: account, parsed: arn.ARN{Region: "eu-west-1", AccountID: "000000000000"}}
		_, topicErr := topic.Open(t.Context(), nil)
		for _, err := range []error{streamErr, topicErr} {
			messagetest.Same(t, "refused", strings.Contains(fmt.Sprint(err), "an emulator's"), wantRefused)
		}
	}
}
