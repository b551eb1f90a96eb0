package brokers

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/interop/internal/harness"
)

// amazon is the host and port of a stand-in, which checks no signature. The
// tests call it without the SDK that Weir uses.
type amazon string

type object = map[string]any

func (a amazon) post(t *testing.T, service, target, contentType string, body []byte) []byte {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+string(a), bytes.NewReader(body))
	harness.Must(t, err)
	scope := fmt.Sprintf("%s/20260101/%s/%s/aws4_request", harness.AWSKey, harness.AWSRegion, service)
	request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential="+scope+", SignedHeaders=host, Signature=0")
	request.Header.Set("X-Amz-Date", time.Now().UTC().Format("20060102T150405Z"))
	request.Header.Set("Content-Type", contentType)
	if target != "" {
		request.Header.Set("X-Amz-Target", target)
	}
	response, err := http.DefaultClient.Do(request)
	harness.Must(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("%s %s: %s %v", service, target, answer, err)
	}
	return answer
}

// call takes an action of SQS or Kinesis, as in "sqs.CreateQueue", and fills answer unless it is nil.
func (a amazon) call(t *testing.T, action string, arguments object, answer any) {
	t.Helper()
	service, action, _ := strings.Cut(action, ".")
	target, version := "AmazonSQS.", "1.0"
	if service == "kinesis" {
		target, version = "Kinesis_20131202.", "1.1"
	}
	body, err := json.Marshal(arguments)
	harness.Must(t, err)
	if body = a.post(t, service, target+action, "application/x-amz-json-"+version, body); answer != nil {
		harness.Must(t, json.Unmarshal(body, answer))
	}
}

const account = "123456789012"

func queueURL(address, name string) string { return "http://" + address + "/" + account + "/" + name }

func (a amazon) createQueue(t *testing.T, name string) {
	attributes := object{"VisibilityTimeout": "3"}
	if strings.HasSuffix(name, ".fifo") {
		attributes["FifoQueue"] = "true"
	}
	a.call(t, "sqs.CreateQueue", object{"QueueName": name, "Attributes": attributes}, nil)
}

// createTopic makes an SNS topic, and a queue of the same name that gets its messages. It gives the ARN.
func (a amazon) createTopic(t *testing.T, name string) string {
	a.createQueue(t, name)
	arn := "arn:aws:%s:" + harness.AWSRegion + ":" + account + ":" + name
	create := url.Values{"Action": {"CreateTopic"}, "Name": {name}}
	if strings.HasSuffix(name, ".fifo") {
		create["Attributes.entry.1.key"], create["Attributes.entry.1.value"] = []string{"FifoTopic"}, []string{"true"}
	}
	for _, form := range []url.Values{create, {
		"Action": {"Subscribe"}, "TopicArn": {fmt.Sprintf(arn, "sns")}, "Protocol": {"sqs"}, "Endpoint": {fmt.Sprintf(arn, "sqs")},
		"Attributes.entry.1.key": {"RawMessageDelivery"}, "Attributes.entry.1.value": {"true"},
	}} {
		a.post(t, "sns", "", "application/x-www-form-urlencoded", []byte(form.Encode()))
	}
	return fmt.Sprintf(arn, "sns")
}

// reach gives the settings for a stand-in at this address.
func reach(address string) string {
	return fmt.Sprintf("endpoint: 'http://%s', region: %s, access_key_id: %s, secret_access_key: %s", address, harness.AWSRegion, harness.AWSKey, harness.AWSSecret)
}

func sqsAt(address, queue string) string {
	return fmt.Sprintf("sqs: {url: '%s', %s}", queueURL(address, queue), reach(address))
}

func kinesisAt(address, stream string) string {
	return fmt.Sprintf("kinesis: {stream: %s, %s}", stream, reach(address))
}

// moto forgets all when it stops, so here the outage is that of a proxy in front of it.
// Its long polls ignore that a FIFO group was locked after they began, so order is checked in queues that no source reads.
func TestAmazonGuaranteesHoldThroughKillsAndAnOutage(t *testing.T) {
	moto := amazon(harness.Moto(t))
	proxy := harness.StartProxy(t, string(moto))
	at := proxy.Address
	moto.createQueue(t, "standard")
	moto.createQueue(t, "strict.fifo")
	moto.call(t, "kinesis.CreateStream", object{"StreamName": "stream", "ShardCount": 2}, nil)
	sns := func(name string) string {
		return fmt.Sprintf("sns: {topic: '%s', %s}", moto.createTopic(t, name), reach(at))
	}
	moto.createQueue(t, "unread.fifo")
	h := trial(t, 14, func(hub) { proxy.Stop() }, func() { proxy.Start(t) },
		route{"standard", sqsAt(at, "standard"), sqsAt(at, "standard"), atLeastOnce},
		route{"fifo", sqsAt(at, "strict.fifo"), sqsAt(at, "strict.fifo"), onlyOnce},
		route{"sns", sns("news"), sqsAt(at, "news"), atLeastOnce},
		route{name: "unread", sink: sqsAt(at, "unread.fifo")},
		route{name: "sns-fifo", sink: sns("news.fifo")},
		route{"kinesis", kinesisAt(at, "stream"), kinesisAt(at, "stream"), inOrder},
	)
	for _, queue := range []string{"unread.fifo", "news.fifo"} {
		exactlyOnce.check(t, queue, moto.drain(t, queue), len(h.bodies("out")))
	}
}

func (a amazon) drain(t *testing.T, queue string) (bodies []string) {
	for url := queueURL(string(a), queue); ; {
		var got struct {
			Messages []struct{ Body, ReceiptHandle string }
		}
		if a.call(t, "sqs.ReceiveMessage", object{"QueueUrl": url, "MaxNumberOfMessages": 10, "VisibilityTimeout": 600}, &got); len(got.Messages) == 0 {
			return bodies
		}
		var entries []object
		for i, m := range got.Messages {
			bodies, entries = append(bodies, m.Body), append(entries, object{"Id": fmt.Sprint(i), "ReceiptHandle": m.ReceiptHandle})
		}
		a.call(t, "sqs.DeleteMessageBatch", object{"QueueUrl": url, "Entries": entries}, nil)
	}
}

func TestSQSAndSNSMessagesKeepTheirParts(t *testing.T) {
	moto := amazon(harness.Moto(t))
	at := string(moto)
	moto.createQueue(t, "inbox")
	moto.createQueue(t, "outbox.fifo")
	h := newHub(t).start(fmt.Sprintf(`
topics: {in: {key: id}}
sources:
  listen: {to: in, %s}
  news: {to: news, %s}
  absent: {to: news, %s}
sinks:
  tell: {from: in, %s}
  announce: {from: in, sns: {topic: '%s', %s}}`,
		sqsAt(at, "inbox"), sqsAt(at, "news"), sqsAt(at, "absent"), sqsAt(at, "outbox.fifo"), moto.createTopic(t, "news"), reach(at)))
	moto.call(t, "sqs.SendMessage", object{
		"QueueUrl": queueURL(at, "inbox"), "MessageBody": `{"id":"van 7"}`,
		"MessageAttributes": object{"by": object{"DataType": "String", "StringValue": "æ&<"}, "tries": object{"DataType": "Number", "StringValue": "2"}},
	}, nil)
	for _, topic := range []string{"in", "news"} {
		e := h.awaitEvents(topic, 1)[0]
		same(t, topic, []any{e.Key, e.Headers, string(e.Body)}, []any{"van 7", map[string]string{"by": "æ&<", "tries": "2"}, `{"id":"van 7"}`})
	}
	var got struct {
		Messages []struct {
			Body              string
			MessageAttributes map[string]struct{ StringValue string }
		}
	}
	h.await(caughtUp, "tell")
	moto.call(t, "sqs.ReceiveMessage", object{"QueueUrl": queueURL(at, "outbox.fifo"), "MessageAttributeNames": []string{"All"}}, &got)
	same(t, "the message", fmt.Sprint(got.Messages), `[{{"id":"van 7"} map[by:{æ&<} tries:{2} weir-key:{van 7}]}]`)

	h.Publish("in", "bell \a")
	h.awaitEvents("tell.failed", 1)
	h.awaitEvents("announce.failed", 1)
	h.await(troubled("does not exist"), "absent")
}
