package task

import (
	"slices"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/internal/chain"
	"github.com/weir/weir/engine/internal/stream"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
)

// maxLanes bounds the packets between two stages, as each lane sends one to every other in each round.
const maxLanes = 64

// Shape is how a pipeline is cut up for several processes: across into lanes,
// and along into stages, before each step whose rows must meet by key.
type Shape struct {
	Lanes     int32
	starts    []int // the first step of each stage, and the end of the last
	placement *placement
}

// ShapeOf gives p as many lanes as its widest input has partitions.
func ShapeOf(p *plan.Pipeline) Shape {
	s := Shape{Lanes: 1, starts: []int{0}}
	// A topic that is both read and looked up must be whole in one place.
	if !slices.ContainsFunc(p.Steps, func(step plan.Step) bool { return isLookup(step) && p.Clocked(step.Side.Topic) }) {
		for _, in := range p.Inputs {
			if p.Clocked(in.Topic.Name) {
				s.Lanes = min(max(s.Lanes, in.Topic.Partitions), maxLanes)
			}
		}
	}
	for i, step := range p.Steps {
		if s.Lanes > 1 && regroups(step) {
			s.starts = append(s.starts, i)
		}
	}
	if len(s.starts) > 1 {
		if s.placement = placementOf(p, s.starts[1], s.Lanes); s.placement != nil {
			s.starts[1] = 0
		}
	}
	s.starts = append(s.starts, len(p.Steps))
	return s
}

// Stages counts them.
func (s Shape) Stages() int { return len(s.starts) - 1 }

func isLookup(step plan.Step) bool { return step.Side != nil && step.Side.Table }
func isJoin(step plan.Step) bool   { return step.Side != nil && !step.Side.Table }

func regroups(step plan.Step) bool {
	if step.Spread != nil && len(step.Spread.By) == 0 {
		return isJoin(step)
	}
	return step.State != "" || step.InTimeOrder || isJoin(step)
}

// Seat is one lane of one stage.
type Seat struct {
	Stage int
	Lane  int32
}

// seat is what a task has of its pipeline. The zero seat has all of it, on a log that orders its events.
type seat struct {
	Seat
	lanes      int32
	whole      *plan.Pipeline
	first, end int // of its steps in whole
	last       bool
	placement  *placement // in the first two stages, if the pipeline has one
}

func seatIn(p *plan.Pipeline, at Seat) seat {
	shape := ShapeOf(p)
	s := seat{Seat: at, lanes: shape.Lanes, whole: p, first: shape.starts[at.Stage], end: shape.starts[at.Stage+1], last: at.Stage == shape.Stages()-1}
	if at.Stage <= 1 {
		s.placement = shape.placement
	}
	return s
}

// readsEvents reports whether the lane reads its partitions of the inputs that move a clock.
func (s seat) readsEvents() bool { return s.Stage == 0 || s.placement != nil }

func (s seat) alone() bool { return s.whole == nil }

func (s seat) entry() chain.Entry {
	if s.alone() {
		return chain.Entry{}
	}
	return chain.After(s.whole.Steps[:s.first])
}

// feeds lists what the task reads, of p, which is its own part of the pipeline. Rounds carry the writers' marks.
func (s seat) feeds(p *plan.Pipeline) []feed {
	return slices.DeleteFunc(feeds(p), func(f feed) bool { return f.kind == writersMarks && !s.alone() })
}

// slots counts the partitions of a topic whose clocks the lane keeps. Where it
// reads no events, one clock stands for all.
func (s seat) slots(topic *plan.Topic) int32 {
	if !s.readsEvents() {
		return 1
	}
	return (topic.Partitions - s.Lane + s.lanes - 1) / s.lanes
}

func (s seat) begin(l log.Log, f feed) (*stream.Place, error) {
	if f.kind == timedEvents {
		return &stream.Place{Topic: f.topic, Next: make([]int64, max(1, s.slots(f.Topic)))}, nil
	}
	topic, err := l.Topic(f.topic)
	return &stream.Place{Topic: f.topic, Next: make([]int64, topic.Partitions)}, err
}

// joinsFrom lists the joins at or after a step of the whole pipeline.
func (s seat) joinsFrom(first int) (joins []int) {
	for i := first; i < len(s.whole.Steps); i++ {
		if isJoin(s.whole.Steps[i]) {
			joins = append(joins, i)
		}
	}
	return joins
}

// local gives the index in the lane's chain of a step of its own, of the first
// of the next stage, or of what stands in for the second input of a later join.
func (s seat) local(step int, side bool) int {
	if side && step >= s.end {
		return s.end - s.first + slices.Index(s.joinsFrom(s.end), step)
	}
	return step - s.first
}

// find gives the index in the task's chain, which is p's, at which a redriven row enters.
func (s seat) find(entry chain.Entry, p *plan.Pipeline) (int, error) {
	if s.alone() {
		return entry.Find(p.Steps)
	}
	step, err := entry.Find(s.whole.Steps)
	return s.local(step, entry.Side()), err
}

// takesBack picks the one seat for a redriven event: the last that comes before it must meet others by key.
func (s seat) takesBack(e *event.Event, at string) bool {
	if s.alone() {
		return true
	}
	step := 0
	entry, err := chain.ParseEntry(at)
	if err == nil {
		step, err = entry.Find(s.whole.Steps)
	}
	switch {
	case err == nil && entry.Side() && isLookup(s.whole.Steps[step]):
		return s.Lane == 0 && s.first <= step && step < s.end
	case max(e.Partition, 0)%s.lanes != s.Lane:
		return false
	case err != nil || entry.AsPublished():
		return s.Stage == 0
	}
	return step <= s.end && (step > s.first || s.Stage == 0)
}
