package operators

import (
	"fmt"
	"math"
	"slices"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/operators/internal/deque"
	"github.com/weir/weir/operators/internal/expiry"
)

// detector keeps a group's candidates in one queue for each stage. A stage whose
// condition reads no earlier stage is evaluated once for its whole queue, so an
// event that changes nothing costs nothing, however many candidates wait.
//
// An event is stored once, in its group's log, and candidates hold its number.
// A candidate whose time is up may stay until the next sweep, and is ignored meanwhile.
type detector struct {
	pattern  pattern
	env      flow.Env
	table    flow.Table
	queues   []*deque.Store[candidate]
	logs     *deque.Store[event.Value]
	absences flow.Timers
	sweeps   flow.Timers
	expirer  *expiry.Expirer
	emitted  *expiry.Emitted

	stageFits []stageFit // by stage, on the current event
	elements  []event.Value
	key       []byte
	probe     *event.Row // the current event, with the earlier stages of a candidate
	out       *event.Row
}

// stageFit says which of a stage's candidates an event fits.
type stageFit struct {
	some bool
	each []bool // by place in the queue; empty if the answer is the same for all
}

func openDetector(p pattern, env flow.Env) *detector {
	n := len(p.stages)
	d := &detector{pattern: p, env: env, stageFits: make([]stageFit, n), probe: p.layout.NewRow(), out: p.layout.NewRow()}
	d.table = env.Table("groups", func() flow.Cell { return &trackCell{queues: make([]deque.List[candidate], n)} })
	for i := range n {
		d.queues = append(d.queues, deque.NewStore(env, fmt.Sprintf("stage%d", i), candidateCodec))
	}
	d.logs = deque.NewStore(env, "events", loggedCodec)
	d.absences = env.Timers("absence", expiry.OnEnd, d.completeAbsence) // first, so that it fires before a sweep
	d.sweeps = env.Timers("sweep", flow.OnClock, d.sweep)
	d.expirer = expiry.Watch(env, flow.OnClock, p.forget, d.table, func(key []byte) { d.find(key).discard() })
	d.emitted = expiry.TrackEmitted(env, 0)
	return d
}

// Late implements [flow.Judge].
func (d *detector) Late(row *event.Row, _ bool) bool {
	key, err := d.pattern.group.AppendKey(d.key[:0], row)
	return err == nil && row.Time < d.emitted.Until(key)
}

// find gives a track whose cell is nil if the group has no state.
func (d *detector) find(key []byte) track {
	cell, _ := d.table.Get(key).(*trackCell)
	return track{cell: cell, d: d, key: key}
}

func (d *detector) Process(row *event.Row) (err error) {
	if d.key, err = d.pattern.group.AppendKey(d.key[:0], row); err != nil {
		return err
	}
	t := d.find(d.key)
	forgotten := t.cell != nil && d.expirer.Expired(&t.cell.TTL, row.Time)
	hasState := t.cell != nil && !forgotten
	fits, err := d.evaluate(t, hasState, row)
	if err != nil {
		return err
	}
	var value event.Value
	if fits {
		if value, err = row.Value(); err != nil {
			return err
		}
	}
	// Nothing can fail from here on.
	if forgotten {
		t.discard()
	}
	if fits || hasState {
		cell, made := d.table.Edit(d.key)
		t.cell = cell.(*trackCell)
		d.expirer.Renew(&t.cell.TTL, made, row.Time, d.key)
		d.emitted.NoteIfSilent(d.key, row.Time)
		t.advance(row.Time, value)
	}
	return nil
}

// evaluate fills d.stageFits and reports whether the event fits anywhere. It changes no state.
func (d *detector) evaluate(t track, hasState bool, row *event.Row) (fits bool, err error) {
	waiting := 0
	for i := range d.pattern.stages {
		v := &d.stageFits[i]
		v.some, v.each = false, v.each[:0]
		if i == 0 {
			v.some, err = d.pattern.stages[0].fits(row)
		} else if hasState {
			err = t.evaluateQueue(i, row)
		}
		if err != nil {
			return false, fmt.Errorf("stage %d of the pattern: %w", i+1, err)
		}
		fits = fits || v.some
		if hasState {
			waiting += t.cell.queues[i].Len()
		}
	}
	// An event that fits the last stage is let in, since it ends candidates.
	onlyAdds := d.stageFits[0].some && !d.stageFits[len(d.pattern.stages)-1].some
	if waiting >= maxCandidates && onlyAdds && !t.hasExpired(row.Time) {
		return false, fmt.Errorf(
			`its group has %d candidates, which is the limit: narrow the first stage's "when", or shorten "within"`,
			maxCandidates)
	}
	return fits, nil
}

func (s *patternStage) fits(row *event.Row) (bool, error) {
	if s.when == nil {
		return true, nil
	}
	return s.when.Holds(row)
}

func (t track) evaluateQueue(i int, row *event.Row) (err error) {
	stage, v, queue := &t.d.pattern.stages[i], &t.d.stageFits[i], t.queue(i)
	if len(stage.reads) == 0 {
		for place := range queue.Len() {
			if queue.At(place).accepts(row.Time) {
				v.some, err = stage.fits(row)
				break
			}
		}
		return err
	}
	if err := row.Check(); err != nil {
		return err
	}
	probe, tried := t.d.probe, 0
	probe.CopyFrom(row)
	for place := range queue.Len() {
		fits := false
		if c := queue.At(place); c.accepts(row.Time) {
			for _, earlier := range stage.reads {
				value := t.stageValue(c, earlier)
				tried += value.Size()
				if tried > maxTriedBytes {
					return errTriesTooMuch
				}
				probe.Set(t.d.pattern.stages[earlier].field, value)
			}
			if fits, err = stage.fits(probe); err != nil {
				return err
			}
		}
		v.some = v.some || fits
		v.each = append(v.each, fits)
	}
	return nil
}

// hasExpired reports whether the current event will make room by dropping a candidate.
func (t track) hasExpired(now event.Time) bool {
	for i := range t.cell.queues {
		if queue := t.queue(i); queue.Len() > 0 && queue.At(0).deadline < now {
			return true
		}
	}
	return false
}

// advance applies d.stageFits. Later stages go first, so that an event moves a candidate only once.
func (t track) advance(now event.Time, value event.Value) {
	d := t.d
	if d.stageFits[0].some {
		deadline := min(d.pattern.within, d.pattern.stages[0].within).ahead(now)
		t.queue(0).Push(candidate{first: now, last: now, deadline: deadline})
	}
	number := t.cell.trimmed + uint64(t.cell.log.Len())
	var complete candidate
	used, waiting := false, 0
	for i := len(d.pattern.stages) - 1; i >= 0; i-- {
		stage, v, queue := &d.pattern.stages[i], &d.stageFits[i], t.queue(i)
		if !v.some && !stage.strict {
			for queue.Len() > 0 && queue.At(0).deadline < now {
				queue.PopFront()
			}
			continue
		}
		place := 0
		queue.Retain(func(c *candidate) bool {
			fits := v.some && (len(v.each) == 0 || v.each[place])
			place++
			switch {
			case now > c.deadline:
				return false
			case !c.accepts(now) || !fits && !stage.strict:
				return true
			case !fits || stage.absent:
				return false
			}
			c.events = append(c.events, number)
			c.last = now
			used = true
			switch {
			case len(c.events) < stage.to:
				t.sweepAfter(c)
				return true
			case i+1 < len(d.pattern.stages):
				t.promote(*c, i+1)
			case c.olderThan(complete):
				complete = *c
			}
			return false
		})
	}
	if used {
		t.events().Push(value.Clone())
	}
	for i := range t.cell.queues {
		waiting += t.cell.queues[i].Len()
	}
	switch {
	case complete.events != nil:
		t.emit(&complete, now)
	case waiting == 0:
		t.discard()
	}
}

// promote makes c wait for stage i.
func (t track) promote(c candidate, i int) {
	stage := &t.d.pattern.stages[i]
	c.deadline = min(t.d.pattern.within.ahead(c.first), stage.within.ahead(c.last))
	t.queue(i).Push(c)
	if stage.absent {
		t.cell.absence.RingBy(t.d.absences, c.deadline.Add(1), t.key)
	}
	t.sweepAfter(&c)
}

// sweepAfter makes sure that a sweep is coming. It need not come as soon as c expires.
func (t track) sweepAfter(c *candidate) {
	if !t.cell.sweep.Armed() {
		t.cell.sweep.RingBy(t.d.sweeps, c.deadline.Add(1), t.key)
	}
}

// completeAbsence fires just after a deadline, so that an event right at it is in time.
func (d *detector) completeAbsence(at event.Time, key []byte) {
	t := d.find(key)
	if t.cell == nil || !t.cell.absence.Is(at) {
		return
	}
	if d.expirer.Expired(&t.cell.TTL, at-1) {
		t.discard()
		return
	}
	next := candidate{deadline: event.MaxTime}
	queue := t.queue(len(d.pattern.stages) - 1)
	for place := range queue.Len() {
		c := queue.At(place)
		winsTie := c.deadline == next.deadline && c.olderThan(next)
		if c.deadline < next.deadline || winsTie {
			next = *c
		}
	}
	if next.deadline < at {
		d.emitted.NoteIfSilent(key, at)
		t.emit(&next, next.deadline)
		return
	}
	d.table.Edit(key)
	t.cell.absence = expiry.Alarm{}
	t.cell.absence.RingBy(d.absences, next.deadline.Add(1), key)
}

// sweep drops expired candidates and the events that only they held. It comes
// back when all that remain have expired or moved on, so it meets each only a few times.
func (d *detector) sweep(at event.Time, key []byte) {
	t := d.find(key)
	if t.cell == nil || !t.cell.sweep.Is(at) {
		return
	}
	d.table.Edit(key)
	needed, latest := uint64(math.MaxUint64), event.MinTime
	for i := range t.cell.queues {
		t.queue(i).Retain(func(c *candidate) bool {
			if c.deadline < at {
				return false
			}
			needed = min(needed, c.events[0])
			if c.deadline != event.MaxTime {
				latest = max(latest, c.deadline)
			}
			return true
		})
	}
	if needed == math.MaxUint64 {
		t.discard()
		return
	}
	for ; t.cell.trimmed < needed; t.cell.trimmed++ {
		t.events().PopFront()
	}
	t.cell.sweep = expiry.Alarm{}
	if latest != event.MinTime {
		t.cell.sweep.RingBy(d.sweeps, latest.Add(1), key)
	}
}

// emit passes on the row of a complete candidate, and drops all of the group's.
func (t track) emit(c *candidate, at event.Time) {
	t.describe(t.d.out, c, at)
	t.discard()
	t.d.env.Emit(t.d.out)
}

// Inspect shows each group's most advanced candidate, and how many there are.
func (d *detector) Inspect(yield func(*event.Row) bool) {
	row := d.pattern.layout.NewRow()
	d.table.Each(func(key []byte, cell flow.Cell) bool {
		t := track{cell: cell.(*trackCell), d: d, key: key}
		var lead *candidate
		var waiting int64
		for i := range slices.Backward(t.cell.queues) {
			queue := t.queue(i)
			for place := range queue.Len() {
				if c := queue.At(place); c.deadline >= t.cell.Touched {
					waiting++
					if lead == nil {
						lead = c
					}
				}
			}
		}
		if lead == nil {
			return true
		}
		t.describe(row, lead, lead.last)
		row.Set(d.pattern.candidates, event.Int(waiting))
		return yield(row)
	})
}
