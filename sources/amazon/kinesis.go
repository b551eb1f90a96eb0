package amazon

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"
	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/clients/awsclient"
	"github.com/weir/weir/internal/clients/message"
)

const (
	// listEvery is how often shards are listed when none has ended.
	listEvery = 10 * time.Second
	// maxPages bounds the answers, of up to 10MB each, that are awaited or held.
	maxPages = 16
)

type kinesisSource struct {
	awsclient.Stream
	Start string        `key:"start" default:"earliest" enum:"earliest,latest" doc:"Where to begin in a stream that this source has not read before."`
	Poll  time.Duration `key:"poll" default:"1s" min:"200ms" max:"1m" doc:"The pause between reads of a shard that is read to its end."`
}

// KinesisSource declares the kinesis source.
func KinesisSource() flow.Part {
	return flow.NewSource(flow.Spec{
		Name: "kinesis",
		Doc: "Reads every shard of an Amazon Kinesis data stream, through splits and merges.\n\n" +
			"Each record is delivered **exactly once**, and each partition key's in order: " +
			"the sequence numbers are stored in the same commit as the events. See [Kinesis](connectors/kinesis.md).",
		Example: "kinesis:\n  stream: clicks\n  region: eu-west-1",
	}, func(s kinesisSource, c flow.Checker) flow.Source {
		s.Check(c)
		return s
	})
}

func (kinesisSource) Finite() bool { return false }
func (kinesisSource) Merges() bool { return true }

// streamCursor is the cursor.
type streamCursor struct {
	ARN     string                 `json:"arn"`
	Created time.Time              `json:"created"`
	Since   *time.Time             `json:"since,omitempty"` // where shards begin, if not at their oldest record
	Shards  map[string]shardCursor `json:"shards"`
}

type shardCursor struct {
	After   string     `json:"after,omitempty"` // the last sequence number that was read
	Arrived *time.Time `json:"arrived,omitempty"`
	Ended   bool       `json:"ended,omitempty"`
}

// streamReader is a kinesis source during one Run.
//
// Each shard has a goroutine, and Run alone stores their pages. After a split
// or merge a key's older records lie in the parents, so a shard is only begun
// when those have been read to their ends, or have expired.
type streamReader struct {
	source   kinesisSource
	client   awsclient.StreamClient
	feed     flow.Feed
	position streamCursor
	cursor   []byte // position, as of the last commit
	begun    map[string]bool
	hashed   bool // the stream places records by their hash keys
	running  sync.WaitGroup
	slots    chan struct{} // holds a token for each page
	pages    chan page
}

func (s kinesisSource) Run(ctx context.Context, feed flow.Feed) (err error) {
	r := &streamReader{
		source: s, feed: feed, begun: map[string]bool{}, slots: make(chan struct{}, maxPages), pages: make(chan page),
	}
	if r.client, err = s.Connect(ctx); err != nil {
		return err
	}
	if err := r.restore(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer r.running.Wait()
	defer cancel()
	listing := time.NewTicker(listEvery)
	defer listing.Stop()
	for err = r.beginShards(ctx); err == nil; {
		select {
		case <-ctx.Done():
			err = ctx.Err()
		case <-listing.C:
			err = r.beginShards(ctx)
		case p := <-r.pages:
			if err = r.store(p); err == nil && p.last {
				err = r.beginShards(ctx)
			}
		}
	}
	return err
}

// restore reads the cursor, and finds out whether it is of this stream.
func (r *streamReader) restore(ctx context.Context) error {
	if cursor := r.feed.Cursor(); cursor != nil {
		if err := json.Unmarshal(cursor, &r.position); err != nil {
			return fmt.Errorf("the stored sequence numbers: %w", err)
		}
	}
	response, err := r.client.DescribeStreamSummary(ctx, &kinesis.DescribeStreamSummaryInput{
		StreamName: r.client.Name, StreamARN: r.client.ARN,
	})
	if err != nil {
		return err
	}
	stream := response.StreamDescriptionSummary
	if stream == nil {
		return errors.New("the service's answer does not describe the stream")
	}
	r.hashed = stream.RecordDistributionStrategy != types.RecordDistributionStrategyAuto
	fresh := streamCursor{
		ARN: aws.ToString(stream.StreamARN), Created: aws.ToTime(stream.StreamCreationTimestamp),
		Shards: map[string]shardCursor{},
	}
	switch {
	case r.position.ARN != fresh.ARN:
		r.position = fresh
		if r.source.Start == "latest" {
			r.position.Since = new(time.Now())
		}
		return r.commit()
	case !r.position.Created.Equal(fresh.Created):
		r.feed.Logger().Warn("the stream was made anew, and is read from its start")
		r.position = fresh
	}
	retention := time.Duration(aws.ToInt32(stream.RetentionPeriodHours)) * time.Hour
	for id, shard := range r.position.Shards {
		if !shard.Ended && shard.Arrived != nil && time.Since(*shard.Arrived) > retention {
			r.feed.Logger().Warn("the last record read is older than the stream's retention, so later ones "+
				"may have expired unread", "shard", id)
		}
	}
	return nil
}

func (r *streamReader) beginShards(ctx context.Context) error {
	shards, err := listShards(ctx, r.client)
	if err != nil {
		return err
	}
	inputs := flow.InputsOf(r.feed)
	for id, position := range r.position.Shards {
		if position.Ended { // only now, as its children take its place
			inputs.Behind(id, false)
		}
		if _, listed := shards[id]; listed || r.begun[id] && !position.Ended {
			continue
		}
		if !position.Ended {
			r.feed.Skip("the rest of "+id, errors.New("the shard expired before it was read to its end"))
		}
		delete(r.position.Shards, id)
		delete(r.begun, id)
	}
	unread := func(parent *string) bool {
		_, listed := shards[aws.ToString(parent)]
		return listed && !r.position.Shards[aws.ToString(parent)].Ended
	}
	for id, shard := range shards {
		position := r.position.Shards[id]
		awaitsParent := unread(shard.ParentShardId) || unread(shard.AdjacentParentShardId)
		if r.begun[id] || position.Ended || awaitsParent {
			continue
		}
		r.begun[id], r.position.Shards[id] = true, position
		inputs.Behind(id, true)
		reader := &shardReader{
			client: r.client, id: id, after: position.After, since: r.position.Since, poll: r.source.Poll, slots: r.slots,
		}
		if r.hashed {
			reader.keys = hashRangeOf(shard)
		}
		r.running.Go(func() { reader.run(ctx, r.pages) })
	}
	return nil
}

func listShards(ctx context.Context, c awsclient.StreamClient) (map[string]types.Shard, error) {
	shards := map[string]types.Shard{}
	for request := (&kinesis.ListShardsInput{StreamName: c.Name, StreamARN: c.ARN}); ; {
		response, err := c.ListShards(ctx, request)
		if err != nil {
			return nil, err
		}
		for _, shard := range response.Shards {
			shards[aws.ToString(shard.ShardId)] = shard
		}
		if aws.ToString(response.NextToken) == "" {
			return shards, nil
		}
		request = &kinesis.ListShardsInput{NextToken: response.NextToken} // neither a name nor an ARN may go with it
	}
}

func (r *streamReader) store(p page) error {
	<-r.slots
	if p.err != nil {
		return fmt.Errorf("reading %s: %w", p.shard, p.err)
	}
	inputs := flow.InputsOf(r.feed)
	inputs.From(p.shard)
	inputs.Behind(p.shard, !p.caughtUp)
	if len(p.records) == 0 && !p.last && r.cursor != nil {
		return r.feed.Commit(r.cursor)
	}
	position := r.position.Shards[p.shard]
	for _, record := range p.records {
		position.After, position.Arrived = aws.ToString(record.SequenceNumber), record.ApproximateArrivalTimestamp
		for _, e := range eventsOf(record, p.keys) {
			message.SetTime(&e, aws.ToTime(record.ApproximateArrivalTimestamp))
			message.Add(r.feed, e, func() string { return p.shard + "/" + position.After })
		}
	}
	position.Ended = p.last
	r.position.Shards[p.shard] = position
	return r.commit()
}

func (r *streamReader) commit() (err error) {
	if r.cursor, err = json.Marshal(r.position); err != nil {
		return err
	}
	return r.feed.Commit(r.cursor)
}
