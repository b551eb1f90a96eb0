package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/weir/weir/engine/internal/aside"
	"github.com/weir/weir/engine/internal/stream"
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
	left := without(was.Reads, now.Reads)
	for _, topic := range without(p.From, was.Reads) {
		if !overlap(behind([]string{topic}, parts), behind(left, parts)) {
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

// rewiredSinks describes the sinks that have turned to a topic with the same events behind it
// as the one that they have left, and would deliver those again.
func (c *core) rewiredSinks(ctx context.Context, file *plan.Plan) (lines []string, err error) {
	stored, err := c.Stored(ctx)
	if err != nil {
		return nil, err
	}
	parts := slices.Concat(file.Parts(), stored)
	for _, sink := range file.Sinks {
		was, _ := find(stored, plan.Part{Role: plan.SinkRole, ID: sink.ID})
		now := []string{sink.From.Name}
		if was.Kind != sink.Kind || !overlap(behind(now, parts), behind(without(was.Reads, now), parts)) {
			continue
		}
		repeats, err := c.givesHistory(file, sink.From.Name, sink.StartLatest)
		if err != nil {
			return nil, err
		}
		if repeats {
			lines = append(lines, fmt.Sprintf("sink %[1]s now reads topic %[2]s, and would deliver its history again.\n"+
				"  To deliver only new events, let it catch up, and add to it and to each new pipeline before it:  start: latest\n"+
				"  To deliver all again, give it a new id, and add to the file:  removed: [%[3]s]",
				sink.Name, sink.From.Name, sink.ID))
		}
	}
	return lines, nil
}

// behind lists some topics, and all those from which parts lead to them.
func behind(topics []string, parts []plan.Part) []string {
	return append(upstream(topics, parts, func(plan.Part) bool { return true }), topics...)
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
		past, err := c.backend.past(writer.ID)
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

// restBeforeRewiring is for a takeover by p. It is nil unless p turns to a topic with the events of one that it leaves.
// Offsets in the two match only while nothing is under way, so it then gives the positions at which all is at rest.
func (c *core) restBeforeRewiring(ctx context.Context, file *plan.Plan, p *plan.Pipeline) ([]log.Position, error) {
	if err := c.backend.refresh(ctx); err != nil {
		return nil, err
	}
	if changes, err := c.rewirings(file, p); changes == nil {
		return nil, err
	}
	var rest []log.Position
	for _, other := range file.Pipelines {
		after, err := downstream(file, []string{other.Name})
		if err != nil {
			return nil, err
		}
		if !slices.Contains(after, p) {
			continue
		}
		positions, err := c.backend.unread(other.ID)
		if err != nil {
			return nil, err
		}
		if positions == nil {
			return nil, errNotAtRest(p)
		}
		for _, at := range positions {
			if stream.Hidden(at.Topic) && at.Topic != aside.ReturnTopic(p.ID) {
				continue
			}
			_, end, err := c.env.Log.Bounds(at.Topic, at.Partition)
			if err != nil {
				return nil, err
			}
			if at.Offset < end {
				return nil, errNotAtRest(p)
			}
			rest = append(rest, at)
		}
	}
	return rest, nil
}

// stillAt fails if events have come since restBeforeRewiring gave rest.
func (c *core) stillAt(ctx context.Context, rest []log.Position, file *plan.Plan, p *plan.Pipeline) error {
	now, err := c.restBeforeRewiring(ctx, file, p)
	if err == nil && !slices.Equal(now, rest) {
		return errNotAtRest(p)
	}
	return err
}

func errNotAtRest(p *plan.Pipeline) error {
	return fmt.Errorf("pipeline %s turns to another topic with the same events behind it, and some are still under way, "+
		"so nothing was changed: hold the input until it and the pipelines before it have caught up, and try again", p.Name)
}
