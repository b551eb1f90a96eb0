package engine

import (
	"fmt"
	"slices"

	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
)

// rewirings lists the topics to which a stored pipeline has turned, and that have the same events behind them as
// one that it has left. Even with no state it would publish their rows again, to where it has published them before.
func (c *core) rewirings(file *plan.Plan, p *plan.Pipeline) (changes []string, err error) {
	was, err := c.storedPipeline(p.ID)
	if err != nil || !slices.ContainsFunc(was.Writes, p.Writes) {
		return nil, err
	}
	parts := file.Parts()
	now, _ := find(parts, was)
	behind := func(topics ...string) []string {
		return append(upstream(topics, parts, func(plan.Part) bool { return true }), topics...)
	}
	left := without(was.Reads, now.Reads)
	for _, topic := range without(p.From, was.Reads) {
		if !overlap(behind(topic), behind(left...)) {
			continue
		}
		repeats, err := c.givesHistory(file, topic, p.StartLatest)
		if err != nil {
			return nil, err
		}
		if repeats {
			changes = append(changes, fmt.Sprintf("it now reads topic %s, and would publish its history again "+
				"(if that topic is new, first run the file with only its writers added)", topic))
		}
	}
	return changes, nil
}

// givesHistory reports whether a new reader of the topic would get old events, stored or from a new pipeline.
func (c *core) givesHistory(file *plan.Plan, topic string, fromLatest bool) (bool, error) {
	ends, err := log.Newest(c.env.Log, topic)
	if ignoreAbsent(err) != nil {
		return false, err
	}
	if !fromLatest && slices.ContainsFunc(ends, func(end log.Position) bool { return end.Offset > 0 }) {
		return true, nil
	}
	for _, writer := range file.Pipelines {
		if !writer.Writes(topic) {
			continue
		}
		past, err := c.kind.past(writer.ID)
		if err != nil {
			return false, err
		}
		if past != nil {
			continue
		}
		for _, from := range writer.From {
			if gives, err := c.givesHistory(file, from, writer.StartLatest); gives || err != nil {
				return gives, err
			}
		}
	}
	return false, nil
}
