package hub

import (
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/hub/layout"
	"github.com/weir/weir/internal/store"
)

const (
	// leastJump is the most that the wall clock can step without that counting as a jump.
	leastJump = 2 * time.Second
	// longestAbsence is the most that Weir believes it was stopped or suspended for.
	longestAbsence = 45 * 24 * time.Hour
	// longestHold is the most that arrival times stand still for the wall clock to catch up.
	longestHold = time.Hour
	// probation is how long a wall clock must keep an unlikely time to be believed.
	probation = time.Hour

	saveClockEvery = 10 * time.Minute
	maxEras        = 256
)

// Clock keeps a namespace's two times. Until the wall clock first jumps, both equal the wall clock.
//
// Steady time never goes back or jumps. It is the wall clock less all its jumps. A jump shows against the monotonic
// clock or, after a restart, against the last steady time stored. Ages are measured in steady time: retention, locks
// and timeouts. It is also in the keys of batches, which therefore sort by it.
//
// Arrival time is what an event is stamped with. It follows a likely jump of the wall clock at once, and an unlikely
// one only when the new time has lasted. A stamp cannot be taken back, and one far ahead would close every window
// that runs on arrival time. Each jump that it follows begins a new era.
type Clock struct {
	wall   func() time.Time
	logger *slog.Logger

	mu       sync.Mutex
	read     time.Time     // the last reading; zero before the first
	steady   event.Time    // at that reading; MinTime in a new namespace
	skew     time.Duration // the wall clock minus steady time
	jumpedAt event.Time    // in steady time
	eras     []era         // never empty
	savedAt  event.Time
	changed  bool // there is a jump or an era that has not been saved
}

// era is a period in which arrival time is steady time plus a fixed shift.
type era struct {
	from  event.Time    // in steady time
	shift time.Duration // arrival minus steady time
	least event.Time    // arrival stands here until that sum passes it
}

func (e era) arrival(steady event.Time) event.Time { return max(steady.Add(e.shift), e.least) }

func (h *Hub) newClock(namespace string) *Clock {
	return &Clock{
		wall: h.now, logger: h.logger.With("namespace", namespace),
		steady: event.MinTime, eras: []era{{from: event.MinTime, least: event.MinTime}},
	}
}

// Now is the steady time.
func (c *Clock) Now() event.Time {
	steady, _ := c.stamp()
	return steady
}

// stamp reads the wall clock.
func (c *Clock) stamp() (steady, arrival event.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	reading := c.wall()
	wall, restarted := event.TimeOf(reading), c.read.IsZero()
	var jump time.Duration
	switch absence := time.Duration(wall.Add(-c.skew) - c.steady); {
	case !restarted:
		jump = time.Duration(wall-event.TimeOf(c.read)) - max(reading.Sub(c.read), 0)
	case c.steady == event.MinTime:
		c.savedAt = wall
	case absence < 0 || absence > longestAbsence:
		jump = absence
	}
	jumped := jump.Abs() > leastJump
	if jumped {
		c.skew += jump
	}
	c.read = reading
	c.steady = max(c.steady, wall.Add(-c.skew))
	if jumped {
		c.jumpedAt, c.changed = c.steady, true
	}
	// At a start, a long absence looks the same as a clock that is ahead, so the clock is believed.
	followed := c.follow(wall, restarted && jump > longestAbsence)
	if jumped {
		c.logger.Warn("the wall clock has jumped; retention and timeouts take no notice",
			"by", jump.Round(time.Second), "arrival_times_follow", followed)
	}
	return c.steady, c.era().arrival(c.steady)
}

func (c *Clock) era() era { return c.eras[len(c.eras)-1] }

// follow begins an era if arrival is to go with the wall clock again, and reports whether it does.
func (c *Clock) follow(wall event.Time, believed bool) bool {
	present := c.era()
	if present.shift == c.skew {
		return true
	}
	next := era{from: c.steady + 1, shift: c.skew, least: wall}
	switch ahead := time.Duration(wall - present.arrival(c.steady)); {
	case ahead >= -longestHold && ahead <= longestAbsence:
		next.least = max(wall, present.arrival(c.steady))
	case believed, c.takesBack(wall):
	case c.steady >= c.jumpedAt.Add(probation):
		c.logger.Warn("the wall clock has kept its new time, and arrival times now follow it",
			"by", ahead.Round(time.Second))
	default:
		return false
	}
	c.steady = next.from // so that no moment lies in two eras
	surplus := max(len(c.eras)+1-maxEras, 0)
	c.eras = append(slices.Delete(c.eras, 0, surplus), next)
	c.changed = true
	return true
}

// takesBack reports whether the wall clock has returned to the times that the present era jumped over.
func (c *Clock) takesBack(wall event.Time) bool {
	present := c.era()
	return len(c.eras) > 1 && wall >= c.eras[len(c.eras)-2].arrival(present.from-1) && wall < present.least
}

// steadyAt gives the steady time at which arrival reached a time. If it did so twice, the later is the better guess.
func (c *Clock) steadyAt(arrival event.Time) event.Time {
	end, now := c.stamp()
	c.mu.Lock()
	defer c.mu.Unlock()
	next := c.era() // the era that starts soonest after the time, should none have it
	for i, e := range slices.Backward(c.eras) {
		if (arrival > e.least || i == 0) && arrival <= e.arrival(end) {
			return arrival.Add(-e.shift)
		}
		if e.least >= arrival && (e.least < next.least || next.least < arrival) {
			next = e
		}
		end = e.from - 1
	}
	if arrival > now {
		return arrival.Add(-c.era().shift)
	}
	return next.from
}

// OnWall gives what the wall clock will say at a steady time.
func (c *Clock) OnWall(steady event.Time) event.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return steady.Add(c.skew)
}

// stageClock adds the clock's record if a restart would miss it. It runs in the store's commit loop.
func (n *Namespace) stageClock(entries []store.Entry) []store.Entry {
	c := n.clock
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.unsaved() {
		return entries
	}
	c.savedAt, c.changed = c.steady, false
	value := layout.Key(nil).I64(int64(c.steady)).I64(int64(c.skew)).I64(int64(c.jumpedAt))
	for _, e := range c.eras {
		value = value.I64(int64(e.from)).I64(int64(e.shift)).I64(int64(e.least))
	}
	return append(entries, store.Bulk(n.id.Key(layout.KindClock), value))
}

func (c *Clock) unsaved() bool { return c.changed || c.steady >= c.savedAt.Add(saveClockEvery) }

func (n *Namespace) saveClock() error {
	n.clock.mu.Lock()
	unsaved := n.clock.unsaved()
	n.clock.mu.Unlock()
	if !unsaved {
		return nil
	}
	return n.hub.store.Do(store.Job{Weight: store.EntryWeight, Prepare: func(entries []store.Entry) ([]store.Entry, error) {
		return n.stageClock(entries), nil
	}})
}

// loadClock comes after the head, which may have a later steady time.
func (n *Namespace) loadClock() error {
	c := n.clock
	err := n.hub.store.Records(n.id.Key(layout.KindClock), func(_, value []byte) error {
		f := layout.Fields(value)
		c.steady = event.Time(f.I64())
		c.skew = time.Duration(f.I64())
		c.jumpedAt = event.Time(f.I64())
		c.eras = nil
		for len(f) > 0 {
			e := era{from: event.Time(f.I64()), shift: time.Duration(f.I64()), least: event.Time(f.I64())}
			c.eras = append(c.eras, e)
		}
		return nil
	})
	c.steady = max(c.steady, n.staged.Steady)
	c.savedAt, c.read = c.steady, time.Time{}
	c.stamp() // from here on the monotonic clock tells jumps
	return err
}
