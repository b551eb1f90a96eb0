// Package amazon holds the sources for Amazon's SQS and Kinesis Data Streams.
package amazon

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/clients/awsclient"
	"github.com/weir/weir/internal/clients/message"
)

const (
	longPollSeconds = 20
	// maxReceived is the most messages that SQS gives for one request.
	maxReceived = 10
	// maxRemembered is room for what 64 receivers leave behind at a crash, and what they hold afterwards.
	maxRemembered = 2000
)

type sqsSource struct {
	awsclient.Queue
	Receivers int `key:"receivers" default:"4" min:"1" max:"64" doc:"How many requests for ten messages are under way at once."`
}

// SQSSource declares the sqs source.
func SQSSource() flow.Part {
	return flow.NewSource(flow.Spec{
		Name: "sqs",
		Doc: "Reads an Amazon SQS queue, standard or FIFO.\n\n" +
			"A message is deleted once it is durable here, so each is delivered **at least once**. " +
			"From a FIFO queue each comes **exactly once**, and each group's in order. See [SQS](connectors/sqs.md).",
		Example: "sqs:\n  url: https://sqs.eu-west-1.amazonaws.com/123456789012/orders",
	}, func(s sqsSource, c flow.Checker) flow.Source {
		s.Check(c)
		return s
	})
}

func (sqsSource) Finite() bool { return false }

// queueReader is an sqs source during one Run.
//
// A crash between storing a message and deleting it has SQS deliver it again.
// So the cursor lists the ids of the messages that are stored but not known to
// be deleted, and one that is on the list is deleted without being stored. So
// is one that was just deleted, for a second receiver may have held it by then.
type queueReader struct {
	source sqsSource
	client *sqs.Client
	feed   flow.Feed

	mu                 sync.Mutex // of feed and the lists
	undeleted, deleted []string   // ids, oldest first
}

func (s sqsSource) Run(ctx context.Context, feed flow.Feed) error {
	client, err := s.Connect(ctx)
	if err != nil {
		return err
	}
	r := &queueReader{source: s, client: client, feed: feed, undeleted: strings.Fields(string(feed.Cursor()))}
	// The first request is short, so that the end of an outage shows at once.
	if err := r.receive(ctx, 1); err != nil {
		return err
	}
	receivers, ctx := errgroup.WithContext(ctx)
	for range s.Receivers {
		receivers.Go(func() (err error) {
			for err == nil {
				err = r.receive(ctx, longPollSeconds)
			}
			return err
		})
	}
	return receivers.Wait()
}

func (r *queueReader) receive(ctx context.Context, waitSeconds int32) error {
	response, err := r.client.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{
		QueueUrl: &r.source.URL, MaxNumberOfMessages: maxReceived, WaitTimeSeconds: waitSeconds,
		MessageAttributeNames: []string{"All"},
		MessageSystemAttributeNames: []types.MessageSystemAttributeName{
			types.MessageSystemAttributeNameSentTimestamp, types.MessageSystemAttributeNameMessageGroupId,
		},
	})
	if err != nil {
		return err
	}
	stored, err := r.store(response.Messages)
	if err != nil || len(stored) == 0 {
		return err
	}
	return r.delete(ctx, stored)
}

// store gives the messages that are now durable. Any other is left to the queue's redrive policy.
func (r *queueReader) store(messages []types.Message) (stored []types.Message, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, m := range messages {
		id := aws.ToString(m.MessageId)
		if !slices.Contains(r.undeleted, id) {
			place := func() string { return "the message " + id + ", which stays in the queue" }
			isStored := slices.Contains(r.deleted, id)
			if !isStored {
				isStored = message.Add(r.feed, eventOf(m), place)
			}
			if !isStored {
				continue
			}
			r.undeleted = remember(r.undeleted, id)
		}
		stored = append(stored, m)
	}
	if err := r.feed.Commit([]byte(strings.Join(r.undeleted, " "))); err != nil {
		return nil, err
	}
	return stored, r.feed.Sync()
}

func (r *queueReader) delete(ctx context.Context, messages []types.Message) error {
	request := &sqs.DeleteMessageBatchInput{QueueUrl: &r.source.URL}
	ids := map[string]string{} // by the entry's; a standard queue may give one message twice in an answer
	for i, m := range messages {
		ids[strconv.Itoa(i)] = aws.ToString(m.MessageId)
		request.Entries = append(request.Entries, types.DeleteMessageBatchRequestEntry{
			Id: new(strconv.Itoa(i)), ReceiptHandle: m.ReceiptHandle,
		})
	}
	response, err := r.client.DeleteMessageBatch(ctx, request)
	if err != nil {
		return err
	}
	if failed := response.Failed; len(failed) > 0 {
		r.feed.Logger().Warn("some stored messages will be deleted when they come again",
			"count", len(failed), "cause", aws.ToString(failed[0].Code))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, entry := range response.Successful {
		id := ids[aws.ToString(entry.Id)]
		r.undeleted = slices.DeleteFunc(r.undeleted, func(other string) bool { return other == id })
		r.deleted = remember(r.deleted, id)
	}
	return nil
}

func remember(ids []string, id string) []string {
	return append(ids[max(0, len(ids)+1-maxRemembered):], id)
}

func eventOf(m types.Message) event.Event {
	e := event.Event{Body: []byte(aws.ToString(m.Body))}
	if group := m.Attributes[string(types.MessageSystemAttributeNameMessageGroupId)]; group != "" {
		e.Key = []byte(group)
	}
	if sent, err := strconv.ParseInt(m.Attributes[string(types.MessageSystemAttributeNameSentTimestamp)], 10, 64); err == nil {
		message.SetTime(&e, time.UnixMilli(sent))
	}
	headers := make(map[string][]byte, len(m.MessageAttributes))
	for name, a := range m.MessageAttributes {
		headers[name] = a.BinaryValue
		if a.StringValue != nil {
			headers[name] = []byte(*a.StringValue)
		}
	}
	message.SetHeaders(&e, headers)
	return e
}
