package kafkalog

import (
	"bytes"
	"cmp"
	"context"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/log"
)

// Keys in the metadata topic, each followed by a topic's name.
const (
	heldKey    = "held/"    // its retention by age is off; the value is Hold's note
	lastingKey = "lasting/" // its default retention is for ever
)

// owns reports whether Weir created the topic, and so may alter it.
func (l *Log) owns(t *topic) bool {
	creator, _ := l.metadata.get(createdKey + t.Name)
	return isHidden(t.Name) || bytes.Equal(creator, t.identity())
}

// Held gives the note with which a topic is held, or nil.
func (l *Log) Held(name string) []byte {
	note, _ := l.metadata.get(heldKey + name)
	return note
}

// Hold keeps the brokers from removing a declared topic's events by age, until it is called with a nil note.
// It does nothing to a topic that Weir did not create. Any process may call it, and should go on doing so
// while the hold is needed, as two that disagree for a moment may overwrite each other.
func (l *Log) Hold(ctx context.Context, name string, note []byte) error {
	t := l.cached(name)
	if t == nil || t.Retention == 0 || !l.owns(t) {
		return nil
	}
	if note == nil && l.Held(name) == nil {
		return nil // there is no hold to release
	}
	retention := "-1"
	if note == nil {
		retention = strconv.FormatInt(max(t.Retention.Milliseconds(), 1), 10)
	}
	err := l.alter(ctx, t, kadm.AlterConfig{Op: kadm.SetConfig, Name: retentionMs, Value: &retention})
	if err != nil || bytes.Equal(note, l.Held(name)) {
		return err
	}
	return l.writeMetadata(ctx, l.metadata.record(heldKey+name, note))
}

func (l *Log) alter(ctx context.Context, t *topic, changes ...kadm.AlterConfig) error {
	return l.retry(ctx, func(ctx context.Context) error {
		responses, err := kadm.NewClient(l.client).AlterTopicConfigs(ctx, changes, t.kafka)
		response, missing := responses.On(t.kafka, nil)
		return cmp.Or(err, missing, response.Err)
	})
}

// keepLasting gives configs with no default retention for the topics that have been
// lasting, and the records that keep the metadata topic up to date on which those are.
func (l *Log) keepLasting(configs []log.TopicConfig) (kept []log.TopicConfig, notes []*kgo.Record) {
	for _, c := range configs {
		note, _ := l.metadata.get(lastingKey + c.Name)
		wasLasting := note != nil
		switch {
		case wasLasting && c.RetentionIsDefault:
			c.Retention = 0
		case wasLasting && !c.IsLasting():
			notes = append(notes, l.metadata.record(lastingKey+c.Name, nil))
		case !wasLasting && c.IsLasting():
			notes = append(notes, l.metadata.record(lastingKey+c.Name, []byte("yes")))
		}
		kept = append(kept, c)
	}
	return kept, notes
}

// ProgressGroup names the consumer group in which TellProgress shows a part's positions, where there is no prefix.
func ProgressGroup(namespace, part string) string { return newNames("", namespace).progressGroup(part) }

func (n names) progressGroup(part string) string { return n.own("read." + part) }

// TellProgress commits a part's positions in users' topics to a consumer group, where a hub's retention looks for them.
func (l *Log) TellProgress(ctx context.Context, part string, positions []log.Position) error {
	var offsets kadm.Offsets
	for _, at := range positions {
		if !isHidden(at.Topic) {
			offsets.AddOffset(l.names.topic(at.Topic), at.Partition, at.Offset, -1)
		}
	}
	if len(offsets) == 0 {
		return nil
	}
	return l.retry(ctx, func(ctx context.Context) error {
		return kadm.NewClient(l.client).CommitAllOffsets(ctx, l.names.progressGroup(part), offsets)
	})
}
