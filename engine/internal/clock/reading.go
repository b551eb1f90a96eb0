package clock

import "github.com/weir/weir/engine/event"

// Reading is where time stands.
//
// Clock is how far events have moved it, and never goes back. While all inputs
// are silent, Passed runs ahead of it at the wall clock's pace. With the next
// event Passed falls back to Clock, so that a publisher which was cut off can
// send what it kept.
type Reading struct{ Clock, Passed event.Time }

// At is the reading of a clock that silence has not moved.
func At(t event.Time) Reading { return Reading{t, t} }

// Min is the slower of two readings.
func (r Reading) Min(other Reading) Reading {
	return Reading{min(r.Clock, other.Clock), min(r.Passed, other.Passed)}
}

// Silent reports whether time runs ahead of the events.
func (r Reading) Silent() bool { return r.Passed > r.Clock }

// Read gives the time of the slowest of topics.
func Read(topics []*Topic) Reading {
	slowest := At(event.MaxTime)
	for _, t := range topics {
		slowest = slowest.Min(t.Read())
	}
	return slowest
}

// Read gives the time of the topic's slowest partition.
func (t *Topic) Read() Reading {
	now := At(t.Low())
	if t.Silent {
		now.Passed = max(now.Clock, t.Passed)
	}
	return now
}

// Pass lets time run ahead of the topic's events, until Wake.
func (t *Topic) Pass(to event.Time) { t.Passed, t.Silent = to, to > t.Low() }

// Wake ends the topic's silence, and that of its writers.
func (t *Topic) Wake() {
	t.Silent = false
	clear(t.Passes)
}
