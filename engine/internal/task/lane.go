package task

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/internal/clock"
	"github.com/weir/weir/engine/internal/exchange"
	"github.com/weir/weir/engine/internal/round"
	"github.com/weir/weir/engine/internal/stream"
	"github.com/weir/weir/engine/internal/work"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
)

// laneBatch is how many events are scanned at a time, so that they are still in the core's cache for the steps.
const laneBatch = 512

// lane is a task that has one seat of its pipeline, and plays rounds.
//
// In a round it takes its tables and what is redriven, whole. Then, in the first
// stage, it takes the events of its own partitions, and in a later one the rows
// that the stage before has sent it. Last it moves its clocks, and passes them
// on. It may be saved anywhere in between: Cursor and Taken say how far it has come.
type lane struct {
	*task
	reader  *round.Reader
	batch   batch
	typos   typos
	inbox   *exchange.Inbox // nil in the first stage
	sender  *sender         // nil in the last
	arrears *Arrears        // nil but in a rebuild
}

// laneRecord is what a lane's checkpoint has beyond a pipeline's.
type laneRecord struct {
	Round int64 `json:"round"`           // the last that is over
	Taken int64 `json:"taken,omitempty"` // of the next round's rows
	// Exchange is the offset from which packets are still needed.
	Exchange int64 `json:"exchange,omitempty"`
	// Upstream is the clock of the slowest lane of the stage before.
	Upstream *clock.Topic `json:"upstream,omitempty"`
}

// open goes on from r, or starts afresh if it is nil. send takes the packets for the next stage.
func (l *lane) open(env work.Env, cluster log.Cluster, s seat, r *record, to target, send func(int32, []byte)) (err error) {
	if !s.last {
		l.sender = &sender{lane: l, outbox: exchange.NewOutbox(s.Lane, s.lanes, send)}
	}
	p := l.part(s)
	if r == nil {
		r = newborn(env.Log, p.ID)
		r.Lane = &laneRecord{}
		r.NextID = int(s.Lane) << 8 // steps' ids seed random(), which must differ from lane to lane
	}
	if err := r.fit(env.Log, p, s.feeds(p), func(f feed) (*stream.Place, error) { return s.begin(env.Log, f) }); err != nil {
		return err
	}
	if l.task, err = newTask(env, p, s, r, to); err != nil {
		return err
	}
	l.reader = round.NewReader(cluster)
	for _, in := range l.inputs {
		in.echo = in.kind == tableEvents && s.Lane > 0
		if in.kind == timedEvents && s.slots(in.Topic) == 0 {
			in.clock.Floor = event.MaxTime
		}
		if in.kind == timedEvents && s.placement != nil {
			in.echo = s.Stage > 0
			in.takes = func(row *event.Row) bool { return (s.placement.laneOf(row) == s.Lane) == in.echo }
		}
	}
	if s.Stage > 0 {
		if r.Lane.Upstream == nil {
			r.Lane.Upstream = clock.NewTopic("", 1)
		}
		l.clocks.Add(r.Lane.Upstream, clock.Rules{})
		l.from, l.inbox = []*clock.Topic{r.Lane.Upstream}, exchange.NewInbox(s.lanes, r.Lane.Round)
	}
	return nil
}

// part gives the pipeline that the lane runs: its own steps, and then those that send rows on.
func (l *lane) part(s seat) *plan.Pipeline {
	p := *s.whole
	p.Steps = slices.Clone(p.Steps[s.first:s.end])
	if !s.last {
		p.Steps, p.To = append(p.Steps, l.sender.steps(s)...), nil
	}
	if !s.readsEvents() {
		p.From = nil
	}
	p.Inputs = slices.DeleteFunc(slices.Clone(p.Inputs), func(in *plan.Input) bool {
		reads := func(step plan.Step) bool { return step.Side != nil && step.Side.Topic == in.Topic.Name }
		return !slices.Contains(p.From, in.Topic.Name) && !slices.ContainsFunc(p.Steps, reads)
	})
	return &p
}

// play does what is left of a round. After the first stage, the inbox must have all of it.
func (l *lane) play(ctx context.Context, r *round.Round) (err error) {
	if l.sender != nil {
		l.sender.outbox.Round = r.Number
	}
	if l.Busy {
		if err := l.advance(); err != nil {
			return err
		}
	}
	if err := l.begin(r); err != nil {
		return err
	}
	for span := range r.Spans() {
		if err := l.read(ctx, span); err != nil {
			return err
		}
	}
	if l.seat.readsEvents() {
		l.raiseFloors(r)
	}
	if l.inbox != nil {
		if err := l.takeRows(ctx, r.Number); err != nil {
			return err
		}
	}
	if err = l.advance(); err == nil && r.Flush {
		err = l.move(clock.Move{Kind: clock.Flush})
	}
	if err != nil {
		return err
	}
	if l.inbox != nil {
		l.inbox.Finish(r.Number)
	}
	if l.sender != nil {
		l.sender.end()
	}
	if l.seat.Seat == (Seat{}) && (r.Flush || l.typos.ripe()) {
		l.typos.report(l.pipeline, l.env.Logger)
	}
	l.Lane.Round, l.Lane.Taken = r.Number, 0
	return nil
}

func (l *lane) read(ctx context.Context, span round.Span) error {
	input := l.indexOf(span.Topic)
	if input < 0 || l.inputs[input].kind == timedEvents && (!l.seat.readsEvents() || span.Partition%l.seat.lanes != l.seat.Lane) {
		return nil
	}
	if l.Cursor > span.Seq {
		span.Offset, span.Seq = span.Offset+int64(l.Cursor-span.Seq), l.Cursor
	}
	expired, err := l.reader.Read(ctx, span, func(events []event.Event) error {
		for l.batch.Events = range slices.Chunk(events, laneBatch) {
			l.prepare(&l.batch)
			for i := range l.batch.Events {
				if i%stopCheckEvery == 0 && ctx.Err() != nil {
					return ctx.Err()
				}
				l.carried = carriedClock(&l.batch.Events[i], l.inputs[input])
				if err := l.arrears.consume(l.task, &l.batch, i); err != nil {
					return err
				}
			}
			l.typos.sample(&l.batch)
		}
		return nil
	})
	if err != nil || span.Len() <= 0 {
		return err
	}
	if l.Cursor = span.Seq + uint64(span.Len()); expired > 0 && l.readsLast(l.inputs[input]) {
		l.Counts.Expired += stream.Report(log.Expiry{Position: span.Position, Count: expired}, l.env.Logger)
	}
	return nil
}

// readsLast picks, among the lanes that read the same events, the one that would miss most if they expired.
func (l *lane) readsLast(in *input) bool { return in.echo == (in.takes != nil) }

// carriedClock takes the clock off a row that was old when it was written. The
// writer's clock reaches a reader only now and then, so without this it would depend on timing whether the row is late.
func carriedClock(e *event.Event, in *input) event.Time {
	if text := log.TakeClock(e); text != nil && in.kind == timedEvents && len(in.Writers) > 0 {
		if nanos, err := strconv.ParseInt(string(text), 10, 64); err == nil {
			return event.Time(nanos)
		}
	}
	return event.MinTime
}

// begin does to the clocks what comes before a round's events: it holds them for sources, and ends a silence.
func (l *lane) begin(r *round.Round) error {
	l.arrivedBy = cmp.Or(r.At, event.MaxTime)
	l.cap(r, true)
	if !r.HasEvents(l.seat.whole.Clocked) {
		return nil
	}
	return l.wake(l.clocks.Topics...)
}

// cap puts in force either the round's ceilings that hold a clock, or the others.
func (l *lane) cap(r *round.Round, holds bool) {
	for _, m := range r.Moves {
		if m.Kind == clock.Cap && l.seat.readsEvents() && holds == (m.Ceiling.At == event.MinTime) {
			l.clocks.Apply(m)
		}
	}
}

func (l *lane) raiseFloors(r *round.Round) {
	l.cap(r, false)
	for _, stretch := range r.Inputs {
		if i := l.indexOf(stretch.Topic); i >= 0 && l.inputs[i].kind == timedEvents {
			for p := l.seat.Lane; int(p) < len(stretch.Floors); p += l.seat.lanes {
				l.inputs[i].clock.Raise(l.inputs[i].slot(p), stretch.Floors[p])
			}
			if stretch.Passed != nil {
				l.inputs[i].clock.Pass(*stretch.Passed)
			}
		}
	}
}

// takeRows takes what the stage before has sent in a round: its rows, and then its clocks.
func (l *lane) takeRows(ctx context.Context, number int64) error {
	all := l.seat.joinsFrom(0)
	var seen int64
	err := l.inbox.Each(number, func(item *exchange.Item) error {
		if seen++; seen <= l.Lane.Taken {
			return nil
		}
		if seen%stopCheckEvery == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		if err := l.row.UnmarshalBinary(item.Row); err != nil || l.row.Event == nil || item.Side > len(all) {
			return fmt.Errorf("%w: a row between two stages of pipeline %s", log.ErrCorrupt, l.pipeline.Name)
		}
		l.row.Clock, l.made.Arrived = item.Clock, l.row.Event.Arrived
		l.judge.Topic, l.judge.cause = nil, item.Cause
		if l.sender != nil {
			l.sender.inherited = item.Order
		}
		if item.Side == 0 {
			l.chain.Push(l.row)
		} else {
			l.chain.Enter(l.seat.local(all[item.Side-1], true), true, l.row)
		}
		l.Lane.Taken++
		return l.Pause()
	})
	if err != nil {
		return err
	}
	return l.takeClocks(number)
}

// takeClocks moves the lane's clocks to those of the slowest lane of the stage before.
func (l *lane) takeClocks(number int64) error {
	joins := l.seat.joinsFrom(l.seat.first)
	slowest := slices.Repeat([]clock.Reading{clock.At(event.MaxTime)}, sideClocks+len(joins))
	for _, times := range l.inbox.Clocks(number) {
		readings := unpackReadings(times, len(slowest))
		if readings == nil {
			return fmt.Errorf("%w: the clocks between two stages of pipeline %s", log.ErrCorrupt, l.pipeline.Name)
		}
		for i := range slowest {
			slowest[i] = slowest[i].Min(readings[i])
		}
		l.Newest = max(l.Newest, readings[newestTime].Clock)
	}
	follow := func(t *clock.Topic, now clock.Reading) {
		t.Raise(0, now.Clock)
		t.Pass(now.Passed)
	}
	follow(l.Lane.Upstream, slowest[rowClock])
	for i, join := range joins {
		follow(l.inputs[l.indexOf(l.seat.whole.Steps[join].Side.Topic)].clock, slowest[sideClocks+i])
	}
	return nil
}
