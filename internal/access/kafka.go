package access

import (
	"context"
	"strconv"
	"time"
)

// Has reports whether the grant has a right on anything at all.
func (g *Grant) Has(right Right) bool {
	if g.Err() != nil || g.publisher != "" {
		return false
	}
	return g.policy == nil || hasRight(g.policy, right)
}

// AllowPartition checks a right on one partition. A publisher may not choose its own.
func (g *Grant) AllowPartition(right Right, topic string, partition int32) error {
	if g.publisher != "" {
		return refuse(ErrForbidden, "a publisher's token cannot name a partition")
	}
	return g.Allow(right, topic, Partitions, strconv.Itoa(int(partition)))
}

// Borrow is the quota for a protocol that slows its publishers and does not
// refuse them. It waits until the namespace is out of debt, charges for the
// load, and gives the time until that is paid for. Call Settle afterwards.
func (g *Grant) Borrow(ctx context.Context, load Load) (time.Duration, error) {
	n := g.namespace
	for {
		debt, taken := n.quota.borrow(n.now(), load)
		if taken {
			if debt > 0 {
				n.meters.add(g, Meter{Throttled: 1})
			}
			return debt, nil
		}
		select {
		case <-time.After(min(debt, maxSleep)):
		case <-ctx.Done():
			return 0, context.Cause(ctx)
		}
	}
}

// Settle meters a part of what was borrowed or charged for, or gives it back if it was not stored.
func (g *Grant) Settle(load Load, stored bool) {
	if stored {
		g.namespace.meters.add(g, Meter{In: load})
	} else {
		g.namespace.quota.refund(load)
	}
}

// Add counts one more event of so many bytes.
func (l *Load) Add(size int) {
	l.Events++
	l.Bytes += int64(size)
	l.Units += max(1, (int64(size)+BillingUnit-1)/BillingUnit)
}

func (q *quota) borrow(now time.Time, load Load) (debt time.Duration, taken bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.units == 0 {
		return 0, true
	}
	q.refill(now)
	owed := func() time.Duration { return q.timeFor(max(-q.eventsIn, -q.bytesIn, 0)) }
	taken = owed() == 0
	if taken {
		q.eventsIn -= float64(load.Events) / UnitEventsIn
		q.bytesIn -= float64(load.Bytes) / UnitBytesIn
	}
	return owed(), taken
}
