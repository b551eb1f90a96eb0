package hub

import (
	"cmp"
	"errors"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/store"
)

type queueRecord struct {
	Feed    cursor      `json:"feed"`
	Redrive cursor      `json:"redrive"`
	Counts  QueueCounts `json:"counts"`
}

// hopelessMark stands for a message's attempts when the filter has failed on it.
const hopelessMark = -1

func (q *Queue) key(kind byte) key { return q.namespace.key(kind).name(q.name) }

func (q *Queue) messageKey(id messageID) key { return id.append(q.key(kindMessage)) }

func (q *Queue) record(counts QueueCounts) store.Entry {
	value, _ := json.Marshal(queueRecord{q.feed.cursor, q.redrive.cursor, counts}) // numbers cannot fail
	q.namespace.hub.litter.Add(int64(len(value)))
	return store.Record(q.key(kindQueue), value)
}

func (q *Queue) unsavedMessages() []store.Entry {
	entries := make([]store.Entry, 0, len(q.unsaved)+1)
	for id := range q.unsaved {
		m := q.messages[id]
		if m == nil {
			entries = append(entries, store.Delete(q.messageKey(id)))
			continue
		}
		attempts := int64(m.attempts)
		if m.hopeless {
			attempts = hopelessMark
		}
		entries = append(entries, store.Record(q.messageKey(id),
			make(key, 0, 40).u64(m.seq).u64(m.lane).i64(attempts).i64(int64(m.due)).u64(m.nonce).text(m.reason)))
	}
	return entries
}

// save queues all that has changed, as one job.
func (q *Queue) save() (wait func() error) {
	if !q.dirty {
		return func() error { return nil }
	}
	entries := append(q.unsavedMessages(), q.record(q.counts))
	clear(q.unsaved)
	q.dirty = false
	return q.namespace.hub.store.Start(store.Job{
		Entries: entries,
		Prepare: func(entries []store.Entry) ([]store.Entry, error) { return entries, q.refusal() },
		Done: func(err error) {
			if err != nil {
				q.refused.Store(&err)
			}
		},
	})
}

func (q *Queue) refusal() error {
	if err := q.refused.Load(); err != nil {
		return *err
	}
	return nil
}

// catchUp goes back to what is stored, if a save has been refused.
func (q *Queue) catchUp() error {
	if q.refusal() == nil {
		return nil
	}
	if err := q.namespace.hub.store.Write(); err != nil { // for the saves that are under way
		return err
	}
	feed, redrive := q.feed, q.redrive
	if err := cmp.Or(q.load(), q.attachFeeds(q.config.start())); err != nil {
		q.feed, q.redrive = feed, redrive // which Status can still describe
		return err
	}
	q.arrange()
	q.refused.Store(nil)
	return nil
}

func (q *Queue) load() error {
	s := q.namespace.hub.store
	var r queueRecord
	value, err := s.Get(q.key(kindQueue))
	if err == nil {
		err = json.Unmarshal(value, &r)
	}
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return asCorrupt(err)
	}
	q.feed, q.redrive, q.counts, q.held = feed{cursor: r.Feed}, feed{cursor: r.Redrive}, r.Counts, 0
	q.messages, q.unsaved = map[messageID]*message{}, map[messageID]struct{}{}
	return asCorrupt(s.Records(q.key(kindMessage), func(suffix, value []byte) error {
		k, f := fields(suffix), fields(value)
		m := &message{id: k.messageID(), seq: f.u64(), lane: f.u64(), attempts: int(f.i64()), due: event.Time(f.i64()), nonce: f.u64()}
		m.reason, m.hopeless, m.attempts = string(f), m.attempts == hopelessMark, max(m.attempts, 0)
		q.messages[m.id] = m
		return nil
	}))
}
