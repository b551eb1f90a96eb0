package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/engine/internal/stream"
	"github.com/weir/weir/internal/plan"
)

// cascade is a chain of pipelines that must be reset together, or some would count rows twice.
type cascade struct {
	file      *plan.Plan
	members   []*plan.Pipeline
	rewritten []string // the topics that get their rows again
	// heirs has the new pipelines that replace removed ones, each with the ID of that. To its readers this is a reset.
	heirs map[*plan.Pipeline]string
}

// cascadeOf gives the least one that has the named pipelines. One that publishes
// its rows again brings in those that read them, and the other writers of what those read.
func (c *core) cascadeOf(p *plan.Plan, names []string) (ch cascade, err error) {
	ch.file = p
	for _, name := range names {
		pipeline, err := findPipeline(p, name)
		if err != nil {
			return ch, err
		}
		ch.add(pipeline)
	}
	if err := c.addHeirs(&ch); err != nil {
		return ch, err
	}
	for grown := true; grown; {
		size := len(ch.members) + len(ch.rewritten)
		for _, member := range ch.members {
			past, err := c.backend.past(member.ID)
			if err != nil {
				return ch, err
			}
			hasPublished := past != nil || ch.heirs[member] != ""
			if hasPublished && (!member.StartLatest || ch.feeds(member)) {
				ch.rewrite(member)
			}
		}
		grown = len(ch.members)+len(ch.rewritten) > size
	}
	return ch, nil
}

func (c *core) addHeirs(ch *cascade) error {
	ch.heirs = map[*plan.Pipeline]string{}
	for _, id := range ch.file.Removed {
		removed, err := c.storedPipeline(id)
		if err != nil {
			return err
		}
		for _, p := range ch.file.Pipelines {
			repeats := func(topic string) bool { return p.Writes(topic) && ch.counted(topic) }
			if p.StartLatest || !slices.ContainsFunc(removed.Writes, repeats) {
				continue
			}
			past, err := c.backend.past(p.ID)
			if err != nil {
				return err
			}
			if past == nil {
				ch.heirs[p] = id
				ch.add(p)
			}
		}
	}
	return nil
}

func (ch *cascade) add(p *plan.Pipeline) {
	if !slices.Contains(ch.members, p) {
		ch.members = append(ch.members, p)
	}
}

func (ch *cascade) feeds(p *plan.Pipeline) bool {
	return slices.ContainsFunc(ch.rewritten, func(topic string) bool { return p.Clocked(topic) })
}

// counted reports whether a pipeline reads the topic for more than looking up, which takes a row twice with no harm.
func (ch *cascade) counted(topic string) bool {
	return slices.ContainsFunc(ch.file.Pipelines, func(p *plan.Pipeline) bool { return p.Clocked(topic) })
}

func (ch *cascade) rewrite(writer *plan.Pipeline) {
	for _, topic := range slices.Sorted(maps.Keys(ch.file.Topics)) {
		if !writer.Writes(topic) || slices.Contains(ch.rewritten, topic) {
			continue
		}
		ch.rewritten = append(ch.rewritten, topic)
		for _, other := range ch.file.Pipelines {
			if other.Clocked(topic) || other.Writes(topic) && ch.counted(topic) {
				ch.add(other)
			}
		}
	}
}

// planReset gives the reset of the named pipelines, together with one that was left unfinished.
// The error is a [Misfit] if a pipeline would count rows twice after it.
func (c *core) planReset(ctx context.Context, p *plan.Plan, names []string) (reset, error) {
	r, err := c.unfinishedReset()
	if err != nil {
		return r, err
	}
	ch, err := c.cascadeOf(p, names)
	if err != nil {
		return r, err
	}
	r.heirs = ch.heirs
	var missing, flags []string
	for _, member := range ch.members {
		r.Pipelines[member.ID] = member.Failed.Name
		if removed := ch.heirs[member]; removed != "" {
			r.Pipelines[removed] = removed + plan.FailedSuffix
			continue
		}
		flags = append(flags, "--reset "+member.Name)
		if !slices.Contains(names, member.Name) {
			missing = append(missing, member.Name)
		}
	}
	for _, topic := range ch.rewritten {
		switch whole, err := c.rewritesAll(ctx, ch, topic); {
		case err != nil:
			return r, err
		case whole:
			r.Renewed = append(r.Renewed, topic)
		case ch.counted(topic):
			return r, &Misfit{[]string{fmt.Sprintf("topic %s would get its rows again, and its readers would count them twice. "+
				"It has events from elsewhere too, so they cannot start clean.\n%s", topic, ch.otherWay())}}
		}
	}
	if missing != nil {
		return r, &Misfit{[]string{fmt.Sprintf("pipeline %s would publish all its rows again, and they would be counted twice "+
			"unless the reset includes %s.\n  To start the whole chain clean: weir run FILE %s\n%s",
			ch.members[0].Name, strings.Join(missing, " and "), strings.Join(flags, " "), ch.otherWay())}}
	}
	return r, nil
}

// otherWay names the remedy that publishes no old rows.
func (ch *cascade) otherWay() string {
	first := ch.members[0]
	if removed := ch.heirs[first]; removed != "" {
		return fmt.Sprintf("  To publish no old rows, add to %s:  start: latest  or, to go on as %[2]s:  id: %[2]s",
			first.Name, removed)
	}
	return fmt.Sprintf("  To rebuild the state from history, publishing no old rows: weir replay FILE %s --apply", first.Name)
}

// rewritesAll reports whether the chain will publish anew all that a topic has.
func (c *core) rewritesAll(ctx context.Context, ch cascade, topic string) (bool, error) {
	if slices.ContainsFunc(ch.file.Sources, func(s *plan.Source) bool { return s.To.Name == topic }) {
		return false, nil
	}
	var writers []string
	for _, p := range ch.file.Pipelines {
		if !p.Writes(topic) {
			continue
		}
		if !slices.Contains(ch.members, p) || p.StartLatest && !ch.feeds(p) {
			return false, nil
		}
		writers = append(writers, p.ID)
		if removed := ch.heirs[p]; removed != "" && !slices.Contains(writers, removed) {
			writers = append(writers, removed)
		}
	}
	from, err := stream.Begin(c.env.Log, topic, false)
	if err != nil {
		return true, ignoreAbsent(err)
	}
	return c.backend.writtenOnlyBy(ctx, from, writers)
}

// CheckHistory refuses to reset the named pipelines if state would be lost by it, because
// retention or compaction has cut what that was built from. The error is then a [Misfit].
func (c *core) CheckHistory(ctx context.Context, p *plan.Plan, names []string) error {
	if len(names) == 0 {
		return nil
	}
	r, err := c.planReset(ctx, p, names)
	if err != nil {
		return err
	}
	var lines []string
	for _, pipeline := range p.Pipelines {
		if !slices.Contains(names, pipeline.Name) && r.heirs[pipeline] == "" {
			continue
		}
		lost, err := c.lostHistory(ctx, p, pipeline, r)
		if err != nil {
			return err
		}
		if lost != nil {
			lines = append(lines, fmt.Sprintf("pipeline %s cannot be reset without a loss: %s.",
				pipeline.Name, strings.Join(lost, "; ")))
		}
	}
	if lines != nil {
		return &Misfit{append(lines, "  The state that was built from them cannot be built again, "+
			"so nothing was changed. --force resets all the same.")}
	}
	return nil
}

// lostHistory describes the cuts in a pipeline's inputs that matter to a reset.
func (c *core) lostHistory(ctx context.Context, p *plan.Plan, pipeline *plan.Pipeline, r reset) (lost []string, err error) {
	if matters, err := c.leadsToState(p, pipeline); !matters {
		return nil, err
	}
	h, err := c.historyOf(cmp.Or(r.heirs[pipeline], pipeline.ID), pipeline)
	if err != nil {
		return nil, err
	}
	expired, err := h.expired(ctx)
	if err != nil {
		return nil, err
	}
	compacted, err := h.compacted(ctx)
	maps.Copy(expired, compacted)
	for _, topic := range slices.Sorted(maps.Keys(expired)) {
		if !r.renews(topic) {
			lost = append(lost, expired[topic])
		}
	}
	return lost, err
}

// leadsToState reports whether a pipeline or one after it has stored state.
func (c *core) leadsToState(p *plan.Plan, pipeline *plan.Pipeline) (bool, error) {
	after, err := downstream(p, []string{pipeline.Name})
	if err != nil {
		return false, err
	}
	for _, each := range after {
		if past, err := c.backend.past(each.ID); err != nil || past != nil && past.HasState {
			return err == nil, err
		}
	}
	return false, nil
}
