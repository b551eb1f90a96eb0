package clock

import (
	"slices"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/plan"
)

// quietAfter is how long a fully read partition may hold back the rest of its topic.
const quietAfter = time.Second

// Silence decides, from the wall clock, which moves a live run makes. It is not
// stored, which is why time while Weir is down does not count.
type Silence struct {
	set *Set
	// seen is each partition's Own at the last look, and since is when it changed.
	seen  [][]event.Time
	since [][]time.Time
	// While all is silent, the clock is base plus the wall time since baseAt.
	base   event.Time
	baseAt time.Time
}

// Supply tells what is still to be read.
type Supply interface {
	FullyRead(topic string, partition int32) bool
	// Filling reports whether a source has more for the topic: a finite one that is still at work, or one with a backlog.
	Filling(topic string) bool
}

// Watch starts to time the silences of s.
func Watch(s *Set, now time.Time) *Silence {
	w := &Silence{set: s, base: s.lead(), baseAt: now}
	for _, t := range s.Topics {
		w.seen = append(w.seen, slices.Clone(t.Own))
		w.since = append(w.since, slices.Repeat([]time.Time{now}, len(t.Own)))
	}
	return w
}

// Moves lists the partitions and topics that have fallen silent.
func (w *Silence) Moves(now time.Time, supply Supply) []Move {
	w.notice(now)
	var moves []Move
	for i, t := range w.set.Topics {
		if t.Idle || t.followsWriters() || t.rules.Idle == plan.Never {
			continue
		}
		idle := !supply.Filling(t.Name) && !t.capped()
		var quiet []int32
		for p, since := range w.since[i] {
			silent := now.Sub(since)
			read := silent >= min(quietAfter, t.rules.Idle) && supply.FullyRead(t.Name, int32(p))
			idle = idle && read && silent >= t.rules.Idle
			if read && silent >= quietAfter && !t.Following[p] && t.Own[p] < t.Top {
				quiet = append(quiet, int32(p))
			}
		}
		if idle {
			moves = append(moves, Move{Kind: Idle, Topic: t.Name})
		} else if len(quiet) > 0 {
			moves = append(moves, Move{Kind: Follow, Topic: t.Name, Partitions: quiet})
		}
	}
	return moves
}

// Passing gives the move by which time goes on when all inputs are silent.
func (w *Silence) Passing(now time.Time) (m Move, ok bool) {
	lead := w.set.lead()
	to := w.base.Add(now.Sub(w.baseAt))
	if !w.set.allIdle() || !w.set.newest().Fresh || to <= lead {
		return Move{}, false
	}
	return Move{Kind: Pass, By: time.Duration(to - lead)}, true
}

func (w *Silence) notice(now time.Time) {
	for i, t := range w.set.Topics {
		for p, own := range t.Own {
			if own != w.seen[i][p] {
				w.seen[i][p], w.since[i][p] = own, now
				w.base, w.baseAt = w.set.lead(), now
			}
		}
	}
}
