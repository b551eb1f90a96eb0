package clock

import (
	"slices"

	"github.com/weir/weir/engine/event"
)

// maxStragglers bounds what checkpoints and the journal hold of a look ahead.
// Beyond it neighbours are merged, which only makes the clock wait longer.
const maxStragglers = 256

// Ceiling keeps a topic's clocks from passing events that have yet to be processed.
type Ceiling struct {
	// At is for the events that sources have yet to store. With MinTime the
	// clocks stay where they are, and with MaxTime they are free.
	At event.Time `json:"at"`
	// Stragglers is for the events that are stored.
	Stragglers Stragglers `json:"stragglers,omitempty"`

	// The rest lets a replay with other rules of time work out a ceiling of its own.
	Timing uint32 `json:"timing"`
	// Until is the Seq up to which Stragglers were looked for.
	Until uint64 `json:"until,omitempty"`
	// CaughtUp says that no source had a backlog.
	CaughtUp bool `json:"caught_up,omitempty"`
}

// Straggler says that an event of time At comes with this Seq or before it.
type Straggler struct {
	Seq uint64     `json:"seq"`
	At  event.Time `json:"at"`
}

// Stragglers rise in both Seq and time, so the first is the earliest still to come.
type Stragglers []Straggler

// Add appends an event that is stored after all the others. It hides those that are not earlier.
func (s Stragglers) Add(next Straggler) Stragglers {
	for len(s) > 0 && s[len(s)-1].At >= next.At {
		s = s[:len(s)-1]
	}
	return append(s, next)
}

// Thin merges neighbours, in place, until few enough are left.
func (s Stragglers) Thin() Stragglers {
	if len(s) <= maxStragglers {
		return s
	}
	thinned := s[:0]
	for group := range slices.Chunk(s, (len(s)+maxStragglers-1)/maxStragglers) {
		thinned = append(thinned, Straggler{Seq: group[len(group)-1].Seq, At: group[0].At})
	}
	return thinned
}

// Cap puts a ceiling in force. It never takes the topic's clock back.
func (t *Topic) Cap(c Ceiling) {
	low := t.Low()
	t.Ceiling, t.Stragglers = max(c.At, low), slices.Clone(c.Stragglers)
	for i := range t.Stragglers {
		t.Stragglers[i].At = max(t.Stragglers[i].At, low)
	}
	if c.At == event.MinTime {
		t.Idle, t.Silent = false, false
	}
}

// Consumed lifts the part of the ceiling that was there for the events up to seq.
func (t *Topic) Consumed(seq uint64) {
	for len(t.Stragglers) > 0 && t.Stragglers[0].Seq <= seq {
		t.Stragglers = t.Stragglers[1:]
	}
}

// Reach is where the most advanced clock would stand with no ceiling.
func (t *Topic) Reach() event.Time { return max(t.Top, t.Floor) }

func (t *Topic) ceiling() event.Time {
	if len(t.Stragglers) > 0 {
		return min(t.Ceiling, t.Stragglers[0].At)
	}
	return t.Ceiling
}

// capped reports whether the ceiling holds some clock back.
func (t *Topic) capped() bool { return t.ceiling() < t.Top }
