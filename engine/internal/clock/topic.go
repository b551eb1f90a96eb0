// Package clock keeps a pipeline's event time. Clocks move only by events and
// by [Move]s, never by the wall, so the same sequence of both gives the same clocks.
package clock

import (
	"cmp"
	"slices"
	"time"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/engine/event"
)

const (
	// An event moves a clock no further than its arrival, and not at all if it is dated over maxAhead later.
	maxAhead = time.Minute
	// maxFreshAge parts live data, after which time goes on, from a backfill.
	maxFreshAge = time.Hour
)

// Topic is the clocks of one input's partitions. Its exported fields are stored.
//
// A partition's clock is Own or, while it is Following, Top; but no later than
// the [Ceiling], and no earlier than Floor. Only its own event, by moving that
// clock, ends the following.
type Topic struct {
	Name      string       `json:"name"`
	Own       []event.Time `json:"own"`
	SetBy     []int64      `json:"set_by"` // the offset of the event that gave Own
	Following []bool       `json:"following"`
	Top       event.Time   `json:"top"`   // the latest of Own
	Floor     event.Time   `json:"floor"` // from other inputs, or the writers
	Idle      bool         `json:"idle,omitempty"`
	Fresh     bool         `json:"fresh,omitempty"` // the event that gave Top was not old on arrival
	// Marks has the last clock that each writer gave, if the topic follows its writers.
	Marks map[string]event.Time `json:"marks,omitempty"`

	// While the topic is Silent, time has gone on to Passed: see [Reading].
	Passed event.Time            `json:"passed"`
	Silent bool                  `json:"silent,omitempty"`
	Passes map[string]event.Time `json:"passes,omitempty"` // those of the writers that are silent

	Ceiling    event.Time `json:"ceiling"`
	Stragglers Stragglers `json:"stragglers,omitempty"`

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
		Passed: event.MinTime, Ceiling: event.MaxTime,
	}
	for p := range t.Own {
		t.Own[p] = event.MinTime
	}
	return t
}

// UnmarshalJSON gives the times that a record lacks their first values.
func (t *Topic) UnmarshalJSON(data []byte) error {
	type fields Topic
	*t = *NewTopic("", 0)
	return json.Unmarshal(data, (*fields)(t))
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
func (t *Topic) Partition(p int32) event.Time { return max(t.Floor, min(t.Uncapped(p), t.ceiling())) }

// Uncapped is where partition p's clock would stand with no ceiling.
func (t *Topic) Uncapped(p int32) event.Time {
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
	return max(t.Floor, min(t.earliest[1], t.Top, t.ceiling()))
}

// MayMove is a quick test that rules out most of the events that would move no clock.
func (t *Topic) MayMove(p int32, at event.Time) bool { return at.Add(-t.rules.Lateness) > t.Own[p] }

// observe reports whether the event moved its partition's clock.
func (t *Topic) observe(p int32, offset int64, at, arrived event.Time) bool {
	moved := t.Gives(at, arrived)
	if t.followsWriters() || moved <= t.Uncapped(p) {
		return false
	}
	// What was kept during a silence is no backfill, however long that lasted.
	fresh := t.rules.Trusting || at > arrived.Add(-maxFreshAge) || t.Fresh && moved <= t.Passed
	t.set(p, moved, offset, fresh)
	return true
}

// Gives is the clock that an event of this time and arrival gives its partition, or MinTime.
func (t *Topic) Gives(at, arrived event.Time) event.Time {
	switch {
	case t.rules.Trusting:
	case at > arrived.Add(maxAhead):
		return event.MinTime
	default:
		at = min(at, arrived)
	}
	return at.Add(-t.rules.Lateness)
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

func (t *Topic) mark(writer string, now Reading) {
	if t.Marks == nil {
		t.Marks = map[string]event.Time{}
	}
	if t.Passes == nil {
		t.Passes = map[string]event.Time{}
	}
	t.Marks[writer] = now.Clock
	delete(t.Passes, writer)
	if now.Silent() {
		t.Passes[writer] = now.Passed
	}
	slowest := At(event.MaxTime)
	for _, writer := range t.rules.Writers {
		slowest = slowest.Min(t.Writer(writer))
	}
	t.Floor = max(t.Floor, slowest.Clock)
	t.Pass(slowest.Passed)
}

// Writer gives what one of the topic's writers last said of its time.
func (t *Topic) Writer(name string) Reading {
	mark, ok := t.Marks[name]
	if !ok {
		mark = event.MinTime
	}
	if passed, silent := t.Passes[name]; silent {
		return Reading{mark, passed}
	}
	return At(mark)
}

func (t *Topic) slowestWriter() string {
	return slices.MinFunc(t.rules.Writers, func(a, b string) int { return cmp.Compare(t.Writer(a).Clock, t.Writer(b).Clock) })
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
