package windows

import (
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/operators/internal/pack"
)

// lease is the part of a group's cell that says when it may be forgotten.
type lease struct {
	touched event.Time
	watched bool // a timer is set
}

func (l *lease) write(w *pack.Writer) {
	w.Bool(l.watched)
	if l.watched {
		w.Time(l.touched)
	}
}

func (l *lease) read(r *pack.Reader) {
	if l.watched = r.Bool(); l.watched {
		l.touched = r.Time()
	}
}

// forgetter finds the groups that have been untouched for too long. It keeps
// one timer for each, and sets that again when it fires too soon. A watched
// cell must stay until it has expired.
type forgetter struct {
	after  time.Duration // 0 for never
	timers flow.Timers
}

func (f forgetter) touch(l *lease, group []byte, now event.Time) {
	switch {
	case l.watched:
		l.touched = max(l.touched, now)
	case f.after > 0:
		*l = lease{touched: now, watched: true}
		f.timers.Set(now.Add(f.after), group)
	}
}

// expired answers a group's timer.
func (f forgetter) expired(l *lease, group []byte, now event.Time) bool {
	if f.after == 0 { // the file has changed since the timer was set
		l.watched = false
		return false
	}
	due := l.touched.Add(f.after)
	if due > now {
		f.timers.Set(due, group)
	}
	return due <= now
}
