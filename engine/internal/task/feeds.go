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
		if !clocked(p, name) {
			all = append(all, feed{name, tableEvents, in})
			continue
		}
		all = append(all, feed{name, timedEvents, in})
		if len(in.Writers) > 0 {
			all = append(all, feed{marksTopic(name), writersMarks, in})
		}
	}
	return append(all, feed{topic: aside.ReturnTopic(p.Name), kind: redriven})
}

func clocked(p *plan.Pipeline, topic string) bool {
	return slices.Contains(p.From, topic) || slices.ContainsFunc(p.Steps, func(s plan.Step) bool {
		return s.Side != nil && !s.Side.Table && s.Side.Topic == topic
	})
}

// begin is where a pipeline that has not read f before starts.
func (f feed) begin(l log.Log, p *plan.Pipeline) (*stream.Place, error) {
	return stream.Begin(l, f.topic, f.kind == redriven || p.StartLatest && f.kind != tableEvents)
}

// journalTopic has the moves that silence and flushes made in one pipeline.
func journalTopic(pipeline string) string { return log.InternalPrefix + "journal." + pipeline }

// marksTopic has the clocks of a topic's writers. Its events are numbered along
// with the topic's, so every reader meets each clock at the same place.
func marksTopic(topic string) string { return log.InternalPrefix + "clock." + topic }

// HiddenTopics lists the topics that p needs beside those of its file.
func HiddenTopics(p *plan.Pipeline) []log.TopicConfig {
	var topics []log.TopicConfig
	add := func(name string, retention time.Duration) {
		topics = append(topics, log.TopicConfig{Name: name, Partitions: 1, Retention: retention})
	}
	var kept []time.Duration
	for _, in := range p.Inputs {
		if clocked(p, in.Topic.Name) {
			kept = append(kept, in.Topic.Retention)
		}
		if len(in.Writers) > 0 {
			add(marksTopic(in.Topic.Name), in.Topic.Retention)
		}
	}
	for _, out := range p.To {
		if len(out.Topic.Writers) > 0 {
			add(marksTopic(out.Topic.Name), out.Topic.Retention)
		}
	}
	if slices.Contains(kept, 0) {
		add(journalTopic(p.Name), 0)
	} else {
		add(journalTopic(p.Name), slices.Max(kept))
	}
	add(aside.ReturnTopic(p.Name), p.Failed.Retention)
	return topics
}
