package kafkalog

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/wake"
)

const (
	busyPoll = 20 * time.Millisecond
	idlePoll = 100 * time.Millisecond
	// busyFor is how long polling stays quick after a change.
	busyFor = time.Second
	// boundsLifetime is long enough for a caller to go through a topic's partitions with one answer.
	boundsLifetime = 5 * time.Millisecond
)

// poller looks for commits to the topics that are watched.
type poller struct {
	watchers log.Watchers
	wake     chan struct{}

	mu      sync.Mutex
	watched map[string]int
	bounds  map[string]bounds
}

type bounds struct {
	extents []log.Extent
	at      time.Time
}

func (p *poller) init() {
	p.wake, p.watched, p.bounds = make(chan struct{}, 1), map[string]int{}, map[string]bounds{}
}

// invalidate is called when this process has changed some topic.
func (p *poller) invalidate() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.bounds = map[string]bounds{} // an answer on its way goes to the old map
	wake.Up(p.wake)
}

func (p *poller) count(topics []string, by int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, name := range topics {
		p.watched[name] += by
		if p.watched[name] == 0 {
			delete(p.watched, name)
		}
	}
}

// Watch implements [log.Log]. It may also signal when nothing has changed.
func (l *Log) Watch(topics ...string) (changed <-chan struct{}, stop func()) {
	p, topics := &l.poller, slices.Clone(topics)
	changed, unwatch := p.watchers.Watch(topics...)
	p.count(topics, 1)
	wake.Up(p.wake)
	return changed, sync.OnceFunc(func() {
		unwatch()
		p.count(topics, -1)
	})
}

func (l *Log) poll() {
	p := &l.poller
	var last map[string][]int64
	for active := time.Now(); l.running.Err() == nil; {
		p.mu.Lock()
		topics := slices.Collect(maps.Keys(p.watched))
		p.mu.Unlock()
		ctx, cancel := context.WithTimeout(l.running, retryTimeout)
		stable, err := l.offsets(ctx, topics, stableOffset)
		cancel()
		for name, offsets := range stable {
			if !slices.Equal(offsets, last[name]) {
				active = time.Now()
				p.watchers.Notify(name)
			}
		}
		last = stable
		wait := idlePoll
		if err == nil && time.Since(active) < busyFor {
			wait = busyPoll
		}
		select {
		case <-p.wake:
			active = time.Now()
		case <-time.After(wait):
		case <-l.running.Done():
		}
	}
}

// Bounds implements [log.Log]. It asks the brokers, unless it has just done so.
func (l *Log) Bounds(topic string, partition int32) (first, next int64, err error) {
	if err := l.Err(); err != nil {
		return 0, 0, err
	}
	p := &l.poller
	p.mu.Lock()
	known := p.bounds
	b := known[topic]
	p.mu.Unlock()
	if time.Since(b.at) > boundsLifetime {
		extents, err := l.Extents(l.running, topic)
		if err != nil {
			return 0, 0, err
		}
		b = bounds{extents[topic], time.Now()}
		p.mu.Lock()
		known[topic] = b
		p.mu.Unlock()
	}
	if partition < 0 || int(partition) >= len(b.extents) {
		return 0, 0, noPartition(topic, partition)
	}
	return b.extents[partition].First, b.extents[partition].Written, nil
}

func noPartition(topic string, partition int32) error {
	return permanent{fmt.Errorf("%w: %d in topic %q", log.ErrNoPartition, partition, topic)}
}
