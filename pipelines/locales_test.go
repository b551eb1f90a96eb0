package pipelines_test

import (
	"testing"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
)

// isEarly holds for 08:00 in India, and not for 08:00 in UTC.
const isEarly = `'at < "2026-03-01T05:00:00Z"'`

func expectEarly(t *testing.T, what string, condition flow.Expr, layout *event.Layout) {
	t.Helper()
	row := layout.NewRow()
	row.Load(&event.Event{Body: []byte(`{"at":"2026-03-01 08:00"}`)})
	if early, err := condition.Holds(row); err != nil || !early {
		t.Errorf("%s does not read the time in the topic's zone: %v, %v", what, early, err)
	}
}

func TestARenamedPipelinesLateTopicKeepsItsZone(t *testing.T) {
	p := load(t, `
topics: {in: {time: at, time_zone: Asia/Kolkata}}
pipelines:
  renamed: {id: first, from: in, to: out}
  rescue: {from: first.late, to: {topic: rescued, when: `+isEarly+`}}
`)
	expectEarly(t, "the reader of the late topic", p.Pipelines[1].To[0].When, p.Pipelines[1].Layout)
}

// merging is an endless source with several inputs, whose events' times the engine reads.
type merging struct{ flow.Source }

func (merging) Finite() bool { return false }
func (merging) Merges() bool { return true }

func TestATopicsZoneHoldsOutsidePipelines(t *testing.T) {
	var ofSink flow.Expr
	var sinkLayout *event.Layout
	sink := flow.NewSink(flow.Spec{Name: "picky"}, func(when flow.Formula, c flow.Checker) flow.Sink {
		ofSink, sinkLayout = c.Expr(when), c.Layout()
		return struct{ flow.Sink }{}
	})
	source := flow.NewSource(flow.Spec{Name: "merging"}, func(struct{}, flow.Checker) flow.Source { return merging{} })
	p := load(t, `
topics:
  in: {time: `+isEarly+`, time_zone: Asia/Kolkata, key: `+isEarly+`}
  copied: {key: `+isEarly+`}
sources: {feed: {merging: {}, to: in}}
pipelines: {copy: {from: in, to: copied}}
queues: {work: {from: in, when: `+isEarly+`}}
sinks: {drain: {from: in, picky: `+isEarly+`}}
`, sink, source)
	expectEarly(t, "the topic's key", p.Topics["in"].Key, p.Topics["in"].KeyLayout)
	expectEarly(t, "the key of a topic further down", p.Topics["copied"].Key, p.Topics["copied"].KeyLayout)
	expectEarly(t, "the source's time", p.Sources[0].Input.Time, p.Sources[0].Layout)
	expectEarly(t, "the queue", p.Queues[0].When, p.Queues[0].Layout)
	expectEarly(t, "the sink", ofSink, sinkLayout)
}
