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
// The cache has a checkpoint, named as the shelf is, with the offset up to which
// it has all that was committed. It is only ever given what Kafka has committed,
// so it may be behind but is never wrong.
type changelog struct {
	topic     *topic
	partition int32
	identity  []byte // of the cluster and the topic
	shelf     shelf
	lease     log.Lease // in the cache
}

func changelogSpace(name string) string { return stateSpace + url.PathEscape(name) + "/" }

// ClaimState implements [log.Cluster].
func (l *Log) ClaimState(ctx context.Context, owner, name string, partition int32) (log.Log, log.Lease, error) {
	c := &changelog{partition: partition, shelf: shelf{l.options.Cache, fmt.Sprintf("%s%d/", changelogSpace(name), partition)}}
	lease, err := l.claim(ctx, owner, func(w *writer) error {
		w.changelog = c
		return l.restore(ctx, c, name)
	})
	if err != nil {
		return nil, lease, err
	}
	return stateLog{l, c.shelf, lease}, lease, nil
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
	c.identity = slices.Concat(l.board.identity(), c.topic.identity())
	from, err := c.resume(end)
	if err != nil {
		return err
	}
	began, size := time.Now(), 0
	for at, moved := (log.Position{Topic: name, Partition: c.partition, Offset: from}), began; at.Offset < end; {
		fetched, err := l.Fetch(ctx, at, restoreFetch, nil)
		if err != nil {
			return err
		}
		if fetched.Next == at.Offset {
			if time.Since(moved) > patience || wake.After(ctx, minBackoff) != nil {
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
		at.Offset, moved = fetched.Next, time.Now()
	}
	if end > 0 {
		l.options.Logger.Info("state restored from its changelog", "topic", c.topic.kafka, "partition", c.partition,
			"from", from, "to", end, "bytes", size, "took", time.Since(began).Round(time.Millisecond))
	}
	return nil
}

// resume gives the offset that the cache has reached. One from another topic of the same name is emptied.
func (c *changelog) resume(end int64) (offset int64, err error) {
	if c.lease, err = c.shelf.cache.Claim(c.shelf.prefix); err != nil {
		return 0, err
	}
	reached, err := c.shelf.cache.Checkpoint(c.shelf.prefix)
	if err != nil || reached.IsZero() {
		return 0, err
	}
	identity, number, _ := bytes.Cut(reached.Data, []byte(" "))
	if offset, err = strconv.ParseInt(string(number), 10, 64); err == nil && offset <= end && bytes.Equal(identity, c.identity) {
		return offset, nil
	}
	return 0, c.shelf.empty(c.lease)
}

func (c *changelog) cache(changes blobChanges, next int64) error {
	reached := &log.Checkpoint{Data: fmt.Appendf(nil, "%s %d", c.identity, next)}
	return c.shelf.store(log.Commit{Lease: c.lease, Checkpoint: reached}, changes)
}

// records gives none if c is nil.
func (c *changelog) records(changes blobChanges) (records []*kgo.Record) {
	if c == nil {
		return nil
	}
	for id, data := range changes {
		records = append(records, &kgo.Record{
			Topic: c.topic.kafka, Partition: c.partition, Key: fmt.Appendf(nil, "%d %s", id.Number, id.Space), Value: wrapValue(data),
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
		if changes[log.BlobID{Space: space, Number: number}], err = unwrapValue(e); err != nil {
			return nil, err
		}
	}
	return changes, nil
}

// stateLog is the cluster as an owner of blobs sees it.
type stateLog struct {
	log.Log
	shelf shelf
	lease log.Lease
}

func (s stateLog) Commit(c log.Commit) log.Pending {
	c.Lease = s.lease
	return s.Log.Commit(c)
}

func (s stateLog) Blob(id log.BlobID) ([]byte, error) { return s.shelf.blob(id) }

func (s stateLog) Blobs() ([]log.BlobID, error) { return s.shelf.list() }
