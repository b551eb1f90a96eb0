package kafkalog

import (
	"bytes"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/wake"
)

const restoreFetch = 8 << 20

// changelog is the partition that holds an owner's blobs, and their copy in the cache.
//
// The cache has a checkpoint, named after the prefix, with the offset up to which
// it has all that was committed. It is only ever given what Kafka has committed,
// so it may be behind but is never wrong.
type changelog struct {
	topic     *topic
	partition int32
	identity  []byte // of the cluster and the topic
	blobs     blobCache
	lease     log.Lease // in the cache
}

func changelogSpace(name string) string { return stateSpace + url.PathEscape(name) + "/" }

// ClaimState implements [log.Cluster].
func (l *Log) ClaimState(ctx context.Context, owner, name string, partition int32) (log.Log, log.Lease, error) {
	prefix := fmt.Sprintf("%s%d/", changelogSpace(name), partition)
	c := &changelog{partition: partition, blobs: blobCache{l.options.Cache, prefix}}
	lease, err := l.claim(ctx, owner, func(w *writer) error {
		w.changelog = c
		return l.restore(ctx, c, name)
	})
	if err != nil {
		return nil, lease, err
	}
	return stateLog{l, c.blobs, lease}, lease, nil
}

// restore brings the cache up to the end of the changelog.
func (l *Log) restore(ctx context.Context, c *changelog, name string) error {
	end, err := l.offset(ctx, name, c.partition, writtenOffset)
	if err != nil {
		return err
	}
	if c.topic, err = l.topic(name); err != nil {
		return err
	}
	c.identity = slices.Concat(l.metadata.identity(), c.topic.identity())
	from, err := c.resume(end)
	if err != nil {
		return err
	}
	began, size := time.Now(), 0
	at := log.Position{Topic: name, Partition: c.partition, Offset: from}
	lastProgress := began
	for at.Offset < end {
		fetched, err := l.Fetch(ctx, at, restoreFetch, nil)
		if err != nil {
			return err
		}
		if fetched.Next == at.Offset {
			if time.Since(lastProgress) > retryTimeout || wake.After(ctx, minBackoff) != nil {
				return fmt.Errorf("a transaction stays open in partition %d of the Kafka topic %q", c.partition, c.topic.kafka)
			}
			continue
		}
		changes, err := changesOf(fetched)
		if err == nil {
			err = c.cache(changes, fetched.Next)
		}
		if err != nil {
			return err
		}
		for _, data := range changes {
			size += len(data)
		}
		at.Offset, lastProgress = fetched.Next, time.Now()
	}
	if end > 0 {
		l.options.Logger.Info("state restored from its changelog", "topic", c.topic.kafka, "partition", c.partition,
			"from", from, "to", end, "bytes", size, "took", time.Since(began).Round(time.Millisecond))
	}
	return nil
}

// resume gives the offset that the cache has reached.
// It empties a cache that was filled from an earlier topic of the same name.
func (c *changelog) resume(end int64) (offset int64, err error) {
	if c.lease, err = c.blobs.log.Claim(c.blobs.prefix); err != nil {
		return 0, err
	}
	reached, err := c.blobs.log.Checkpoint(c.blobs.prefix)
	if err != nil || reached.IsZero() {
		return 0, err
	}
	identity, number, _ := bytes.Cut(reached.Data, []byte(" "))
	offset, err = strconv.ParseInt(string(number), 10, 64)
	if err == nil && offset <= end && bytes.Equal(identity, c.identity) {
		return offset, nil
	}
	return 0, c.blobs.empty(c.lease)
}

func (c *changelog) cache(changes blobChanges, next int64) error {
	reached := &log.Checkpoint{Data: fmt.Appendf(nil, "%s %d", c.identity, next)}
	return c.blobs.store(log.Commit{Lease: c.lease, Checkpoint: reached}, changes)
}

// records gives none if c is nil.
func (c *changelog) records(changes blobChanges) (records []*kgo.Record) {
	if c == nil {
		return nil
	}
	for id, data := range changes {
		records = append(records, &kgo.Record{
			Topic: c.topic.kafka, Partition: c.partition,
			Key: fmt.Appendf(nil, "%d %s", id.Number, id.Space), Value: wrapValue(data),
		})
	}
	return records
}

func changesOf(fetched log.Fetched) (blobChanges, error) {
	changes := blobChanges{}
	for i := range fetched.Events {
		e := &fetched.Events[i]
		digits, space, _ := strings.Cut(string(e.Key), " ")
		number, err := strconv.ParseUint(digits, 10, 64)
		if err != nil {
			return nil, fmt.Errorf("%w: offset %d of topic %q is not a piece of state", log.ErrCorrupt, e.Offset, e.Topic)
		}
		data, err := unwrapValue(e)
		if err != nil {
			return nil, err
		}
		changes[log.BlobID{Space: space, Number: number}] = data
	}
	return changes, nil
}

// stateLog is the cluster as an owner of blobs sees it.
type stateLog struct {
	log.Log
	blobs blobCache
	lease log.Lease
}

func (s stateLog) Commit(c log.Commit) log.Pending {
	c.Lease = s.lease
	return s.Log.Commit(c)
}

func (s stateLog) Blob(id log.BlobID) ([]byte, error) { return s.blobs.blob(id) }

func (s stateLog) Blobs() ([]log.BlobID, error) { return s.blobs.list() }
