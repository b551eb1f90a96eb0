// Package kafka is the source that mirrors topics of another Kafka cluster.
package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/segmentio/encoding/json"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/clients/kafkaclient"
	"github.com/weir/weir/internal/clients/message"
)

const (
	// refreshEvery is how soon new partitions are found, and a cluster that is gone is missed.
	refreshEvery = 3 * time.Second
	// maxFetch bounds what is held of each broker's records, and maxCommit is the size of a commit.
	maxFetch, maxCommit = 8 << 20, 512 << 10
)

type source struct {
	kafkaclient.Cluster
	Topics []string `key:"topics" required:"true" doc:"The topics to read."`
	Start  string   `key:"start" default:"earliest" enum:"earliest,latest" doc:"Where to begin in a topic that this source has not read before."`
}

// Source declares the kafka source.
func Source() flow.Part {
	return flow.NewSource(flow.Spec{
		Name: "kafka",
		Doc: "Mirrors topics of another Kafka cluster, or of Event Hubs, with their keys, headers and timestamps.\n\n" +
			"Each committed record is delivered **exactly once**: the offsets are stored in the same commit as the events. " +
			"See [Kafka and Event Hubs](connectors/kafka.md).",
		Example: "kafka:\n  brokers: [kafka-1:9092, kafka-2:9092]\n  topics: [orders]",
	}, func(s source, c flow.Checker) flow.Source {
		s.Check(c.Errorf)
		for _, name := range s.Topics {
			kafkaclient.CheckTopic(c, "topics", name)
		}
		s.Topics = slices.Compact(slices.Sorted(slices.Values(s.Topics)))
		return s
	})
}

func (source) Finite() bool { return false }
func (source) Merges() bool { return true }

// topicCursor is how far a topic has been read. The cursor holds one for each topic's name.
type topicCursor struct {
	Cluster string          `json:"cluster"`
	ID      string          `json:"id,omitempty"` // not every broker gives topics one
	Next    map[int32]int64 `json:"next"`
	Epochs  map[int32]epoch `json:"epochs,omitempty"`
}

func (p topicCursor) sameTopic(other topicCursor) bool {
	mayBeSameID := p.ID == other.ID || p.ID == "" || other.ID == ""
	return p.Cluster == other.Cluster && mayBeSameID
}

// reader is a source during one Run. It chooses every offset itself, and never
// lets the client reset one. An offset that is out of range ends the Run, and the
// next Run compares the cursor with what the cluster holds.
type reader struct {
	source      source
	client      *kgo.Client
	feed        flow.Feed
	backlog     backlog
	cursors     map[string]topicCursor
	assigned    map[string]int // how many of each topic's partitions the client reads
	uncommitted int            // bytes
}

func (s source) Run(ctx context.Context, feed flow.Feed) (err error) {
	r := &reader{source: s, feed: feed, cursors: map[string]topicCursor{}, assigned: map[string]int{}}
	r.backlog = backlog{inputs: flow.InputsOf(feed), since: map[string]time.Time{}}
	if cursor := feed.Cursor(); cursor != nil {
		if err := json.Unmarshal(cursor, &r.cursors); err != nil {
			return fmt.Errorf("the stored offsets: %w", err)
		}
	}
	r.client, err = s.Connect(
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxBytes(maxFetch), kgo.FetchMaxWait(time.Second),
		kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.KeepControlRecords(), // a marker that was not passed would look like a lost record once it expired
	)
	if err != nil {
		return err
	}
	defer r.client.Close()
	for ctx.Err() == nil {
		if err := s.Within(ctx, r.refreshMetadata); err != nil {
			return err
		}
		if err := r.readUntilRefresh(ctx); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (r *reader) refreshMetadata(ctx context.Context) error {
	metadata, err := kafkaclient.Describe(ctx, r.client, r.source.Topics...)
	if err != nil {
		return err
	}
	for name, topic := range metadata.Topics {
		present := topicCursor{Cluster: metadata.Cluster, Next: map[int32]int64{}, Epochs: map[int32]epoch{}}
		if topic.ID != (kadm.TopicID{}) {
			present.ID = topic.ID.String()
		}
		stored, known := r.cursors[name]
		switch {
		case known && stored.sameTopic(present):
			present.Next = stored.Next
			maps.Copy(present.Epochs, stored.Epochs)
		case r.assigned[name] > 0:
			return fmt.Errorf("the topic %q was replaced while it was being read", name)
		case known:
			r.feed.Logger().Warn("the topic was made anew, or is in another cluster; it is read from its start", "topic", name)
		}
		r.cursors[name] = present
		if err := r.assign(ctx, name, len(topic.Partitions), !known && r.source.Start == "latest"); err != nil {
			return fmt.Errorf("the offsets of %q: %w", name, err)
		}
	}
	r.backlog.dropStalled()
	return r.commit()
}

// assign has the client read those of a topic's partitions that it does not yet.
func (r *reader) assign(ctx context.Context, topic string, partitions int, latest bool) error {
	if r.assigned[topic] >= partitions {
		return nil
	}
	admin := kadm.NewClient(r.client)
	listStarts := admin.ListStartOffsets
	if latest {
		listStarts = admin.ListCommittedOffsets
	}
	starts, startsErr := listStarts(ctx, topic)
	ends, endsErr := admin.ListEndOffsets(ctx, topic)
	if err := errors.Join(startsErr, endsErr, starts.Error(), ends.Error()); err != nil {
		return err
	}
	at := r.cursors[topic]
	var newlyLed []int32
	for partition, end := range ends[topic] {
		if int(partition) >= r.assigned[topic] && at.predates(partition, end.LeaderEpoch) {
			newlyLed = append(newlyLed, partition)
		}
	}
	if _, err := r.rewind(ctx, topic, newlyLed...); err != nil {
		return err
	}
	offsets := map[int32]kgo.Offset{}
	for partition := int32(r.assigned[topic]); int(partition) < partitions; partition++ {
		start, hasStart := starts.Lookup(topic, partition)
		end, hasEnd := ends.Lookup(topic, partition)
		if !hasStart || !hasEnd {
			return fmt.Errorf("the cluster gave none for partition %d", partition)
		}
		next := r.resume(topic, partition, start.Offset, end.Offset)
		if _, known := at.Epochs[partition]; !known || next != at.Next[partition] {
			at.noteEpoch(partition, end.LeaderEpoch, next)
		}
		at.Next[partition] = next
		offsets[partition] = kgo.NewOffset().At(next)
		r.backlog.set(inputName(topic, partition), next < end.Offset)
	}
	r.client.AddConsumePartitions(map[string]map[int32]kgo.Offset{topic: offsets})
	r.assigned[topic] = partitions
	return nil
}

// resume gives the offset to read from, in a partition that holds those from start to end.
func (r *reader) resume(topic string, partition int32, start, end int64) int64 {
	next, known := r.cursors[topic].Next[partition]
	switch {
	case !known:
		return start
	case next < start:
		r.feed.Skip(fmt.Sprintf("%s/%d, offsets %d to %d", topic, partition, next, start-1),
			errors.New("the cluster deleted them before they were read"))
		return start
	case next <= end:
		return next
	case r.cursors[topic].ID != "":
		r.feed.Logger().Warn("the cluster has lost records that were read; going on from its end",
			"topic", topic, "partition", partition, "read", next, "end", end)
		return end
	}
	r.feed.Logger().Warn("the partition is shorter than what was read of it; it is read from its start",
		"topic", topic, "partition", partition, "read", next, "end", end)
	return start
}

func (r *reader) readUntilRefresh(ctx context.Context) error {
	polling, cancel := context.WithTimeout(ctx, refreshEvery)
	defer cancel()
	for over := false; !over; {
		fetches := r.client.PollFetches(polling)
		if err := r.add(ctx, fetches); err != nil {
			return err
		}
		over = polling.Err() != nil
		var failure error
		for _, failed := range fetches.Errors() {
			if !over || !errors.Is(failed.Err, polling.Err()) {
				failure = fmt.Errorf("reading %s/%d: %w", failed.Topic, failed.Partition, failed.Err)
			}
		}
		if err := errors.Join(failure, r.commit()); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) add(ctx context.Context, fetches kgo.Fetches) error {
	var fetched []kgo.FetchTopicPartition
	fetches.EachPartition(func(p kgo.FetchTopicPartition) {
		if len(p.Records) > 0 {
			fetched = append(fetched, p)
			r.backlog.set(inputName(p.Topic, p.Partition), true)
		}
	})
	for _, p := range fetched {
		input := inputName(p.Topic, p.Partition)
		r.backlog.inputs.From(input)
		if err := r.addRecords(ctx, p.Records); err != nil {
			return err
		}
		r.backlog.set(input, r.cursors[p.Topic].Next[p.Partition] < p.LastStableOffset)
	}
	return nil
}

func (r *reader) addRecords(ctx context.Context, records []*kgo.Record) error {
	for _, record := range records {
		if err := r.checkEpoch(ctx, record); err != nil {
			return err
		}
		at := r.cursors[record.Topic]
		next := at.Next
		if record.Offset < next[record.Partition] {
			return fmt.Errorf("%s/%d has gone back from offset %d to %d",
				record.Topic, record.Partition, next[record.Partition], record.Offset)
		}
		next[record.Partition] = record.Offset + 1
		at.noteEpoch(record.Partition, record.LeaderEpoch, record.Offset)
		if record.Attrs.IsControl() {
			continue
		}
		e := event.Event{Key: record.Key, Body: record.Value}
		message.SetTime(&e, record.Timestamp)
		for _, h := range record.Headers {
			e.Headers = append(e.Headers, event.Header{Name: h.Key, Value: h.Value})
		}
		message.Add(r.feed, e, func() string { return fmt.Sprintf("%s/%d/%d", record.Topic, record.Partition, record.Offset) })
		r.uncommitted += e.Size()
		if r.uncommitted >= maxCommit {
			if err := r.commit(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *reader) commit() error {
	cursor, err := json.Marshal(r.cursors)
	if err != nil {
		return err
	}
	r.uncommitted = 0
	return r.feed.Commit(cursor)
}
