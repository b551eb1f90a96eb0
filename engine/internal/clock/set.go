package clock

import (
	"cmp"
	"slices"
	"time"

	"github.com/weir/weir/engine/event"
)

// Set is the clocks of all of a pipeline's inputs.
type Set struct {
	Topics []*Topic
}

// Add makes t one of the inputs.
func (s *Set) Add(t *Topic, rules Rules) {
	t.start(rules)
	s.Topics = append(s.Topics, t)
}

// Observe moves partition p of t by the event at an offset, with its time and arrival.
func (s *Set) Observe(t *Topic, p int32, offset int64, at, arrived event.Time) {
	if t.observe(p, offset, at, arrived) && len(s.Topics) > 1 {
		s.carryIdle()
	}
}

// Gather moves t by what events have done to its partitions in lanes, which has the clocks of each lane in turn.
func (s *Set) Gather(t *Topic, lanes []*Topic) {
	type move struct {
		p    int32
		to   event.Time
		lane *Topic
		slot int
	}
	var moves []move
	for p := range t.Own {
		if lane, slot := lanes[p%len(lanes)], p/len(lanes); lane != nil && lane.SetBy[slot] != raised {
			moves = append(moves, move{int32(p), lane.Own[slot], lane, slot})
		}
	}
	// The earliest first, or a partition that follows could never overtake the top.
	slices.SortStableFunc(moves, func(a, b move) int { return cmp.Compare(a.to, b.to) })
	for _, m := range moves {
		if !t.followsWriters() && m.to > t.Uncapped(m.p) {
			t.set(m.p, m.to, m.lane.SetBy[m.slot], m.lane.Fresh || t.Fresh && m.to <= t.Passed)
		}
	}
	s.carryIdle()
}

// Mark moves a topic that follows its writers.
func (s *Set) Mark(t *Topic, writer string, now Reading) {
	if t.followsWriters() {
		t.mark(writer, now)
		s.carryIdle()
	}
}

// Move is a change of the clocks that no event caused. The journal stores it.
type Move struct {
	Kind       Kind    `json:"kind"`
	Topic      string  `json:"topic,omitempty"`
	Partitions []int32 `json:"partitions,omitempty"`
	// By is relative, so that it keeps its meaning when a replay changes time or lateness.
	By      time.Duration `json:"by,omitempty"`
	Ceiling *Ceiling      `json:"ceiling,omitempty"`
}

// Kind is a kind of Move.
type Kind string

// The kinds of Move.
const (
	Follow Kind = "follow" // Partitions follow their topic's most advanced clock
	Idle   Kind = "idle"   // Topic follows the other inputs
	Pass   Kind = "pass"   // all inputs are silent, and time goes on
	Cap    Kind = "cap"    // Topic gets another Ceiling
	Flush  Kind = "flush"  // all that is open is emitted; no clock changes
)

// Apply makes a move. One that names what is no longer an input does nothing.
func (s *Set) Apply(m Move) {
	lead := s.lead()
	for _, t := range s.Topics {
		switch {
		case t.followsWriters():
		case m.Kind == Pass:
			t.Pass(lead.Add(m.By))
		case m.Topic != t.Name:
		case m.Kind == Cap:
			t.Cap(*m.Ceiling)
		case m.Kind == Idle:
			t.Idle = true
			for p := range t.Own {
				t.follow(int32(p))
			}
		case m.Kind == Follow:
			for _, p := range m.Partitions {
				if int(p) < len(t.Own) {
					t.follow(p)
				}
			}
		}
	}
	s.carryIdle()
}

// Low is the clock of the slowest input.
func (s *Set) Low() event.Time { return Low(s.Topics) }

// Low is the clock of the slowest of topics.
func Low(topics []*Topic) event.Time {
	low := event.MaxTime
	for _, t := range topics {
		low = min(low, t.Low())
	}
	return low
}

// carryIdle brings idle topics up to the slowest of the others or, when all are idle, to the fastest.
func (s *Set) carryIdle() {
	slowest, fastest, allIdle := At(event.MaxTime), event.MinTime, true
	for _, t := range s.Topics {
		fastest = max(fastest, t.Reach())
		if !t.Idle {
			slowest, allIdle = slowest.Min(t.Read()), false
		}
	}
	for _, t := range s.Topics {
		switch {
		case allIdle:
			t.Floor = fastest
		case t.Idle:
			t.Floor = max(t.Floor, slowest.Clock)
			t.Passed, t.Silent = max(t.Passed, slowest.Passed), slowest.Silent()
		}
	}
}

// lead is the furthest that events or silence have taken any input.
func (s *Set) lead() event.Time {
	lead := event.MinTime
	for _, t := range s.Topics {
		lead = max(lead, t.Reach(), t.Passed)
	}
	return lead
}

func (s *Set) allIdle() bool {
	return !slices.ContainsFunc(s.Topics, func(t *Topic) bool { return !t.Idle })
}

// newest is the topic that has had the newest event.
func (s *Set) newest() *Topic {
	newest := s.Topics[0]
	for _, t := range s.Topics {
		if t.Top.Add(t.rules.Lateness) > newest.Top.Add(newest.rules.Lateness) {
			newest = t
		}
	}
	return newest
}
