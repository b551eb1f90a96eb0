package queue

import (
	"hash/fnv"
	"slices"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/spelling"
)

const (
	// One step under a queue's lock looks at and takes no more events than these.
	lookStep = 32 << 10
	takeStep = 1024

	feedChunkBytes = 64 << 10
)

// feed is a queue's cursor in a topic.
type feed struct {
	stored cursor
	topic  *hub.Topic
	reader *log.Reader
	ahead  []event.Event // read, and not yet looked at
}

// cursor is the stored part of a feed.
type cursor struct {
	Topic   uint64  `json:"topic"`
	Offsets []int64 `json:"offsets"`
	// In the failed topic, a redrive reads the events whose Seq is below Until, which end at these offsets.
	Until uint64  `json:"until,omitempty"`
	Ends  []int64 `json:"ends,omitempty"`
}

// attachFeeds is called before each use, since a topic may have been deleted and created again.
func (q *Queue) attachFeeds(start hub.Start) error {
	if err := q.attach(&q.feed, q.config.From, start); err != nil {
		return err
	}
	return q.attach(&q.redrive, FailedTopic(q.id), hub.Start{})
}

// attach points a feed at a topic. It begins at start unless it was in that very topic before.
func (q *Queue) attach(f *feed, topic string, start hub.Start) error {
	t, err := q.log.FindTopic(topic)
	if err != nil {
		return err
	}
	if f.stored.Topic != t.ID {
		offsets := make([]int64, len(t.Partitions))
		for i, p := range t.Partitions {
			if offsets[i], err = start.In(p); err != nil {
				return err
			}
		}
		*f = feed{stored: cursor{Topic: t.ID, Offsets: offsets}}
		q.dirty = true
	}
	f.topic = t
	return nil
}

func (f *feed) backlog() (offsets int64) {
	for i, p := range f.topic.Partitions {
		offsets += p.Extent().Lag(f.stored.Offsets[i])
	}
	return offsets
}

// redriving counts the offsets that a redrive has yet to look at.
func (f *feed) redriving() (offsets int64) {
	for i, end := range f.stored.Ends {
		offsets += max(end-max(f.stored.Offsets[i], f.topic.Partitions[i].Extent().First), 0)
	}
	return offsets
}

// next moves the feed over one event, or gives nil when it has caught up.
func (q *Queue) next(f *feed) (*event.Event, error) {
	for len(f.ahead) == 0 {
		f.ahead = nil
		if f.reader == nil {
			from := make([]log.Position, len(f.stored.Offsets))
			for i, p := range f.topic.Partitions {
				from[i] = p.At(f.stored.Offsets[i])
			}
			f.reader = log.NewReader(q.log, from, log.ReadOptions{Until: f.stored.Until, ChunkBytes: feedChunkBytes})
		}
		chunk, err := f.reader.Next()
		if err == nil && chunk != nil {
			f.ahead, err = chunk.Events(nil)
		}
		if err != nil {
			f.reader = nil
			return nil, err
		}
		if chunk == nil {
			for i, at := range f.reader.Positions() {
				q.advance(f, int32(i), at.Offset) // over gaps
			}
			return nil, nil
		}
		for _, x := range chunk.Expired {
			q.counts.Expired += x.Count
			q.dirty = true
			beforeGap := func(e event.Event) bool { return e.Partition == x.Partition && e.Offset < x.Offset }
			if !slices.ContainsFunc(f.ahead, beforeGap) {
				q.advance(f, x.Partition, x.Offset)
			}
		}
	}
	e := &f.ahead[0]
	f.ahead = f.ahead[1:]
	q.advance(f, e.Partition, e.Offset+1)
	return e, nil
}

func (q *Queue) advance(f *feed, partition int32, to int64) {
	if to > f.stored.Offsets[partition] {
		f.stored.Offsets[partition], q.dirty = to, true
	}
}

// take makes messages of events until so many are ready. It reports whether it
// stopped only to let go of the lock.
func (q *Queue) take(wanted int) (more bool, err error) {
	if err := q.attachFeeds(hub.Start{}); err != nil {
		return false, err
	}
	for looked, taken := 0, 0; q.ready.Len() < wanted && len(q.messages) < MaxUnsettled; looked++ {
		if looked == lookStep || taken == takeStep {
			return true, nil
		}
		f := &q.feed
		if q.redrive.stored.Until != 0 {
			f = &q.redrive
		}
		e, err := q.next(f)
		switch {
		case err != nil:
			return false, err
		case e == nil && f == &q.feed:
			return false, nil
		case e == nil:
			f.stored.Until, f.stored.Ends = 0, nil // the redrive is over
			f.reader = nil
			q.dirty = true
		case q.admit(f, e):
			taken++
		}
	}
	return false, nil
}

// admit makes a message of e, unless the filter passes over it.
func (q *Queue) admit(f *feed, e *event.Event) bool {
	var failure error
	if q.config.Filter != nil {
		var wanted bool
		wanted, failure = q.config.Filter(q.original(e))
		if failure == nil && !wanted {
			return false
		}
	}
	m := &message{id: messageID{f.stored.Topic, e.Partition, e.Offset}, seq: e.Seq, keyHash: hashKey(q.original(e))}
	if q.messages[m.id] != nil { // the queue was pointed at another topic, and back
		return false
	}
	if failure != nil {
		m.rejected, m.reason = true, spelling.Shorten("the queue's filter failed: "+failure.Error(), maxReason)
	}
	q.messages[m.id] = m
	q.cache(m, e)
	q.markUnsaved(m)
	q.enter(m)
	return true
}

// hashKey stands for an event's key under FIFO. Two keys with one hash only wait for each other.
func hashKey(e *event.Event) uint64 {
	if e.Key == nil {
		return uint64(e.Partition)
	}
	h := fnv.New64a()
	h.Write(e.Key)
	return h.Sum64()
}
