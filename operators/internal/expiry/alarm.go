// Package expiry ends state in time, with one timer for a cell however often it is touched.
package expiry

import (
	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/operators/internal/pack"
)

// Alarm lets a cell keep one timer however often its deadline moves on. A later
// deadline sets nothing: the timer rings early, and the step then sets it anew.
type Alarm struct {
	at    event.Time
	armed bool
}

// RingBy makes sure that a timer rings no later than at.
func (a *Alarm) RingBy(timers flow.Timers, at event.Time, key []byte) {
	if at != event.MaxTime && (!a.armed || at < a.at) {
		*a = Alarm{at, true}
		timers.Set(at, key)
	}
}

// Is reports whether a timer that has fired is the one that the cell waits for.
func (a Alarm) Is(at event.Time) bool { return a.armed && a.at == at }

// Armed reports whether a timer is set.
func (a Alarm) Armed() bool { return a.armed }

// Pack writes the alarm.
func (a Alarm) Pack(w *pack.Writer) {
	w.Bool(a.armed)
	if a.armed {
		w.Time(a.at)
	}
}

// Unpack undoes Pack.
func (a *Alarm) Unpack(r *pack.Reader) {
	a.armed = r.Bool()
	if a.armed {
		a.at = r.Time()
	}
}
