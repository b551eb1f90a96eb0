package kafka

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/log"
)

// fetchResult is what one pass over the partitions of a Fetch has found.
type fetchResult struct {
	partitions []partitionResult // for each partition of the request, in order
	size       int
	ready      bool // there is an error to tell, or more than fits
}

type partitionResult struct {
	stored hub.Stored
	err    error
	gap    bool // compaction has left nothing from the offset to the end
}

// fetch keeps no sessions, so clients name all their partitions each time.
func (c *conn) fetch(r *kmsg.FetchRequest) *kmsg.FetchResponse {
	response := kmsg.NewPtrFetchResponse()
	if r.SessionEpoch > 0 {
		response.ErrorCode = kerr.FetchSessionIDNotFound.Code
		return response
	}
	ctx, cancel := context.WithTimeout(c.ctx, min(duration(r.MaxWaitMillis), MaxFetchWait))
	defer cancel()
	var topics []string
	for _, t := range r.Topics {
		if known, err := c.namespace.Log.Resolve(t.Topic); err == nil {
			topics = append(topics, known.Name)
		}
	}
	changed, unwatch := c.namespace.Log.Watch(topics...)
	defer unwatch()
	for {
		room := min(max(int(r.MaxBytes), 1), MaxFetchSize)
		if c.grant.Wait(ctx) != nil {
			room = 0
		}
		memory, err := c.reserve(c.door.fetches, int64(room))
		if err != nil {
			room = 0
		}
		g := c.gather(r, room)
		if g.ready || g.size >= int(r.MinBytes) || ctx.Err() != nil {
			memory.shrinkTo(int64(g.size))
			records := c.door.buffers.get(g.size)
			c.fill(response, r, g, records)
			c.answerSize = len(*records) + 128*len(g.partitions)
			c.afterAnswer = func() {
				c.door.buffers.put(records)
				memory.shrinkTo(0)
			}
			return response
		}
		memory.shrinkTo(0)
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// gather reads each partition of a request, up to room bytes in all.
func (c *conn) gather(r *kmsg.FetchRequest, room int) (g fetchResult) {
	level := hub.Isolation(r.IsolationLevel)
	for _, t := range r.Topics {
		for _, p := range t.Partitions {
			limit := min(max(int(p.PartitionMaxBytes), 1), room-g.size)
			f := c.readPartition(r, t.Topic, p, limit)
			f.gap = f.err == nil && limit > 0 && len(f.stored.Batches) == 0 && p.FetchOffset < f.stored.End(level)
			for i, b := range f.stored.Batches {
				// The very first is sent whatever its size, or the client could never get past it.
				limit -= b.KafkaSize()
				if limit < 0 && g.size > 0 {
					f.stored.Batches, g.ready = slices.Clone(f.stored.Batches[:i]), true
					break
				}
				g.size += b.KafkaSize()
			}
			g.partitions = append(g.partitions, f)
			g.ready = g.ready || f.err != nil || f.gap
		}
	}
	g.ready = g.ready || g.size >= room || len(g.partitions) == 0
	return g
}

func (c *conn) readPartition(
	r *kmsg.FetchRequest, name string, p kmsg.FetchRequestTopicPartition, limit int,
) (f partitionResult) {
	t, err := c.partition(access.Listen, name, p.Partition)
	f.err = cmp.Or(err, checkEpoch(p.CurrentLeaderEpoch))
	switch {
	case f.err != nil:
	case r.Version < 4:
		f.err = kerr.UnsupportedVersion
	case limit <= 0:
		f.stored.Offsets, f.err = c.namespace.Log.Offsets(t.Name, p.Partition)
	default:
		from := log.Position{Topic: t.Name, Partition: p.Partition, Offset: p.FetchOffset}
		f.stored, f.err = c.namespace.Log.ReadStored(from, limit, hub.Isolation(r.IsolationLevel))
	}
	return f
}

// fill encodes what was gathered into records, and points the response at it.
func (c *conn) fill(response *kmsg.FetchResponse, r *kmsg.FetchRequest, g fetchResult, records *[]byte) {
	var load access.Load
	for _, t := range r.Topics {
		topic := kmsg.FetchResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			f, start := g.partitions[0], len(*records)
			g.partitions = g.partitions[1:]
			if f.gap {
				*records = log.AppendKafkaGap(*records, p.FetchOffset, f.stored.End(hub.Isolation(r.IsolationLevel)))
			}
			err := appendBatches(records, f.stored.Batches, r.Version, &load)
			if len(*records) == start { // else the client gets what is whole, and the error with its next Fetch
				f.err = cmp.Or(f.err, err)
			}
			if errors.Is(f.err, log.ErrCorrupt) {
				c.door.options.Logger.Error("a Kafka client has met damaged data", "cause", f.err)
			}
			topic.Partitions = append(topic.Partitions, f.answer(p.Partition, (*records)[start:]))
		}
		response.Topics = append(response.Topics, topic)
	}
	response.ThrottleMillis = millis(c.grant.Sent(load))
}

// appendBatches stops at the first that it cannot send.
func appendBatches(records *[]byte, batches []*log.Batch, version int16, load *access.Load) error {
	for _, b := range batches {
		more, err := b.AppendKafka(*records)
		if err != nil {
			return err
		}
		if version < 10 && log.UsesZstd(more[len(*records):]) {
			return kerr.UnsupportedCompressionType
		}
		*records = more
		if b.Role != log.Marker {
			load.Events += int64(b.Count)
			load.Bytes += int64(b.PlainSize())
			load.Units += int64(max(b.Count, b.PlainSize()/access.BillingUnit))
		}
	}
	return nil
}

func (f partitionResult) answer(partition int32, records []byte) kmsg.FetchResponseTopicPartition {
	p := kmsg.NewFetchResponseTopicPartition()
	p.Partition, p.RecordBatches, p.HighWatermark = partition, records, -1
	p.ErrorCode = code(f.err, errorCode{log.ErrCorrupt, kerr.CorruptMessage})
	if f.err == nil {
		p.LogStartOffset, p.LastStableOffset, p.HighWatermark = f.stored.First, f.stored.Stable, f.stored.Next
	}
	for _, a := range f.stored.Aborted {
		p.AbortedTransactions = append(p.AbortedTransactions, kmsg.FetchResponseTopicPartitionAbortedTransaction{
			ProducerID: a.ProducerID, FirstOffset: a.FirstOffset,
		})
	}
	return p
}
