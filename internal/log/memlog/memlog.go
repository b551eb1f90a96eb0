// Package memlog is a log.Log in memory, which can be told to misbehave in
// every way that the contract allows.
package memlog

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sort"
	"strings"
	"sync"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
)

// Log keeps everything until Trim is called: it applies neither retention nor compaction.
type Log struct {
	now      func() time.Time
	watchers log.Watchers

	mu          sync.Mutex
	topics      map[string]*topic // by name in lower case
	head        uint64
	arrived     event.Time
	epochs      map[string]uint64
	checkpoints map[string]log.Checkpoint
	blobs       map[log.BlobID][]byte
	faults      Faults
	random      *rand.Rand
}

type topic struct {
	log.Topic
	partitions []partition
}

type partition struct {
	first, next int64
	batches     []*log.Batch
}

// Faults says how a Log misbehaves. Only commits under a lease are made to fail.
type Faults struct {
	Seed         uint64
	Gaps         bool // leave offsets unused after batches
	FenceOneIn   int  // fence this share of commits; 0 is none
	LoseAckOneIn int  // answer this share with ErrUnknown, having stored half of them
}

// New gives an empty log whose events arrive at the times that now gives.
func New(now func() time.Time) *Log {
	return &Log{
		now: now, head: 1, arrived: event.MinTime,
		topics: map[string]*topic{}, epochs: map[string]uint64{},
		checkpoints: map[string]log.Checkpoint{}, blobs: map[log.BlobID][]byte{},
	}
}

// SetFaults holds for all later commits.
func (l *Log) SetFaults(f Faults) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.faults, l.random = f, rand.New(rand.NewPCG(f.Seed, 0))
}

// Trim removes the events before a position, as retention would.
func (l *Log) Trim(to log.Position) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	p, err := l.partition(to.Topic, to.Partition)
	if err != nil {
		return err
	}
	p.first = min(max(p.first, to.Offset), p.next)
	p.batches = slices.Clone(p.from(p.first))
	return nil
}

// from gives the batches from the one that holds or follows an offset.
func (p *partition) from(offset int64) []*log.Batch {
	return p.batches[sort.Search(len(p.batches), func(i int) bool { return p.batches[i].LastOffset >= offset }):]
}

// Declare implements log.Log.
func (l *Log) Declare(c log.TopicConfig) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if t := l.topics[strings.ToLower(c.Name)]; t != nil {
		if err := c.Check(&t.Topic); err != nil {
			return err
		}
		t.TopicConfig = c
		return nil
	}
	if err := c.Check(nil); err != nil {
		return err
	}
	l.topics[strings.ToLower(c.Name)] = &topic{
		Topic:      log.Topic{TopicConfig: c, ID: uint64(len(l.topics) + 1)},
		partitions: make([]partition, c.Partitions),
	}
	return nil
}

func (l *Log) topic(name string) (*topic, error) {
	t := l.topics[strings.ToLower(name)]
	if t == nil || t.Name != name {
		return nil, fmt.Errorf("%w: %q", log.ErrNoTopic, name)
	}
	return t, nil
}

func (l *Log) partition(name string, number int32) (*partition, error) {
	t, err := l.topic(name)
	if err != nil {
		return nil, err
	}
	if number < 0 || number >= t.Partitions {
		return nil, fmt.Errorf("%w: %d in topic %q", log.ErrNoPartition, number, name)
	}
	return &t.partitions[number], nil
}

// Topic implements log.Log.
func (l *Log) Topic(name string) (log.Topic, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	t, err := l.topic(name)
	if err != nil {
		return log.Topic{}, err
	}
	return t.Topic, nil
}

// Head implements log.Log.
func (l *Log) Head() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.head
}

// Bounds implements log.Log.
func (l *Log) Bounds(topic string, partition int32) (first, next int64, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	p, err := l.partition(topic, partition)
	if err != nil {
		return 0, 0, err
	}
	return p.first, p.next, nil
}

// Follow implements [log.Log].
func (l *Log) Follow(from []log.Position, options log.ReadOptions) log.Follower {
	return log.NewReader(l, from, options)
}

// Read implements log.Log.
func (l *Log) Read(from log.Position, maxBytes int) (log.Fetch, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	p, err := l.partition(from.Topic, from.Partition)
	if err != nil {
		return log.Fetch{}, err
	}
	f := log.Fetch{Expired: max(p.first-from.Offset, 0)}
	for _, b := range p.from(max(from.Offset, p.first)) {
		f.Batches = append(f.Batches, b)
		maxBytes -= b.Size()
		if maxBytes <= 0 {
			break
		}
	}
	if len(f.Batches) == 0 {
		f.End = p.next
	}
	return f, nil
}

// Watch implements log.Log.
func (l *Log) Watch(topics ...string) (changed <-chan struct{}, stop func()) {
	return l.watchers.Watch(topics...)
}

// Claim implements log.Log.
func (l *Log) Claim(owner string) (log.Lease, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.epochs[owner]++
	return log.Lease{Owner: owner, Epoch: l.epochs[owner]}, nil
}

// Checkpoint implements log.Log.
func (l *Log) Checkpoint(owner string) (log.Checkpoint, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.checkpoints[owner].Clone(), nil
}

// Owners implements log.Log.
func (l *Log) Owners() ([]string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Sorted(maps.Keys(l.checkpoints)), nil
}

// Blob implements log.Log.
func (l *Log) Blob(id log.BlobID) ([]byte, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	data, ok := l.blobs[id]
	if !ok {
		return nil, fmt.Errorf("%w: %d of %q", log.ErrNoBlob, id.Number, id.Space)
	}
	return slices.Clone(data), nil
}

// Blobs implements log.Log.
func (l *Log) Blobs() ([]log.BlobID, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Keys(l.blobs)), nil
}

type outcome struct {
	receipt log.Receipt
	err     error
}

func (o outcome) Wait() (log.Receipt, error) { return o.receipt, o.err }

// Commit implements log.Log. It has taken effect by the time it returns.
func (l *Log) Commit(c log.Commit) log.Pending {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c.Lease == (log.Lease{}) {
		if c.Checkpoint != nil {
			return outcome{err: errors.New("a checkpoint needs a lease")}
		}
		return l.store(c)
	}
	if c.Lease.Epoch == 0 || c.Lease.Epoch != l.epochs[c.Lease.Owner] {
		return outcome{err: log.ErrFenced}
	}
	var o outcome
	switch {
	case l.oneIn(l.faults.FenceOneIn):
		o.err = log.ErrFenced
	case l.oneIn(l.faults.LoseAckOneIn):
		if l.oneIn(2) {
			l.store(c)
		}
		o.err = log.ErrUnknown
	default:
		o = l.store(c)
	}
	if o.err != nil {
		l.epochs[c.Lease.Owner]++
	}
	return o
}

func (l *Log) oneIn(n int) bool { return n > 0 && l.random.IntN(n) == 0 }

func (l *Log) store(c log.Commit) outcome {
	batches := c.Events.Batches()
	partitions := make([]*partition, len(batches))
	for i, b := range batches {
		var err error
		if partitions[i], err = l.partition(b.Topic, b.Partition); err != nil {
			return outcome{err: err}
		}
	}
	l.arrived = max(l.arrived, event.TimeOf(l.now()))
	receipt := log.Receipt{Seq: l.head, Arrived: l.arrived}
	started := map[*partition]bool{}
	for i, b := range batches {
		p := partitions[i]
		if !started[p] {
			started[p] = true
			receipt.Starts = append(receipt.Starts, log.Position{Topic: b.Topic, Partition: b.Partition, Offset: p.next})
		}
		p.batches = append(p.batches, b.Stamp(p.next, l.head, l.arrived))
		p.next += int64(b.Count)
		if l.faults.Gaps {
			p.next += l.random.Int64N(3)
		}
		l.watchers.Notify(b.Topic)
	}
	l.head += uint64(c.Events.Len())

	if c.Checkpoint != nil {
		l.checkpoints[c.Lease.Owner] = c.Checkpoint.Clone()
		if c.Checkpoint.IsZero() {
			delete(l.checkpoints, c.Lease.Owner)
		}
	}
	for _, blob := range c.Put {
		l.blobs[blob.ID] = slices.Clone(blob.Data)
	}
	for _, id := range c.Drop {
		delete(l.blobs, id)
	}
	return outcome{receipt: receipt}
}
