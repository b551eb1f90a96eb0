package operators

import (
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/operators/internal/pack"
)

func dedupeStep() flow.Part {
	return flow.NewStep(flow.Spec{
		Name: "dedupe",
		Doc: "Drops an event if one with the same `by` was let through less than `within` before or after its time.\n" +
			"\n" +
			"Events are checked as they arrive, so none is delayed. A dropped event does not restart `within`.\n" +
			"An event is never a duplicate when `by`, or any part of a listed `by`, is nil.\n" +
			"Two texts that are the same instant, such as one time in two zones, count as equal.\n" +
			"\n" +
			"An event is late when its time is more than `within` before its partition's clock.\n" +
			"A value is remembered until the clock is twice `within` past the event that had it.",
		Example: `- dedupe: {by: message_id, within: 10m}`,
	}, buildDedupe)
}

type dedupeSettings struct {
	By     []flow.Formula `key:"by" required:"true" doc:"The expression, or list of expressions, that duplicates share."`
	Within time.Duration  `key:"within" required:"true" min:"1ms" doc:"Events at least this far apart in time are not duplicates."`
}

func buildDedupe(s dedupeSettings, b flow.Builder) flow.Stage {
	var by keyExprs
	for _, formula := range s.By {
		by = append(by, byInstant(b.Expr(formula)))
	}
	layout := b.Layout()
	return flow.Stage{
		State:  fmt.Sprintf("dedupe by %s within %s", by, reach(s.Within)),
		Late:   func(at, clock event.Time) bool { return at < clock.Add(-s.Within) },
		Spread: &flow.Spread{By: by},
		Open: func(env flow.Env) flow.Operator {
			d := &deduper{env: env, layout: layout, by: by, within: s.Within}
			d.table = env.Table("seen", func() flow.Cell { return newSeenTimes() })
			d.sweeps = env.Timers("sweep", flow.OnClock, d.sweep)
			return d
		},
	}
}

// slotsPerPage is part of the stored format.
const slotsPerPage = 32

// deduper cuts time into slots as long as within. A slot can hold only one
// event that was let through, and only that slot and its two neighbours can
// hold a duplicate. A cell is a page of slots, so an event costs one look-up,
// or two at a page's edge, however many times are kept and in whatever order.
type deduper struct {
	env    flow.Env
	layout *event.Layout
	by     keyExprs
	within time.Duration
	table  flow.Table // by value, then page
	sweeps flow.Timers
	key    []byte
}

// Late implements [flow.Judge]. Silence makes dedupe emit nothing, and forget nothing.
func (d *deduper) Late(*event.Row, bool) bool { return false }

func (d *deduper) Process(row *event.Row) error {
	value, parts, err := d.by.appendKey(d.key[:0], row)
	if err != nil {
		return err
	}
	if !parts.has(event.KindNil) && !d.admit(value, row.Time) {
		return nil
	}
	d.env.Emit(row)
	return nil
}

// admit records the time, unless it is a duplicate.
func (d *deduper) admit(value []byte, at event.Time) bool {
	// Unsigned times start at MinTime, so division needs no care for the years before 1970.
	slot := (uint64(at) ^ 1<<63) / uint64(d.within)
	page := slot / slotsPerPage
	for _, near := range [...]uint64{(slot - 1) / slotsPerPage, (slot + 1) / slotsPerPage} {
		if near != page && d.isNear(d.table.Get(d.pageKey(value, near)), at) {
			return false
		}
	}
	key := d.pageKey(value, page)
	if d.isNear(d.table.Get(key), at) {
		return false
	}
	cell, made := d.table.Edit(key)
	seen := cell.(*seenTimes)
	seen.times = append(seen.times, at)
	if made {
		d.sweeps.Set(d.expiry(seen), key)
	}
	return true
}

func (d *deduper) pageKey(value []byte, page uint64) []byte {
	d.key = binary.BigEndian.AppendUint64(value, page)
	return d.key
}

func (d *deduper) isNear(cell flow.Cell, at event.Time) bool {
	seen, ok := cell.(*seenTimes)
	return ok && slices.ContainsFunc(seen.times, func(t event.Time) bool {
		return t > at.Add(-d.within) && t < at.Add(d.within)
	})
}

// expiry is the clock from which any duplicate of the page's events would be late, so that the page can go.
func (d *deduper) expiry(seen *seenTimes) event.Time {
	return slices.Max(seen.times).Add(d.within).Add(d.within)
}

func (d *deduper) sweep(at event.Time, key []byte) {
	seen, ok := d.table.Get(key).(*seenTimes)
	switch {
	case !ok:
	case d.expiry(seen) <= at:
		d.table.Delete(key)
	default:
		d.sweeps.Set(d.expiry(seen), key)
	}
}

func (d *deduper) Inspect(yield func(*event.Row) bool) {
	row := d.layout.NewRow()
	d.table.Each(func(key []byte, cell flow.Cell) bool {
		for _, at := range slices.Sorted(slices.Values(cell.(*seenTimes).times)) {
			d.by.show(row, at, key, event.Member{Name: "let_through", Value: event.Instant(at)})
			if !yield(row) {
				return false
			}
		}
		return true
	})
}

// seenTimes is the times of one page's events that were let through.
type seenTimes struct {
	times []event.Time
	room  [1]event.Time // backs times at first, since most values are seen only once
}

func newSeenTimes() *seenTimes {
	s := new(seenTimes)
	s.times = s.room[:0]
	return s
}

func (s *seenTimes) AppendBinary(b []byte) ([]byte, error) {
	w := pack.Writer(b)
	w.Len(len(s.times))
	for _, at := range s.times {
		w.Time(at)
	}
	return w, nil
}

func (s *seenTimes) UnmarshalBinary(b []byte) error {
	r := pack.NewReader(b)
	s.times = s.room[:0]
	for range r.Len() {
		s.times = append(s.times, r.Time())
	}
	return r.Done()
}
