// Package clock keeps a pipeline's event time. Clocks move only by events and
// by [Move]s, never by the wall, so the same sequence of both gives the same clocks.
package clock

import (
	"time"

	"github.com/weir/weir/engine/event"
)

const (
	// maxAhead is how far past its arrival an event may be dated and still move a clock.
	maxAhead = time.Minute
	// maxFreshAge parts live data, after which time goes on, from a backfill.
	maxFreshAge = time.Hour
)

// Topic is the clocks of one input's partitions. Its exported fields are stored.
//
// A partition's clock is the later of Floor and either Own or, while it is
// Following, Top. Only its own event, by moving that clock, ends the following.
type Topic struct {
	Name      string       `json:"name"`
	Own       []event.Time `json:"own"`
	SetBy     []int64      `json:"set_by"` // the offset of the event that gave Own
	Following []bool       `json:"following"`
	Top       event.Time   `json:"top"`   // the latest of Own
	Floor     event.Time   `json:"floor"` // from other inputs, the wall, or the writers
	Idle      bool         `json:"idle,omitempty"`
	Fresh     bool         `json:"fresh,omitempty"` // the event that gave Top was not old on arrival
	// Marks has the last clock that each writer gave, if the topic follows its writers.
	Marks map[string]event.Time `json:"marks,omitempty"`

	rules Rules
	// earliest is a tournament over the partitions that do not follow: entry 1 is
	// the least, and entries from len(Own) on are the partitions.
	earliest []event.Time
}

// Rules is what the file says of an input's time.
type Rules struct {
	Lateness, Idle time.Duration
	Writers        []string
	// Trusting takes every event as just arrived, whatever its date.
	Trusting bool
	// A lane has every Lanes-th partition from Lane on, and numbers them from 0. Otherwise both are 0.
	Lane, Lanes int32
}

// NewTopic makes clocks that have not moved.
func NewTopic(name string, partitions int32) *Topic {
	t := &Topic{
		Name: name, Own: make([]event.Time, partitions), SetBy: make([]int64, partitions),
		Following: make([]bool, partitions), Top: event.MinTime, Floor: event.MinTime,
	}
	for p := range t.Own {
		t.Own[p] = event.MinTime
	}
	return t
}

func (t *Topic) start(rules Rules) {
	t.rules = rules
	t.earliest = make([]event.Time, 2*len(t.Own))
	for i := range t.earliest {
		t.earliest[i] = event.MaxTime
	}
	for p := range t.Own {
		t.rank(int32(p))
	}
}

func (t *Topic) followsWriters() bool { return len(t.rules.Writers) > 0 }

// Partition is the clock by which an event of partition p is late or not.
func (t *Topic) Partition(p int32) event.Time {
	switch {
	case t.followsWriters():
		return t.Floor
	case t.Following[p]:
		return max(t.Floor, t.Top)
	}
	return max(t.Floor, t.Own[p])
}

// Low is the clock of the slowest partition.
func (t *Topic) Low() event.Time {
	if t.followsWriters() {
		return t.Floor
	}
	return max(t.Floor, min(t.earliest[1], t.Top))
}

// MayMove is a quick test that rules out most of the events that would move no clock.
func (t *Topic) MayMove(p int32, at event.Time) bool { return at.Add(-t.rules.Lateness) > t.Own[p] }

// observe reports whether the event moved its partition's clock.
func (t *Topic) observe(p int32, e *event.Event, at event.Time) bool {
	moved := at.Add(-t.rules.Lateness)
	if t.followsWriters() || moved <= t.Partition(p) {
		return false
	}
	if at > e.Arrived.Add(maxAhead) && !t.rules.Trusting {
		return false
	}
	t.set(p, moved, e.Offset, t.rules.Trusting || at > e.Arrived.Add(-maxFreshAge))
	return true
}

func (t *Topic) set(p int32, to event.Time, by int64, fresh bool) {
	t.Own[p], t.SetBy[p] = to, by
	t.Following[p], t.Idle = false, false
	if to > t.Top {
		t.Top, t.Fresh = to, fresh
	}
	t.rank(p)
}

// raised stands in SetBy for a clock that no event of its partition set.
const raised = -1

// Raise is for a lane, which is told how far silence or the topic's writers have moved each of its partitions.
func (t *Topic) Raise(p int32, to event.Time) {
	if t.followsWriters() {
		t.Floor = max(t.Floor, to)
	} else if to > t.Own[p] {
		t.set(p, to, raised, t.Fresh)
	}
}

func (t *Topic) mark(writer string, at event.Time) {
	if t.Marks == nil {
		t.Marks = map[string]event.Time{}
	}
	t.Marks[writer] = at
	_, slowest := t.slowestWriter()
	t.Floor = max(t.Floor, slowest)
}

func (t *Topic) slowestWriter() (name string, at event.Time) {
	at = event.MaxTime
	for _, writer := range t.rules.Writers {
		mark, ok := t.Marks[writer]
		if !ok {
			mark = event.MinTime
		}
		if mark < at {
			name, at = writer, mark
		}
	}
	return name, at
}

func (t *Topic) follow(p int32) {
	t.Following[p] = true
	t.rank(p)
}

func (t *Topic) rank(p int32) {
	i := len(t.Own) + int(p)
	t.earliest[i] = t.Own[p]
	if t.Following[p] {
		t.earliest[i] = event.MaxTime
	}
	for ; i > 1; i /= 2 {
		least := min(t.earliest[i], t.earliest[i^1])
		if t.earliest[i/2] == least {
			return
		}
		t.earliest[i/2] = least
	}
}
