package expiry

import (
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/operators/internal/pack"
)

// Lease is a cell's time to live, as the pipeline's forget sets it. The cell embeds it.
type Lease struct {
	Touched event.Time
	alarm   Alarm
}

// Watched reports whether a timer is set for the cell.
func (l *Lease) Watched() bool { return l.alarm.Armed() }

// PackLease writes l into its cell.
func (l *Lease) PackLease(w *pack.Writer) {
	w.Time(l.Touched)
	l.alarm.Pack(w)
}

// UnpackLease undoes PackLease.
func (l *Lease) UnpackLease(r *pack.Reader) {
	l.Touched = r.Time()
	l.alarm.Unpack(r)
}

// leased is a cell that embeds a Lease.
type leased interface{ lease() *Lease }

func (l *Lease) lease() *Lease { return l }

// Leases ends the state of groups that have been untouched for too long.
type Leases struct {
	term   time.Duration // 0 is for ever
	timers flow.Timers
}

// Watch watches the cells of table, and calls forget with the key of each that is untouched for term.
func Watch(env flow.Env, on flow.Trigger, term time.Duration, table flow.Table, forget func(key []byte)) *Leases {
	ls := &Leases{term: term}
	ls.timers = env.Timers("forget", on, func(at event.Time, key []byte) {
		cell, ok := table.Get(key).(leased)
		if !ok || !cell.lease().alarm.Is(at) {
			return
		}
		table.Edit(key)
		l := cell.lease()
		l.alarm = Alarm{}
		if ls.Ended(l, at) {
			forget(key)
		} else {
			ls.Renew(l, false, l.Touched, key)
		}
	})
	return ls
}

// Renew notes that the group was touched. made says that its cell is new.
func (ls *Leases) Renew(l *Lease, made bool, now event.Time, key []byte) {
	if made || now > l.Touched {
		l.Touched = now
	}
	if ls.term > 0 {
		l.alarm.RingBy(ls.timers, l.Touched.Add(ls.term), key)
	}
}

// Ended reports whether the cell has been untouched for too long. A step must ask at each
// access, because a flush hands it rows from beyond the time that the timers have reached.
func (ls *Leases) Ended(l *Lease, now event.Time) bool {
	return ls.term > 0 && now >= l.Touched.Add(ls.term)
}
