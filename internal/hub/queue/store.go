package queue

import (
	"cmp"
	"errors"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/hub/layout"
	"github.com/weir/weir/internal/store"
)

type queueRecord struct {
	Feed    cursor `json:"feed"`
	Redrive cursor `json:"redrive"`
	Counts  Counts `json:"counts"`
}

// rejectedMark is stored for the attempts of a message that was rejected, or on which the filter failed.
const rejectedMark = -1

func (q *Queue) key(kind byte) layout.Key { return q.env.Keys.Key(kind).Name(q.id) }

func (q *Queue) messageKey(id messageID) layout.Key { return id.append(q.key(layout.KindMessage)) }

func (q *Queue) record(counts Counts) store.Entry {
	value, _ := json.Marshal(queueRecord{q.feed.stored, q.redrive.stored, counts}) // numbers cannot fail
	q.env.Garbage.Add(int64(len(value)))
	return store.Record(q.key(layout.KindQueue), value)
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
		if m.rejected {
			attempts = rejectedMark
		}
		entries = append(entries, store.Record(q.messageKey(id),
			make(layout.Key, 0, 40).U64(m.seq).U64(m.keyHash).I64(attempts).I64(int64(m.due)).U64(m.nonce).Text(m.reason)))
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
	return q.env.Store.Start(store.Job{
		Entries: entries,
		Prepare: func(entries []store.Entry) ([]store.Entry, error) { return entries, q.refusal() },
		Done: func(err error) {
			if err != nil {
				q.refused.Store(&err)
			}
		},
	})
}

// refusal gives the error of a refused save, until the queue has been loaded again.
func (q *Queue) refusal() error {
	if err := q.refused.Load(); err != nil {
		return *err
	}
	return nil
}

// reloadIfRefused goes back to what is stored, if a save has been refused.
func (q *Queue) reloadIfRefused() error {
	if q.refusal() == nil {
		return nil
	}
	if err := q.env.Store.Write(); err != nil { // for the saves that are under way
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
	s := q.env.Store
	var r queueRecord
	value, err := s.Get(q.key(layout.KindQueue))
	if err == nil {
		err = json.Unmarshal(value, &r)
	}
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return hub.AsCorrupt(err)
	}
	q.feed, q.redrive = feed{stored: r.Feed}, feed{stored: r.Redrive}
	q.counts = r.Counts
	q.cachedBytes = 0
	q.messages, q.unsaved = map[messageID]*message{}, map[messageID]struct{}{}
	return hub.AsCorrupt(s.Records(q.key(layout.KindMessage), func(suffix, value []byte) error {
		k, f := layout.Fields(suffix), layout.Fields(value)
		m := &message{
			id: readMessageID(&k), seq: f.U64(), keyHash: f.U64(),
			attempts: int(f.I64()), due: event.Time(f.I64()), nonce: f.U64(),
		}
		m.reason = string(f)
		m.rejected = m.attempts == rejectedMark
		m.attempts = max(m.attempts, 0)
		q.messages[m.id] = m
		return nil
	}))
}
