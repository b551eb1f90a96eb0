package operators

import (
	"bytes"
	"cmp"
	"fmt"
	"hash/maphash"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/operators/internal/deque"
	"github.com/weir/weir/operators/internal/expiry"
	"github.com/weir/weir/operators/internal/pack"
)

// joiner keeps both sides' events under their join key, sorted by time. A
// pair is emitted when the later of its events comes, so each is emitted once.
// Which kept events are in reach follows from their times alone: sweeping only
// frees space, and it makes no difference when it happens.
type joiner struct {
	plan      joinPlan
	env       flow.Env
	table     flow.Table
	store     [2]*deque.Store[joinEvent]
	deadlines flow.Timers // of our events that an optional join has not matched
	sweeps    flow.Timers
	oldest    flow.Timers // a priority queue that never fires: if after is forever, the keys by our oldest event
	expirer   *expiry.Expirer
	emitted   *expiry.Emitted // the keys that silence has given a row with null, or has forgotten

	pair    *event.Row
	key     []byte
	encoded []byte
	matches []int
	recent  [256]decodedRow
	seed    maphash.Seed
}

const (
	// maxInReach bounds how many events of the other side one event is compared with.
	maxInReach = 250_000
	// maxTriedBytes bounds the size of the kept events that a join or a detect compares one event with.
	// They all stay in memory until that event is done.
	maxTriedBytes = 128 << 20
)

var errTriesTooMuch = fmt.Errorf(
	"it would be tried with over %d MB of earlier events, which is the limit: "+
		"drop their large fields first, or shorten the time", maxTriedBytes>>20)

// The sides of a join.
const (
	ourSide = iota
	theirSide
)

func openJoiner(p joinPlan, env flow.Env) *joiner {
	j := &joiner{plan: p, env: env, pair: p.layout.NewRow(), seed: maphash.MakeSeed()}
	j.table = env.Table("keys", func() flow.Cell { return new(joinCell) })
	j.store[ourSide] = deque.NewStore(env, "ours", joinEventCodec)
	j.store[theirSide] = deque.NewStore(env, "theirs", joinEventCodec)
	j.deadlines = env.Timers("deadline", expiry.OnEnd, j.giveUp) // first, so that it fires before a sweep
	j.sweeps = env.Timers("sweep", flow.OnClock, j.sweep)
	j.oldest = env.Timers("oldest", 0, func(event.Time, []byte) {})
	// Silence forgets too, or a kept event would hold back the steps that follow.
	j.expirer = expiry.Watch(env, flow.OnClock|flow.OnSilence, p.forget, j.table, func(key []byte) {
		j.emitted.NoteIfSilent(key, env.Clock())
		j.drop(key)
	})
	j.emitted = expiry.TrackEmitted(env, 0)
	return j
}

// Late implements [flow.Judge]. A pair is the same in whichever order its events
// come, so only a row with null can be changed, by an event of the other topic.
func (j *joiner) Late(row *event.Row, side bool) bool {
	if j.emitted.Empty() || j.plan.optional && !side {
		return false
	}
	exprs := j.plan.ours
	if side {
		exprs = j.plan.theirs
	}
	key, _, err := exprs.appendKey(j.key[:0], row)
	matchesNothing := side && j.plan.skips(row)
	return err == nil && row.Time < j.emitted.Until(key) && !matchesNothing
}

func (j *joiner) Process(row *event.Row) error {
	if err := row.Check(); err != nil {
		return err
	}
	key, parts, err := j.plan.ours.appendKey(j.key[:0], row)
	j.key = key
	if err != nil {
		return err
	}
	if parts.has(event.KindNil) {
		if j.plan.optional {
			row.Set(j.plan.as, event.Value{})
			j.env.Emit(row)
		}
		return nil
	}
	pairWith := func(other *joinEvent) error {
		j.pair.CopyFrom(row)
		j.pair.Set(j.plan.as, other.value)
		return nil
	}
	if err := j.findMatches(theirSide, row.Time, false, pairWith); err != nil {
		return err
	}
	if j.encoded, err = row.AppendBinary(j.encoded[:0]); err != nil {
		return err
	}
	unanswered := j.plan.optional && len(j.matches) == 0
	cell := j.keep(ourSide, joinEvent{at: row.Time, row: bytes.Clone(j.encoded), unsettled: unanswered})
	if unanswered {
		j.deadlines.Set(j.plan.after.past(row.Time), key)
	}
	for _, i := range j.matches {
		j.emit(pairWith(j.side(key, cell, theirSide).At(i)))
	}
	return nil
}

func (j *joiner) ProcessSide(row *event.Row) error {
	value, err := row.Value()
	if err != nil {
		return err
	}
	key, parts, err := j.plan.theirs.appendKey(j.key[:0], row)
	j.key = key
	if err != nil || parts.has(event.KindNil) {
		return err
	}
	// An event whose demands cannot be computed is kept, so that the error shows if it ever has a pair.
	wanted, demandErr := allHold(j.plan.demands, row)
	if !wanted && demandErr == nil {
		return nil
	}
	value = value.Clone()
	pairWith := func(our *joinEvent) error { return j.restore(our, value) }
	if err := j.findMatches(ourSide, row.Time, !wanted, pairWith); err != nil {
		return err
	}
	cell := j.keep(theirSide, joinEvent{at: row.Time, value: value, unsettled: !wanted})
	ours := j.side(key, cell, ourSide)
	for _, i := range j.matches {
		if ours.At(i).unsettled {
			ours.Edit(i).unsettled = false
		}
		j.emit(pairWith(ours.At(i)))
	}
	return nil
}

// findMatches fills j.matches with the events of a side that match one of the
// other side at the given time. It changes no state, since match may fail.
// The key and the demands have been checked already, so only the rest of match is evaluated.
// demandsFailed says that the demands could not be computed, and then all of it is.
func (j *joiner) findMatches(side int, at event.Time, demandsFailed bool, pairWith func(*joinEvent) error) error {
	j.matches = j.matches[:0]
	cell, ok := j.table.Get(j.key).(*joinCell)
	if !ok || j.expirer.Expired(&cell.TTL, at) {
		return nil
	}
	from, to := j.reachOf(side).behind(at), j.reachOf(1-side).ahead(at)
	kept := j.side(j.key, cell, side)
	first := kept.Search(func(e *joinEvent) bool { return e.at >= from })
	if beyond := first + maxInReach; beyond < kept.Len() && kept.At(beyond).at <= to {
		return fmt.Errorf(
			`over %d events are in its reach, which is the limit: add an equality to "match", or shorten the time`,
			maxInReach)
	}
	for i, tried := first, 0; i < kept.Len(); i++ {
		other := kept.At(i)
		if other.at > to {
			break
		}
		tried += len(other.row) + other.value.Size()
		if tried > maxTriedBytes {
			return errTriesTooMuch
		}
		terms := j.plan.rest
		theirDemandsFailed := side == theirSide && other.unsettled
		if demandsFailed || theirDemandsFailed {
			terms = j.plan.match
		}
		if len(terms) > 0 {
			if err := pairWith(kept.At(i)); err != nil {
				return err
			}
		}
		holds, err := allHold(terms, j.pair)
		if err != nil {
			return err
		}
		if holds {
			j.matches = append(j.matches, i)
		}
	}
	return nil
}

func (j *joiner) keep(side int, e joinEvent) *joinCell {
	if cell, ok := j.table.Get(j.key).(*joinCell); ok && j.expirer.Expired(&cell.TTL, e.at) {
		j.drop(j.key)
	}
	edited, made := j.table.Edit(j.key)
	cell := edited.(*joinCell)
	kept := j.side(j.key, cell, side)
	place := kept.Len()
	if place > 0 && kept.At(place-1).at > e.at { // only after a flush
		place = kept.Search(func(other *joinEvent) bool { return other.at > e.at })
	}
	kept.Insert(place, e)
	if side == ourSide && place == 0 && j.plan.after == boundless {
		j.oldest.Set(e.at, j.key)
	}
	cell.sweep.RingBy(j.sweeps, j.reachOf(side).past(e.at), j.key)
	j.expirer.Renew(&cell.TTL, made, e.at, j.key)
	return cell
}

// giveUp emits the row with null for our events whose time is up. They stay
// kept, because after a flush a match may yet come.
func (j *joiner) giveUp(at event.Time, key []byte) {
	cell, ok := j.table.Get(key).(*joinCell)
	if !ok {
		return
	}
	ours := j.side(key, cell, ourSide)
	i := ours.Search(func(e *joinEvent) bool { return j.plan.after.past(e.at) >= at })
	for ; i < ours.Len() && j.plan.after.past(ours.At(i).at) == at; i++ {
		if ours.At(i).unsettled {
			j.table.Edit(key)
			ours.Edit(i).unsettled = false
			j.emitted.NoteIfSilent(key, at)
			j.emit(j.restore(ours.At(i), event.Value{}))
		}
	}
}

func (j *joiner) sweep(at event.Time, key []byte) {
	cell, ok := j.table.Get(key).(*joinCell)
	if !ok || !cell.sweep.Is(at) {
		return
	}
	j.table.Edit(key)
	cell.sweep = expiry.Alarm{}
	next, left := event.MaxTime, 0
	for side := range cell.sides {
		kept, reach := j.side(key, cell, side), j.reachOf(side)
		for kept.Len() > 0 && reach.past(kept.At(0).at) <= at {
			kept.PopFront()
		}
		if n := kept.Len(); n > 0 {
			next = min(next, reach.past(kept.At(n-1).at))
			left += n
		}
	}
	if left == 0 {
		j.table.Delete(key)
		return
	}
	cell.sweep.RingBy(j.sweeps, next, key)
}

// drop forgets a key, and lets the output clock move on to the oldest event still kept.
func (j *joiner) drop(key []byte) {
	if cell, ok := j.table.Get(key).(*joinCell); ok {
		j.side(key, cell, ourSide).Clear()
		j.side(key, cell, theirSide).Clear()
		j.table.Delete(key)
	}
	for at, key, ok := j.oldest.Peek(); ok; at, key, ok = j.oldest.Peek() {
		cell, kept := j.table.Get(key).(*joinCell)
		if kept && cell.sides[ourSide].Len() > 0 && j.side(key, cell, ourSide).At(0).at == at {
			return
		}
		j.oldest.Pop()
	}
}

func (j *joiner) OutputClock(input event.Time) event.Time {
	if j.plan.after != boundless {
		return j.plan.after.behind(input)
	}
	if at, _, ok := j.oldest.Peek(); ok {
		return min(at, input)
	}
	return input
}

// reachOf is how long after its own time an event of this side can be matched.
func (j *joiner) reachOf(side int) reach {
	if side == ourSide {
		return j.plan.after
	}
	return j.plan.before
}

func (j *joiner) side(key []byte, cell *joinCell, side int) deque.Deque[joinEvent] {
	return j.store[side].Of(key, &cell.sides[side])
}

// restore makes j.pair a kept event of ours, holding other.
func (j *joiner) restore(our *joinEvent, other event.Value) error {
	recent := &j.recent[maphash.Comparable(j.seed, &our.row[0])%uint64(len(j.recent))]
	if recent.row == nil {
		recent.row = j.plan.layout.NewRow()
	}
	if recent.from != &our.row[0] {
		recent.from = nil
		if err := cmp.Or(recent.row.UnmarshalBinary(our.row), recent.row.Check()); err != nil {
			return err
		}
		recent.from = &our.row[0]
	}
	j.pair.CopyFrom(recent.row)
	j.pair.Set(j.plan.as, other)
	return nil
}

// decodedRow caches a kept event of ours in decoded form, since it is often paired several times in a row.
type decodedRow struct {
	from *byte // the start of its bytes, which never change
	row  *event.Row
}

// emit passes on j.pair, or fails it with the error that making it gave.
func (j *joiner) emit(err error) {
	if err != nil {
		j.env.Fail(j.pair, err)
		return
	}
	j.env.Emit(j.pair)
}

func (j *joiner) Inspect(yield func(*event.Row) bool) {
	row := j.plan.layout.NewRow()
	j.table.Each(func(key []byte, c flow.Cell) bool {
		cell := c.(*joinCell)
		j.plan.ours.show(row, cell.Touched, key,
			event.Member{Name: "events", Value: event.Int(int64(cell.sides[ourSide].Len()))},
			event.Member{Name: "other_events", Value: event.Int(int64(cell.sides[theirSide].Len()))},
			event.Member{Name: "newest", Value: event.Instant(cell.Touched)},
		)
		return yield(row)
	})
}

// joinCell is what a join keeps under one key.
type joinCell struct {
	expiry.TTL
	sides [2]deque.List[joinEvent]
	sweep expiry.Alarm
}

func (c *joinCell) AppendBinary(b []byte) ([]byte, error) {
	w := pack.Writer(b)
	c.PackTTL(&w)
	c.sweep.Pack(&w)
	for i := range c.sides {
		c.sides[i].Pack(&w, joinEventCodec)
	}
	return w, nil
}

func (c *joinCell) UnmarshalBinary(b []byte) error {
	r := pack.NewReader(b)
	c.UnpackTTL(r)
	c.sweep.Unpack(r)
	for i := range c.sides {
		c.sides[i].Unpack(r, joinEventCodec)
	}
	return r.Done()
}

// joinEvent is a kept event: ours as a whole row, theirs as its body's value.
type joinEvent struct {
	at    event.Time
	row   []byte
	value event.Value
	// unsettled, on our side, says that an optional join has yet to emit a row for the event.
	// On their side it says that a demand could not be computed.
	unsettled bool
}

var joinEventCodec = deque.Codec[joinEvent]{
	Pack: func(w *pack.Writer, e *joinEvent) {
		w.Time(e.at)
		w.Bytes(e.row)
		w.Value(e.value)
		w.Bool(e.unsettled)
	},
	Unpack: func(r *pack.Reader, e *joinEvent) { *e = joinEvent{r.Time(), r.Bytes(), r.Value(), r.Bool()} },
}
