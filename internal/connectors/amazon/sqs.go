package amazon

import (
	"cmp"
	"context"
	"regexp"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/weir/weir/engine/flow"
)

const regionName = `([a-z]+(?:-[a-z]+)+-\d+)`

var (
	queuePath  = regexp.MustCompile(`^(/[^/]+)+/[\w-]{1,80}(\.fifo)?$`)
	amazonHost = regexp.MustCompile(`\.(amazonaws\.com(\.cn)?|api\.aws)\.?$`)
	// queueRegion finds a region in the forms sqs.REGION.HOST, REGION.queue.HOST and HOST/queue/REGION/.
	queueRegion = regexp.MustCompile(`\bsqs(?:-fips)?\.` + regionName + `\.|^` + regionName + `\.queue\.|/queue/` + regionName + `/`)
)

// Queue is the settings that the sqs source and sink share.
type Queue struct {
	URL string `key:"url" required:"true" doc:"The queue's URL. One that ends in .fifo is a FIFO queue's."`
	Account
}

func (q Queue) check(c flow.Checker) {
	q.Account.check(c)
	if address := webAddress(q.URL); address == nil || !queuePath.MatchString(address.Path) {
		c.Errorf("url", `"url" is not a queue's URL, like https://sqs.eu-west-1.amazonaws.com/123456789012/orders`)
	}
}

func (q Queue) fifo() bool { return strings.HasSuffix(q.URL, ".fifo") }

func (q Queue) connect(ctx context.Context) (*sqs.Client, error) {
	address := webAddress(q.URL)
	host := strings.ToLower(address.Hostname())
	if q.Endpoint == "" && !amazonHost.MatchString(host) {
		// The SDK takes no host from a queue's URL, and would send an emulator's requests to AWS.
		q.Endpoint = address.Scheme + "://" + address.Host
	}
	region := ""
	if match := queueRegion.FindStringSubmatch(host + address.Path); match != nil {
		region = cmp.Or(match[1:]...)
	}
	config, err := q.load(ctx, region)
	if err != nil {
		return nil, err
	}
	return sqs.NewFromConfig(config), nil
}

type sqsSink struct {
	Queue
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
		s.check(c)
		return s
	})
}

func (s sqsSink) Open(ctx context.Context, outlet flow.Outlet) (flow.Writer, error) {
	client, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	form := letterForm{fifo: s.fifo(), headers: s.Headers, maxSize: int(s.MaxSize)}
	return form.writer(outlet, func(ctx context.Context, letters []letter) ([]error, error) {
		request := &sqs.SendMessageBatchInput{QueueUrl: &s.URL}
		for i, l := range letters {
			attributes := make(map[string]types.MessageAttributeValue, len(l.attributes))
			for name, a := range l.attributes {
				attributes[name] = types.MessageAttributeValue{DataType: &a.kind, StringValue: a.text, BinaryValue: a.bytes}
			}
			request.Entries = append(request.Entries, types.SendMessageBatchRequestEntry{
				Id: new(strconv.Itoa(i)), MessageBody: &l.body, MessageAttributes: attributes,
				MessageGroupId: l.group, MessageDeduplicationId: l.deduplicationID,
			})
		}
		response, err := client.SendMessageBatch(ctx, request)
		if err != nil {
			return nil, err
		}
		outcomes := newAnswer(len(letters))
		for _, taken := range response.Successful {
			outcomes.set(taken.Id, nil)
		}
		for _, failed := range response.Failed {
			outcomes.fail(failed.Id, failed.Code, failed.Message, failed.SenderFault)
		}
		return outcomes, nil
	}), nil
}
