package clock

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/status"
)

// Cause says what brought partition p's clock to where it is, for a late event's reason.
func (t *Topic) Cause(p int32) string {
	at := t.Partition(p)
	if t.followsWriters() {
		return fmt.Sprintf("pipeline %s, which writes %s", t.slowestWriter(), t.Name)
	}
	if at < t.Uncapped(p) {
		return "earlier events of " + t.Name
	}
	if t.SetBy[p] == raised {
		return "the silence of this partition"
	}
	leader := p
	if t.Own[p] != at {
		leader = int32(slices.Index(t.Own, t.Top))
	}
	partition := t.rules.Lane + leader*max(t.rules.Lanes, 1)
	dated := t.Own[leader].Add(t.rules.Lateness)
	setter := fmt.Sprintf("event %s/%d/%d, dated %s", t.Name, partition, t.SetBy[leader], dated)
	switch {
	case t.Own[p] == at:
		return setter
	case t.Top == at:
		return setter + ", while this partition was silent"
	}
	return "the pipeline's other inputs, while this topic was silent"
}

// Hold names the partition that holds the clock back, and what would move it.
func (s *Set) Hold() *status.Hold {
	t := slices.MinFunc(s.Topics, func(a, b *Topic) int { return cmp.Compare(a.Low(), b.Low()) })
	hold := &status.Hold{Topic: t.Name}
	for p := range t.Own {
		if t.Partition(int32(p)) < t.Partition(hold.Partition) {
			hold.Partition = int32(p)
		}
	}
	switch {
	case t.followsWriters():
		hold.Advice = fmt.Sprintf("the topic follows the clock of pipeline %s: see what holds that one back", t.slowestWriter())
	case t.capped():
		hold.Advice = "older events may still come from a source that is being read, or has a backlog: it moves when they are in"
	case t.rules.Idle == plan.Never:
		hold.Advice = `with "idle: never" it waits for a newer event in this partition: ` +
			"publish one, give idle a duration, or run weir flush"
	case t.Top == event.MinTime:
		hold.Advice = "no event has moved the clock yet (one dated in the future does not): publish one, or run weir flush"
	case t.Low() < t.Top:
		hold.Advice = "it is behind the topic's other partitions, and follows them once it is fully read and silent for a second"
	case !s.newest().Fresh:
		hold.Advice = "the newest event was over an hour old on arrival, so this is a backfill and waits for more: " +
			"publish newer events, or run weir flush"
	case s.allIdle():
		hold.Advice = "all inputs are silent, so time goes on at the wall clock's pace while Weir runs"
	default:
		hold.Advice = fmt.Sprintf("it moves with the next newer event, or after %s of silence", t.rules.Idle)
	}
	return hold
}
