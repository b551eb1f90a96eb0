package operators

import (
	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/operators/internal/pack"
)

// alarm lets a cell keep one timer however often its deadline moves on. A later
// deadline sets nothing: the timer rings early, and the step then sets it anew.
type alarm struct {
	at    event.Time
	armed bool
}

// ringBy makes sure that a timer rings no later than at.
func (a *alarm) ringBy(timers flow.Timers, at event.Time, key []byte) {
	if at != event.MaxTime && (!a.armed || at < a.at) {
		*a = alarm{at, true}
		timers.Set(at, key)
	}
}

// is reports whether a timer that has fired is the one that the cell waits for.
func (a alarm) is(at event.Time) bool { return a.armed && a.at == at }

func (a alarm) pack(w *pack.Writer) {
	if w.Bool(a.armed); a.armed {
		w.Time(a.at)
	}
}

func (a *alarm) unpack(r *pack.Reader) {
	if a.armed = r.Bool(); a.armed {
		a.at = r.Time()
	}
}
