package operators

import (
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/operators/internal/pack"
)

// lease is the part of a cell that a pipeline's forget setting works on.
type lease struct {
	touched event.Time
	alarm   alarm
}

func (l lease) packLease(w *pack.Writer) {
	w.Time(l.touched)
	l.alarm.pack(w)
}

func (l *lease) unpackLease(r *pack.Reader) {
	l.touched = r.Time()
	l.alarm.unpack(r)
}

// leases ends the state of groups that have been untouched for too long. Its
// timers free the space; a step also asks ended at each access, because a flush
// hands over rows that lie ahead of the timers.
type leases struct {
	term   time.Duration // 0 is for ever
	timers flow.Timers
}

// leased is a cell that has a lease.
type leased interface{ held() *lease }

func (l *lease) held() *lease { return l }

// openLeases watches the cells of table, and calls forget with the key of each whose lease ends.
func openLeases(env flow.Env, term time.Duration, table flow.Table, forget func(key []byte)) *leases {
	ls := &leases{term: term}
	ls.timers = env.Timers("forget", flow.OnClock, func(at event.Time, key []byte) {
		cell, ok := table.Get(key).(leased)
		if !ok || !cell.held().alarm.is(at) {
			return
		}
		l := cell.held()
		if ls.ended(l, at) {
			forget(key)
			return
		}
		table.Edit(key)
		l.alarm = alarm{}
		ls.renew(l, false, l.touched, key)
	})
	return ls
}

// renew notes that the group was touched. made says that its cell is new.
func (ls *leases) renew(l *lease, made bool, now event.Time, key []byte) {
	if made || now > l.touched {
		l.touched = now
	}
	if ls.term > 0 {
		l.alarm.ringBy(ls.timers, l.touched.Add(ls.term), key)
	}
}

func (ls *leases) ended(l *lease, now event.Time) bool {
	return ls.term > 0 && now >= l.touched.Add(ls.term)
}
