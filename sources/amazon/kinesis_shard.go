package amazon

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"
	"github.com/aws/smithy-go"

	"github.com/weir/weir/internal/clients/awsclient"
	"github.com/weir/weir/internal/clients/message"
	"github.com/weir/weir/internal/wake"
)

const (
	// readEvery keeps to the five reads a second that a shard allows.
	readEvery = 200 * time.Millisecond
	// maxRetries outlasts the five seconds for which a full page closes a shard to reads.
	maxRetries = 8

	expiredIterator = "ExpiredIteratorException"
)

// page is what one read of a shard gave.
type page struct {
	shard    string
	keys     hashRange
	records  []types.Record
	last     bool // the shard was split or merged, and has no more
	caughtUp bool // the shard has no later record for now
	err      error
}

// shardReader reads one shard, a page at a time.
type shardReader struct {
	client   awsclient.StreamClient
	id       string
	keys     hashRange
	after    string
	since    *time.Time
	poll     time.Duration
	slots    chan<- struct{}
	iterator *string
}

// run takes a slot for each page, which whoever receives it gives back.
func (s *shardReader) run(ctx context.Context, pages chan<- page) {
	for retries := 0; ; {
		select {
		case s.slots <- struct{}{}:
		case <-ctx.Done():
			return
		}
		p, pause := s.read(ctx)
		transient := hasCode(p.err, expiredIterator, "ProvisionedThroughputExceededException", "KMSThrottlingException")
		if transient && retries < maxRetries {
			p.err, pause = nil, max(readEvery, message.Backoff(retries))
			retries++
		} else {
			retries = 0
		}
		select {
		case pages <- p:
		case <-ctx.Done():
			return
		}
		if p.last || p.err != nil || wake.After(ctx, pause) != nil {
			return
		}
	}
}

// read gives the next page, and how long to wait before the one after it.
func (s *shardReader) read(ctx context.Context) (p page, pause time.Duration) {
	p.shard, p.keys = s.id, s.keys
	if s.iterator == nil {
		p.err = s.seek(ctx)
		if s.iterator == nil {
			p.last = p.err == nil // there is nothing after the position in a closed shard
			return p, 0
		}
	}
	response, err := s.client.GetRecords(ctx, &kinesis.GetRecordsInput{ShardIterator: s.iterator, StreamARN: s.client.ARN})
	p.err = err
	if err != nil {
		if hasCode(err, expiredIterator) {
			s.iterator = nil
		}
		return p, 0
	}
	s.iterator = response.NextShardIterator
	p.records = response.Records
	p.last = response.NextShardIterator == nil
	if len(p.records) > 0 {
		s.after = aws.ToString(p.records[len(p.records)-1].SequenceNumber)
	}
	if aws.ToInt64(response.MillisBehindLatest) > 0 { // even after an empty page
		return p, readEvery
	}
	p.caughtUp = true
	return p, s.poll
}

func (s *shardReader) seek(ctx context.Context) error {
	request := &kinesis.GetShardIteratorInput{
		StreamName: s.client.Name, StreamARN: s.client.ARN, ShardId: &s.id,
		ShardIteratorType: types.ShardIteratorTypeTrimHorizon,
	}
	switch {
	case s.after != "":
		request.ShardIteratorType, request.StartingSequenceNumber = types.ShardIteratorTypeAfterSequenceNumber, &s.after
	case s.since != nil:
		request.ShardIteratorType, request.Timestamp = types.ShardIteratorTypeAtTimestamp, s.since
	}
	response, err := s.client.GetShardIterator(ctx, request)
	if err == nil {
		s.iterator = response.ShardIterator
	}
	return err
}

// hasCode reports whether the service answered with one of these errors.
func hasCode(err error, codes ...string) bool {
	answer, ok := errors.AsType[smithy.APIError](err)
	return ok && slices.Contains(codes, answer.ErrorCode())
}
