package queue

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/store"
)

// The headers of a dead letter.
const (
	headerReason = "weir-reason"
	headerOrigin = "weir-origin"
)

const (
	maxReason      = 400 // bytes, which keeps a message's record small enough to be deleted safely
	deadLetterStep = 512
)

// expireLocks ends the locks and delays that have run out, and dead-letters what has no attempts left.
func (q *Queue) expireLocks() error {
	// This need not be saved: after a restart the same locks run out again.
	for now := q.now(); q.timed.Len() > 0 && q.timed.messages[0].due <= now; {
		m := q.timed.messages[0]
		if m.nonce != 0 {
			m.reason = "its lock ran out"
		}
		m.nonce, m.due = 0, 0
		q.schedule(m)
	}
	for len(q.dead) > 0 {
		if err := q.deadLetterSome(); err != nil {
			return fmt.Errorf("queue %q cannot write to %q: %w", q.id, FailedTopic(q.id), err)
		}
	}
	return nil
}

// deadLetterSome moves some dead messages to the failed topic, in the commit that removes
// them. That commit can be refused, so memory changes only after it.
func (q *Queue) deadLetterSome() error {
	failed, err := q.log.FindTopic(FailedTopic(q.id))
	if err != nil {
		return err
	}
	var (
		config = failed.Config()
		draft  = log.NewDraft("queue/" + q.id)
		counts = q.counts
		moved  []*message
	)
	for _, m := range q.dead[:min(len(q.dead), deadLetterStep)] {
		e, err := q.eventOf(m)
		if err != nil {
			return err
		}
		moved = append(moved, m)
		if e == nil {
			counts.Expired++
			continue
		}
		counts.Failed++
		draft.Topic(failed.Name).Add(config.Hash.Partition(e.Key, config.Partitions), q.deadLetterOf(m, e))
		if draft.Size() >= MaxReceiveBytes {
			break
		}
	}
	entries := append(q.unsavedMessages(), q.record(counts))
	for _, m := range moved {
		entries = append(entries, store.Delete(q.messageKey(m.id)))
	}
	pending := q.log.CommitWith(log.Commit{Events: draft.Seal()}, hub.Attachment{Entries: entries, Check: q.refusal})
	if _, err := pending.Wait(); err != nil {
		return err
	}
	q.counts, q.dead = counts, q.dead[len(moved):]
	for _, m := range moved {
		q.remove(m)
	}
	clear(q.unsaved)
	q.dirty = false
	return nil
}

func (q *Queue) deadLetterOf(m *message, stored *event.Event) *event.Event {
	reason := m.reason
	if !m.rejected {
		reason = fmt.Sprintf("out of attempts after %d: %s", m.attempts, reason)
	}
	e := *q.original(stored)
	e.HasTime = true
	e.Headers = append(slices.Clip(e.Headers),
		event.Header{Name: headerReason, Value: []byte(reason)},
		event.Header{Name: headerOrigin, Value: fmt.Appendf(nil, "%s/%d/%d", e.Topic, e.Partition, e.Offset)})
	return &e
}

// original undoes deadLetterOf: it gives a dead letter of this queue the headers and position that it
// had in its topic. It gives any other event as it is.
func (q *Queue) original(e *event.Event) *event.Event {
	own := len(e.Headers) - 2
	hasHeaders := own >= 0 && e.Headers[own].Name == headerReason && e.Headers[own+1].Name == headerOrigin
	if !hasHeaders || e.Topic != FailedTopic(q.id) {
		return e
	}
	restored := *e
	restored.Headers = e.Headers[:own:own]
	origin := string(e.Headers[own+1].Value)
	topic := path.Dir(path.Dir(origin))
	if _, err := fmt.Sscanf(strings.TrimPrefix(origin, topic), "/%d/%d", &restored.Partition, &restored.Offset); err != nil {
		return e
	}
	restored.Topic = topic
	return &restored
}

// Redrive feeds the dead letters that have come since the last redrive to this
// queue, and to no other reader, each with all its attempts. It gives their number.
func (q *Queue) Redrive() (count int64, err error) {
	err = q.change(func() error {
		if err := q.expireLocks(); err != nil {
			return err
		}
		f := &q.redrive
		if err := q.attachFeeds(hub.Start{}); err != nil {
			return err
		}
		before := f.redriving()
		f.stored.Until, f.stored.Ends = f.topic.Ends()
		count = f.redriving() - before
		f.reader, f.ahead = nil, nil
		q.dirty = true
		q.wake()
		return nil
	})
	return count, err
}
