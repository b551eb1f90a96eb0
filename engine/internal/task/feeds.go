package task

import (
	"slices"
	"time"

	"github.com/weir/weir/engine/internal/aside"
	"github.com/weir/weir/engine/internal/stream"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
)

// feed is one topic that a pipeline reads, and why.
type feed struct {
	topic       string
	kind        feedKind
	*plan.Input // the topic itself or, for marks, the one that they are about
}

type feedKind uint8

const (
	timedEvents feedKind = iota // of from or a join; they move a clock
	tableEvents                 // only looked up
	writersMarks
	redriven
)

func feeds(p *plan.Pipeline) []feed {
	var all []feed
	for _, in := range p.Inputs {
		name := in.Topic.Name
		if !p.Clocked(name) {
			all = append(all, feed{name, tableEvents, in})
			continue
		}
		all = append(all, feed{name, timedEvents, in})
		if len(in.Writers) > 0 {
			all = append(all, feed{marksTopic(name), writersMarks, in})
		}
	}
	return append(all, feed{topic: aside.ReturnTopic(p.ID), kind: redriven})
}

// begin is where a pipeline that has not read f before starts.
func (f feed) begin(l log.Log, p *plan.Pipeline) (*stream.Place, error) {
	return stream.Begin(l, f.topic, f.kind == redriven || p.StartLatest && f.kind != tableEvents)
}

// JournalTopic has the moves that silence and flushes made in one pipeline.
func JournalTopic(pipeline string) string { return log.InternalPrefix + "journal." + pipeline }

// marksTopic has the clocks of a topic's writers. Its events are numbered along
// with the topic's, so every reader meets each clock at the same place.
func marksTopic(topic string) string { return log.InternalPrefix + "clock." + topic }

// HiddenTopics lists the topics that p needs beside those of its file.
func HiddenTopics(p *plan.Pipeline) []log.TopicConfig {
	var topics []log.TopicConfig
	add := func(name string, retention time.Duration) {
		topics = append(topics, log.TopicConfig{Name: name, Partitions: 1, Retention: retention})
	}
	for _, in := range p.Inputs {
		if len(in.Writers) > 0 {
			add(marksTopic(in.Topic.Name), in.Topic.Retention)
		}
	}
	for _, out := range p.To {
		if len(out.Topic.Writers) > 0 {
			add(marksTopic(out.Topic.Name), out.Topic.Retention)
		}
	}
	return append(topics, OwnTopics(p)...)
}

// OwnTopics lists p's journal, which is kept as long as its inputs, and the way back for its failed events.
func OwnTopics(p *plan.Pipeline) []log.TopicConfig {
	var kept []time.Duration
	for _, in := range p.Inputs {
		if p.Clocked(in.Topic.Name) {
			kept = append(kept, in.Topic.Retention)
		}
	}
	journal := log.TopicConfig{Name: JournalTopic(p.ID), Partitions: 1}
	if !slices.Contains(kept, 0) {
		journal.Retention = slices.Max(kept)
	}
	return []log.TopicConfig{journal, {Name: aside.ReturnTopic(p.ID), Partitions: 1, Retention: p.Failed.Retention}}
}
