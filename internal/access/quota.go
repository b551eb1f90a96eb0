package access

import (
	"context"
	"sync"
	"time"
)

// What one throughput unit gives in a second.
const (
	UnitEventsIn = 1000
	UnitBytesIn  = 1 << 20
	UnitBytesOut = 2 << 20
)

// maxSleep bounds one wait for the quota, as a reload may add units meanwhile.
const maxSleep = 250 * time.Millisecond

// quota keeps three balances, in seconds of one unit, so each grows by the
// number of units every second, up to one second's worth.
//
// A balance may go into debt. A request larger than a second's worth is thus
// let in when the balance is full, and those after it wait for longer.
type quota struct {
	mu                          sync.Mutex
	units                       float64 // 0 is no limit
	at                          time.Time
	eventsIn, bytesIn, bytesOut float64
}

func (q *quota) refill(now time.Time) {
	if now.After(q.at) {
		q.credit(now.Sub(q.at).Seconds()*q.units, &q.eventsIn, &q.bytesIn, &q.bytesOut)
		q.at = now
	}
}

func (q *quota) credit(amount float64, balances ...*float64) {
	for _, balance := range balances {
		*balance = min(*balance+amount, q.units)
	}
}

// resize makes added units usable at once.
func (q *quota) resize(now time.Time, units int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.refill(now)
	added := max(float64(units)-q.units, 0)
	q.units = float64(units)
	if units == 0 {
		q.eventsIn, q.bytesIn, q.bytesOut = 0, 0, 0
	}
	q.credit(added, &q.eventsIn, &q.bytesIn, &q.bytesOut)
}

func (q *quota) take(now time.Time, load Load) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.units == 0 {
		return nil
	}
	q.refill(now)
	events, bytes := float64(load.Events)/UnitEventsIn, float64(load.Bytes)/UnitBytesIn
	shortfall := max(min(events, q.units)-q.eventsIn, min(bytes, q.units)-q.bytesIn)
	if wait := q.timeFor(shortfall); wait > 0 {
		return &Throttled{Units: int(q.units), RetryAfter: (wait + time.Millisecond - 1).Truncate(time.Millisecond)}
	}
	q.eventsIn -= events
	q.bytesIn -= bytes
	return nil
}

func (q *quota) refund(load Load) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.credit(float64(load.Events)/UnitEventsIn, &q.eventsIn)
	q.credit(float64(load.Bytes)/UnitBytesIn, &q.bytesIn)
}

// spend charges for bytes that go out, and gives the time until the debt is paid.
func (q *quota) spend(now time.Time, bytes int64) time.Duration {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.units == 0 {
		return 0
	}
	q.refill(now)
	q.bytesOut -= float64(bytes) / UnitBytesOut
	return max(q.timeFor(-q.bytesOut), 0)
}

func (q *quota) timeFor(amount float64) time.Duration {
	return time.Duration(amount / q.units * float64(time.Second))
}

// Sent charges for events that are handed to the client. It gives the time for
// which the namespace's readers should now pause, which [Grant.Wait] waits out.
func (g *Grant) Sent(load Load) time.Duration {
	g.namespace.meters.add(g, Meter{Out: load})
	return g.namespace.quota.spend(g.namespace.now(), load.Bytes)
}

// Wait returns once the namespace's quota has room for more reading, or with the cause of ctx's end.
func (g *Grant) Wait(ctx context.Context) error {
	n := g.namespace
	for {
		sleep := min(n.quota.spend(n.now(), 0), maxSleep)
		if sleep == 0 {
			return nil
		}
		select {
		case <-time.After(sleep):
			n.meters.add(g, Meter{Slowed: sleep.Seconds()})
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
