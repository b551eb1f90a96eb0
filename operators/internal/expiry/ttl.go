package expiry

import (
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/operators/internal/pack"
)

// TTL is a cell's time to live, as the pipeline's forget sets it. The cell embeds it.
type TTL struct {
	Touched event.Time
	alarm   Alarm
}

// Watched reports whether a timer is set for the cell.
func (t *TTL) Watched() bool { return t.alarm.Armed() }

// PackTTL writes t into its cell.
func (t *TTL) PackTTL(w *pack.Writer) {
	w.Time(t.Touched)
	t.alarm.Pack(w)
}

// UnpackTTL undoes PackTTL.
func (t *TTL) UnpackTTL(r *pack.Reader) {
	t.Touched = r.Time()
	t.alarm.Unpack(r)
}

// expiring is a cell that embeds a TTL.
type expiring interface{ ttl() *TTL }

func (t *TTL) ttl() *TTL { return t }

// Expirer ends the state of groups that have been untouched for too long.
type Expirer struct {
	term   time.Duration // 0 is for ever
	timers flow.Timers
}

// Watch watches the cells of table, and calls forget with the key of each that is untouched for term.
func Watch(env flow.Env, on flow.Trigger, term time.Duration, table flow.Table, forget func(key []byte)) *Expirer {
	e := &Expirer{term: term}
	e.timers = env.Timers("forget", on, func(at event.Time, key []byte) {
		cell, ok := table.Get(key).(expiring)
		if !ok || !cell.ttl().alarm.Is(at) {
			return
		}
		table.Edit(key)
		t := cell.ttl()
		t.alarm = Alarm{}
		if e.Expired(t, at) {
			forget(key)
		} else {
			e.Renew(t, false, t.Touched, key)
		}
	})
	return e
}

// Renew notes that the group was touched. made says that its cell is new.
func (e *Expirer) Renew(t *TTL, made bool, now event.Time, key []byte) {
	if made || now > t.Touched {
		t.Touched = now
	}
	if e.term > 0 {
		t.alarm.RingBy(e.timers, t.Touched.Add(e.term), key)
	}
}

// Expired reports whether the cell has been untouched for too long. A step must ask at each
// access, because a flush hands it rows from beyond the time that the timers have reached.
func (e *Expirer) Expired(t *TTL, now event.Time) bool {
	return e.term > 0 && now >= t.Touched.Add(e.term)
}
