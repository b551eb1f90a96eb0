package kafka

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// epoch is the term of the leader that wrote the last records read of a partition.
//
// A new leader may lack those records, and write others at their offsets. So
// an offset is trusted under a later epoch only once the leader has said where
// this one ends in its own log.
type epoch struct {
	Number int32 `json:"number"`
	Since  int64 `json:"since"` // the first offset that was read in it
}

// noteEpoch takes the epoch of an offset. A broker that keeps none gives -1.
func (p topicCursor) noteEpoch(partition, number int32, offset int64) {
	last, known := p.Epochs[partition]
	if number < 0 {
		delete(p.Epochs, partition)
	} else if !known || last.Number != number {
		p.Epochs[partition] = epoch{Number: number, Since: offset}
	}
}

// predates reports whether a partition was last read before this epoch.
func (p topicCursor) predates(partition, number int32) bool {
	last, known := p.Epochs[partition]
	return known && last.Number < number
}

// rewind moves each partition's offset back to where its leader's log parts from
// what was read, and reports whether any has moved.
func (r *reader) rewind(ctx context.Context, topic string, partitions ...int32) (moved bool, err error) {
	if len(partitions) == 0 {
		return false, nil
	}
	if supported, err := supportsEpochEnds(ctx, r.client); !supported {
		return false, err
	}
	at := r.cursors[topic]
	var request kadm.OffsetForLeaderEpochRequest
	for _, partition := range partitions {
		request.Add(topic, partition, at.Epochs[partition].Number)
	}
	ends, err := kadm.NewClient(r.client).OffsetForLeaderEpoch(ctx, request)
	if err != nil {
		return false, err
	}
	for _, partition := range partitions {
		end, answered := ends[topic][partition]
		if !answered {
			return false, fmt.Errorf("the cluster did not say where the epoch of partition %d ends", partition)
		}
		if end.Err != nil {
			return false, fmt.Errorf("the epoch of partition %d: %w", partition, end.Err)
		}
		shared, last := end.EndOffset, at.Epochs[partition]
		if end.LeaderEpoch < last.Number { // the leader has nothing of that epoch
			shared = min(shared, last.Since)
		}
		if shared < 0 || shared >= at.Next[partition] {
			continue
		}
		r.feed.Logger().Warn("the cluster has lost records that were read; those in their place are read too",
			"topic", topic, "partition", partition, "from", shared, "to", at.Next[partition]-1)
		at.Next[partition] = shared
		at.noteEpoch(partition, end.LeaderEpoch, shared)
		moved = true
	}
	return moved, nil
}

// checkEpoch fails if record is of a new leader that has lost some of the records before it.
func (r *reader) checkEpoch(ctx context.Context, record *kgo.Record) error {
	if !r.cursors[record.Topic].predates(record.Partition, record.LeaderEpoch) {
		return nil
	}
	return r.source.Within(ctx, func(ctx context.Context) error {
		moved, err := r.rewind(ctx, record.Topic, record.Partition)
		if !moved {
			return err
		}
		if err := r.commit(); err != nil {
			return err
		}
		return fmt.Errorf("%s/%d was truncated while it was being read", record.Topic, record.Partition)
	})
}

// supportsEpochEnds is false for those stand-ins for Kafka that lack the request.
func supportsEpochEnds(ctx context.Context, client *kgo.Client) (bool, error) {
	versions, err := kmsg.NewPtrApiVersionsRequest().RequestWith(ctx, client)
	if err != nil {
		return false, err
	}
	for _, offered := range versions.ApiKeys {
		if offered.ApiKey == kmsg.OffsetForLeaderEpoch.Int16() {
			return offered.MaxVersion >= 2, nil
		}
	}
	return false, nil
}
