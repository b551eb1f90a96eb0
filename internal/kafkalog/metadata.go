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

// metadataTopic is the compacted topic of checkpoints and notes. Deployments know it by this name.
const metadataTopic = log.InternalPrefix + "board"

// A key in the metadata topic is one of these and a name.
const (
	checkpointKey = "checkpoint/"
	postKey       = "post/"
	createdKey    = "created/" // a topic that Weir made, and so may alter
)

const (
	metadataWait = 2 * time.Second
	// abortInterval is how often Kafka looks for transactions that have timed out, unless it is told otherwise.
	abortInterval = 10 * time.Second
)

// metadata is this process's copy of the metadata topic.
//
// A record reaches it from the topic, and sooner if this process wrote it: an
// open transaction of any other process holds the reader back. Each entry
// keeps its offset, so that the reader never puts an older value over a newer.
type metadata struct {
	kafka string

	mu       sync.Mutex
	entries  map[string]entry
	next     int64         // the reader's offset
	progress chan struct{} // closed and replaced when next or failure changes, or the brokers are lost
	failure  error
	// stuckBelow is the end that a caller last waited for in vain.
	stuckBelow int64
	watchers   map[chan struct{}][]string
}

type entry struct {
	data   []byte // nil for a removal that the reader has not met yet
	offset int64
}

func (l *Log) openMetadata() error {
	l.metadata = &metadata{
		kafka:    l.names.topic(metadataTopic),
		entries:  map[string]entry{},
		progress: make(chan struct{}),
		watchers: map[chan struct{}][]string{},
	}
	if err := l.Declare(log.TopicConfig{Name: metadataTopic, Partitions: 1, Compact: true}); err != nil {
		return err
	}
	client, err := l.newClient()
	if err != nil {
		return err
	}
	l.tasks.Go(func() {
		defer client.Close()
		l.followMetadata(client)
	})
	// Read only as far as the stable offset: it may be this process's own claim that aborts an open transaction.
	if err := l.catchUp(l.running, stableOffset); err != nil {
		return err
	}
	if l.metadata.identity() != nil {
		return nil
	}
	return l.writeMetadata(l.running, l.metadata.record(createdKey+metadataTopic, []byte(rand.Text())))
}

// identity tells this cluster from another, even where topics have no ids.
func (m *metadata) identity() []byte {
	data, _ := m.get(createdKey + metadataTopic)
	return data
}

// followMetadata always has a fetch under way, so it also notices that the brokers have gone or come back.
func (l *Log) followMetadata(client *kgo.Client) {
	at := log.Position{Topic: metadataTopic}
	for failures := 0; l.running.Err() == nil; {
		var fetched log.Fetched
		wait := metadataWait
		if failures > 0 {
			wait = 0 // to say at once that the brokers are back
		}
		ctx, cancel := context.WithTimeout(l.running, metadataWait+retryTimeout/3)
		err := l.askLeaderOnce(ctx, at, func(ctx context.Context, t *topic) (err error) {
			fetched, err = l.fetch(ctx, client, t, at, fetchOptions{maxBytes: defaultFetch, wait: wait})
			return err
		})
		cancel()
		if err == nil {
			l.setReachable(nil)
			err = l.metadata.advance(fetched)
		}
		if err == nil {
			at.Offset, failures = fetched.Next, 0
			continue
		}
		failures++
		l.probe()
		l.metadata.fail(err)
		_ = wake.After(l.running, backoff(failures)) // the loop ends with the log
	}
}

func (l *Log) probe() {
	ctx, cancel := context.WithTimeout(l.running, retryTimeout/3)
	defer cancel()
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{}
	if _, err := request.RequestWith(ctx, l.client); l.running.Err() == nil {
		l.setReachable(err)
	}
}

func (m *metadata) advance(fetched log.Fetched) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for i := range fetched.Events {
		e := &fetched.Events[i]
		data, err := unwrapValue(e)
		if err != nil {
			return err
		}
		key := string(e.Key)
		m.put(key, entry{bytes.Clone(data), e.Offset})
		isRemoved := data == nil && m.entries[key].offset == e.Offset
		if isRemoved {
			delete(m.entries, key)
		}
	}
	m.next, m.failure = fetched.Next, nil
	m.signal()
	return nil
}

func (m *metadata) fail(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !isRetriable(err) {
		m.failure = err
	}
	m.signal()
}

func (m *metadata) signal() {
	close(m.progress)
	m.progress = make(chan struct{})
}

func (m *metadata) put(key string, e entry) {
	if old, known := m.entries[key]; known && old.offset >= e.offset {
		return
	}
	m.entries[key] = e
	kind, name, _ := strings.Cut(key, "/")
	watched := kind+"/" == checkpointKey || kind+"/" == postKey
	for changed, prefixes := range m.watchers {
		if watched && slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(name, p) }) {
			wake.Up(changed)
		}
	}
}

func (m *metadata) record(key string, data []byte) *kgo.Record {
	return &kgo.Record{Topic: m.kafka, Key: []byte(key), Value: wrapValue(data)}
}

// putOwn takes in a record of this process's that is stored for good.
func (m *metadata) putOwn(r *kgo.Record) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if r.Offset < m.next {
		return // the reader has had it
	}
	e := entry{offset: r.Offset}
	if r.Value != nil {
		e.data = r.Value[1:]
	}
	m.put(string(r.Key), e)
}

// get gives bytes that must not be changed.
func (m *metadata) get(key string) (data []byte, stamp int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if e := m.entries[key]; e.data != nil {
		return e.data, e.offset + 1
	}
	return nil, 0
}

// Sync implements [log.Cluster]. It waits for the transactions that are open to end.
func (l *Log) Sync(ctx context.Context) error { return l.catchUp(ctx, writtenOffset) }

func (l *Log) catchUp(ctx context.Context, to offsetSpec) error {
	end, err := l.offset(ctx, metadataTopic, 0, to)
	if err != nil {
		return err
	}
	m, limit := l.metadata, time.After(l.options.Session+abortInterval+retryTimeout)
	for waited := false; ; waited = true {
		m.mu.Lock()
		next, progress, failure := m.next, m.progress, m.failure
		m.mu.Unlock()
		switch lost := l.Err(); {
		case next >= end:
			return nil
		case failure != nil:
			return failure
		case lost != nil && waited:
			return lost
		}
		select {
		case <-progress:
		case <-limit:
			m.mu.Lock()
			m.stuckBelow = end
			m.mu.Unlock()
			return fmt.Errorf("cannot read the Kafka topic %q to its end: "+
				"it has no leader, or a transaction there stays open", m.kafka)
		case <-ctx.Done():
			return ctx.Err()
		case <-l.running.Done():
			return errClosed
		}
	}
}

// Stuck reports whether the metadata topic could not be read to its end, and still cannot.
// All work waits meanwhile.
func (l *Log) Stuck() bool {
	l.metadata.mu.Lock()
	defer l.metadata.mu.Unlock()
	return l.metadata.next < l.metadata.stuckBelow
}

// writeMetadata writes to the metadata topic outside any transaction, and to this process's copy at once.
func (l *Log) writeMetadata(ctx context.Context, records ...*kgo.Record) error {
	if err := l.send(ctx, records...); err != nil {
		return err
	}
	for _, r := range records {
		l.metadata.putOwn(r)
	}
	return nil
}

func (l *Log) send(ctx context.Context, records ...*kgo.Record) error {
	if len(records) == 0 {
		return nil
	}
	limited, cancel := context.WithTimeout(ctx, retryTimeout)
	defer cancel()
	err := l.client.ProduceSync(limited, records...).FirstErr()
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return log.ErrUnreachable
	}
	if err != nil {
		return fmt.Errorf("topic %q: %w", l.metadata.kafka, err)
	}
	return nil
}

// Post implements [log.Cluster]. The note comes back through the reader,
// so that none is seen before an earlier one.
func (l *Log) Post(ctx context.Context, name string, data []byte) (stamp int64, err error) {
	r := l.metadata.record(postKey+name, data)
	if err := l.send(ctx, r); err != nil {
		return 0, err
	}
	return r.Offset + 1, l.Sync(ctx)
}

// Posted implements [log.Cluster].
func (l *Log) Posted(name string) (data []byte, stamp int64) {
	data, stamp = l.metadata.get(postKey + name)
	return bytes.Clone(data), stamp
}

// Changes implements [log.Cluster].
func (l *Log) Changes(prefixes ...string) (changed <-chan struct{}, stop func()) {
	m, c := l.metadata, make(chan struct{}, 1)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.watchers[c] = slices.Clone(prefixes)
	return c, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.watchers, c)
	}
}

func (m *metadata) checkpoint(owner string, c *log.Checkpoint) (*kgo.Record, error) {
	if c.IsZero() {
		return m.record(checkpointKey+owner, nil), nil
	}
	data, err := json.Marshal(c)
	return m.record(checkpointKey+owner, data), err
}

// Checkpoint implements [log.Log].
func (l *Log) Checkpoint(owner string) (c log.Checkpoint, err error) {
	if data, _ := l.metadata.get(checkpointKey + owner); data != nil {
		if err := json.Unmarshal(data, &c); err != nil {
			return c, fmt.Errorf("%w: the checkpoint of %q: %w", log.ErrCorrupt, owner, err)
		}
	}
	return c, nil
}

// Owners implements [log.Log].
func (l *Log) Owners() ([]string, error) {
	return slices.Sorted(maps.Keys(l.metadata.list(checkpointKey, ""))), nil
}

// Posts gives the notes whose names have a prefix, as bytes that must not be changed.
func (l *Log) Posts(prefix string) map[string][]byte { return l.metadata.list(postKey, prefix) }

func (m *metadata) list(kind, prefix string) map[string][]byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	found := map[string][]byte{}
	for key, e := range m.entries {
		if name, is := strings.CutPrefix(key, kind); is && e.data != nil && strings.HasPrefix(name, prefix) {
			found[name] = e.data
		}
	}
	return found
}
