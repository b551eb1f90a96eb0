package kafkalog

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
)

const readCommitted = 1

// offsetSpec is a place in a partition, as ListOffsets names it.
type offsetSpec struct {
	timestamp int64
	isolation int8
}

var (
	firstOffset   = offsetSpec{timestamp: -2}
	stableOffset  = offsetSpec{timestamp: -1, isolation: readCommitted}
	writtenOffset = offsetSpec{timestamp: -1}
)

// Extents implements [log.Cluster].
func (l *Log) Extents(ctx context.Context, topics ...string) (map[string][]log.Extent, error) {
	var first, stable, written map[string][]int64
	err := l.retry(ctx, func(ctx context.Context) (err error) {
		if first, err = l.offsets(ctx, topics, firstOffset); err != nil {
			return err
		}
		if stable, err = l.offsets(ctx, topics, stableOffset); err != nil {
			return err
		}
		written, err = l.offsets(ctx, topics, writtenOffset)
		return err
	})
	if err != nil {
		return nil, err
	}
	all := make(map[string][]log.Extent, len(first))
	for name := range first {
		all[name] = make([]log.Extent, min(len(first[name]), len(stable[name]), len(written[name])))
		for p := range all[name] {
			all[name][p] = log.Extent{First: first[name][p], Stable: stable[name][p], Written: written[name][p]}
		}
	}
	return all, nil
}

// OffsetsAt gives for each partition the first offset whose timestamp is at or after a time, or else its end.
func (l *Log) OffsetsAt(ctx context.Context, name string, at event.Time) (offsets []int64, err error) {
	err = l.retry(ctx, func(ctx context.Context) error {
		ends, err := l.offsets(ctx, []string{name}, stableOffset)
		if err != nil {
			return err
		}
		roundedUp := log.Millis(at.Add(time.Millisecond - 1))
		found, err := l.offsets(ctx, []string{name}, offsetSpec{roundedUp, readCommitted})
		offsets = ends[name]
		for p, offset := range found[name] {
			if offset >= 0 && p < len(offsets) {
				offsets[p] = offset
			}
		}
		return err
	})
	return offsets, err
}

// offset retries until it has one offset of one partition.
func (l *Log) offset(ctx context.Context, name string, partition int32, of offsetSpec) (offset int64, err error) {
	err = l.askLeader(ctx, log.Position{Topic: name, Partition: partition}, func(ctx context.Context, t *topic) error {
		found := map[string][]int64{t.kafka: make([]int64, len(t.leaders))}
		err := l.listOffsets(ctx, t.leaders[partition], of.request().add(t, partition), found)
		offset = found[t.kafka][partition]
		return err
	})
	return offset, err
}

// offsets asks all leaders once. Beside an error it gives what it did learn, and -1 for the rest.
func (l *Log) offsets(ctx context.Context, topics []string, of offsetSpec) (map[string][]int64, error) {
	var failure error
	byName, byKafka, requests := map[string][]int64{}, map[string][]int64{}, map[int32]*offsetsRequest{}
	for _, name := range topics {
		t, err := l.locate(ctx, name)
		failure = cmp.Or(failure, err)
		if err != nil || byName[name] != nil {
			continue
		}
		byName[name] = slices.Repeat([]int64{-1}, len(t.leaders))
		byKafka[t.kafka] = byName[name]
		for p, leader := range t.leaders {
			if requests[leader] == nil {
				requests[leader] = of.request()
			}
			requests[leader].add(t, int32(p))
		}
	}
	var asking sync.WaitGroup
	failures := make(chan error, len(requests))
	for leader, request := range requests {
		asking.Go(func() { failures <- l.listOffsets(ctx, leader, request, byKafka) })
	}
	asking.Wait()
	for range requests {
		failure = cmp.Or(failure, <-failures)
	}
	isByTime := of.timestamp >= 0
	for name, offsets := range byName {
		mayBeAbsent := isByTime && failure == nil // -1 then says that no event is that new
		if slices.Contains(offsets, -1) && !mayBeAbsent {
			l.invalidate(name)
			failure = cmp.Or(failure, errNoAnswer)
		}
	}
	return byName, failure
}

// offsetsRequest is a request to one leader.
type offsetsRequest struct {
	body      *kmsg.ListOffsetsRequest
	timestamp int64
}

func (s offsetSpec) request() *offsetsRequest {
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel = s.isolation
	return &offsetsRequest{request, s.timestamp}
}

func (r *offsetsRequest) add(t *topic, partition int32) *offsetsRequest {
	if len(r.body.Topics) == 0 || r.body.Topics[len(r.body.Topics)-1].Topic != t.kafka {
		r.body.Topics = append(r.body.Topics, kmsg.ListOffsetsRequestTopic{Topic: t.kafka})
	}
	p, last := kmsg.NewListOffsetsRequestTopicPartition(), &r.body.Topics[len(r.body.Topics)-1]
	p.Partition, p.Timestamp = partition, r.timestamp
	last.Partitions = append(last.Partitions, p)
	return r
}

func (l *Log) listOffsets(ctx context.Context, leader int32, request *offsetsRequest, into map[string][]int64) error {
	if leader < 0 {
		return fmt.Errorf("topic %q: %w", request.body.Topics[0].Topic, kerr.LeaderNotAvailable)
	}
	response, err := request.body.RequestWith(ctx, l.client.Broker(int(leader)))
	if err != nil {
		return err
	}
	for _, t := range response.Topics {
		for _, p := range t.Partitions {
			if refusal := kerr.ErrorForCode(p.ErrorCode); refusal != nil {
				err = fmt.Errorf("partition %d of topic %q: %w", p.Partition, t.Topic, refusal)
			} else if offsets := into[t.Topic]; p.Partition >= 0 && int(p.Partition) < len(offsets) {
				offsets[p.Partition] = p.Offset
			}
		}
	}
	return err
}
