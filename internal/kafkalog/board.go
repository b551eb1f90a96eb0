package kafkalog

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/segmentio/encoding/json"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/wake"
)

const boardTopic = log.InternalPrefix + "board"

// A key on the board is one of these and a name.
const (
	checkpointKey = "checkpoint/"
	postKey       = "post/"
	createdKey    = "created/" // a topic that Weir made, and so may alter
)

const (
	boardWait = 2 * time.Second
	// sweepEvery is how often Kafka looks for transactions that have timed out, unless it is told otherwise.
	sweepEvery = 10 * time.Second
)

// board is this process's copy of the board.
//
// A record reaches it from the topic, and sooner if this process wrote it: an
// open transaction of any other process holds the reader back. Each entry
// keeps its offset, so that the reader never puts an older value over a newer.
type board struct {
	kafka string

	mu      sync.Mutex
	entries map[string]entry
	next    int64         // the reader's offset
	moved   chan struct{} // closed and replaced when next or broken changes, or the brokers are lost
	broken  error
	// stuckBelow is the end that a reader last waited for in vain.
	stuckBelow int64
	watchers   map[chan struct{}][]string
}

type entry struct {
	data   []byte // nil for a removal that the reader has not met yet
	offset int64
}

func (l *Log) openBoard() error {
	l.board = &board{kafka: l.names.topic(boardTopic), entries: map[string]entry{}, moved: make(chan struct{}), watchers: map[chan struct{}][]string{}}
	if err := l.Declare(log.TopicConfig{Name: boardTopic, Partitions: 1, Compact: true}); err != nil {
		return err
	}
	client, err := l.newClient()
	if err != nil {
		return err
	}
	l.tasks.Go(func() {
		defer client.Close()
		l.followBoard(client)
	})
	// Not further, for this process may be the one to abort what is open.
	if err := l.catchUp(l.running, stableOffset); err != nil || l.board.identity() != nil {
		return err
	}
	return l.pin(l.running, l.board.record(createdKey+boardTopic, []byte(rand.Text())))
}

// identity tells this cluster from another, even where topics have no ids.
func (b *board) identity() []byte {
	data, _ := b.get(createdKey + boardTopic)
	return data
}

// followBoard is always asking, so it is also what notices that the brokers have gone or come back.
func (l *Log) followBoard(client *kgo.Client) {
	at := log.Position{Topic: boardTopic}
	for failures := 0; l.running.Err() == nil; {
		var fetched log.Fetched
		wait := boardWait
		if failures > 0 {
			wait = 0 // to say at once that the brokers are back
		}
		ctx, cancel := context.WithTimeout(l.running, boardWait+patience/3)
		err := l.askLeaderOnce(ctx, at, func(ctx context.Context, t *topic) (err error) {
			fetched, err = l.fetch(ctx, client, t, at, wish{maxBytes: usualFetch, wait: wait})
			return err
		})
		cancel()
		if err == nil {
			l.setReachable(nil)
			err = l.board.advance(fetched)
		}
		if err == nil {
			at.Offset, failures = fetched.Next, 0
			continue
		}
		failures++
		l.probe()
		l.board.fail(err)
		_ = wake.After(l.running, backoff(failures)) // the loop ends with the log
	}
}

func (l *Log) probe() {
	ctx, cancel := context.WithTimeout(l.running, patience/3)
	defer cancel()
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{}
	if _, err := request.RequestWith(ctx, l.client); l.running.Err() == nil {
		l.setReachable(err)
	}
}

func (b *board) advance(fetched log.Fetched) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	for i := range fetched.Events {
		e := &fetched.Events[i]
		data, err := unwrapValue(e)
		if err != nil {
			return err
		}
		key := string(e.Key)
		if b.put(key, entry{bytes.Clone(data), e.Offset}); data == nil && b.entries[key].offset == e.Offset {
			delete(b.entries, key)
		}
	}
	b.next, b.broken = fetched.Next, nil
	b.move()
	return nil
}

func (b *board) fail(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !mayPass(err) {
		b.broken = err
	}
	b.move()
}

func (b *board) move() {
	close(b.moved)
	b.moved = make(chan struct{})
}

func (b *board) put(key string, e entry) {
	if old, known := b.entries[key]; known && old.offset >= e.offset {
		return
	}
	b.entries[key] = e
	kind, name, _ := strings.Cut(key, "/")
	watched := kind+"/" == checkpointKey || kind+"/" == postKey
	for changed, prefixes := range b.watchers {
		if watched && slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(name, p) }) {
			wake.Up(changed)
		}
	}
}

func (b *board) record(key string, data []byte) *kgo.Record {
	return &kgo.Record{Topic: b.kafka, Key: []byte(key), Value: wrapValue(data)}
}

// wrote takes in a record of this process's that is stored for good.
func (b *board) wrote(r *kgo.Record) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if e := (entry{offset: r.Offset}); r.Offset >= b.next {
		if r.Value != nil {
			e.data = r.Value[1:]
		}
		b.put(string(r.Key), e)
	}
}

// get gives bytes that must not be changed.
func (b *board) get(key string) (data []byte, stamp int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if e := b.entries[key]; e.data != nil {
		return e.data, e.offset + 1
	}
	return nil, 0
}

// Sync implements [log.Cluster]. It waits for the transactions that are open to end.
func (l *Log) Sync(ctx context.Context) error { return l.catchUp(ctx, writtenOffset) }

func (l *Log) catchUp(ctx context.Context, to landmark) error {
	end, err := l.offset(ctx, boardTopic, 0, to)
	if err != nil {
		return err
	}
	b, limit := l.board, time.After(l.options.Session+sweepEvery+patience)
	for waited := false; ; waited = true {
		b.mu.Lock()
		next, moved, broken := b.next, b.moved, b.broken
		b.mu.Unlock()
		switch lost := l.Err(); {
		case next >= end:
			return nil
		case broken != nil:
			return broken
		case lost != nil && waited:
			return lost
		}
		select {
		case <-moved:
		case <-limit:
			b.mu.Lock()
			b.stuckBelow = end
			b.mu.Unlock()
			return fmt.Errorf("cannot read the Kafka topic %q to its end: it has no leader, or a transaction there stays open", b.kafka)
		case <-ctx.Done():
			return ctx.Err()
		case <-l.running.Done():
			return errClosed
		}
	}
}

// Stuck reports whether the board could not be read to its end, and still cannot. Nothing gets on meanwhile.
func (l *Log) Stuck() bool {
	l.board.mu.Lock()
	defer l.board.mu.Unlock()
	return l.board.next < l.board.stuckBelow
}

// pin writes to the board outside any transaction, and to this process's copy at once.
func (l *Log) pin(ctx context.Context, records ...*kgo.Record) error {
	if err := l.send(ctx, records...); err != nil {
		return err
	}
	for _, r := range records {
		l.board.wrote(r)
	}
	return nil
}

func (l *Log) send(ctx context.Context, records ...*kgo.Record) error {
	if len(records) == 0 {
		return nil
	}
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := l.client.ProduceSync(limited, records...).FirstErr(); errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return log.ErrUnreachable
	} else if err != nil {
		return fmt.Errorf("topic %q: %w", l.board.kafka, err)
	}
	return nil
}

// Post implements [log.Cluster]. The note comes back through the reader, so that none is seen before an earlier one.
func (l *Log) Post(ctx context.Context, name string, data []byte) (stamp int64, err error) {
	r := l.board.record(postKey+name, data)
	if err := l.send(ctx, r); err != nil {
		return 0, err
	}
	return r.Offset + 1, l.Sync(ctx)
}

// Posted implements [log.Cluster].
func (l *Log) Posted(name string) (data []byte, stamp int64) {
	data, stamp = l.board.get(postKey + name)
	return bytes.Clone(data), stamp
}

// Changes implements [log.Cluster].
func (l *Log) Changes(prefixes ...string) (changed <-chan struct{}, stop func()) {
	b, c := l.board, make(chan struct{}, 1)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.watchers[c] = slices.Clone(prefixes)
	return c, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.watchers, c)
	}
}

func (b *board) checkpoint(owner string, c *log.Checkpoint) (*kgo.Record, error) {
	if c.IsZero() {
		return b.record(checkpointKey+owner, nil), nil
	}
	data, err := json.Marshal(c)
	return b.record(checkpointKey+owner, data), err
}

// Checkpoint implements [log.Log].
func (l *Log) Checkpoint(owner string) (c log.Checkpoint, err error) {
	if data, _ := l.board.get(checkpointKey + owner); data != nil {
		if err := json.Unmarshal(data, &c); err != nil {
			return c, fmt.Errorf("%w: the checkpoint of %q: %w", log.ErrCorrupt, owner, err)
		}
	}
	return c, nil
}

// Owners implements [log.Log].
func (l *Log) Owners() ([]string, error) {
	return slices.Sorted(maps.Keys(l.board.under(checkpointKey, ""))), nil
}

// Posts gives the notes whose names have a prefix, as bytes that must not be changed.
func (l *Log) Posts(prefix string) map[string][]byte { return l.board.under(postKey, prefix) }

func (b *board) under(kind, prefix string) map[string][]byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	found := map[string][]byte{}
	for key, e := range b.entries {
		if name, is := strings.CutPrefix(key, kind); is && e.data != nil && strings.HasPrefix(name, prefix) {
			found[name] = e.data
		}
	}
	return found
}
