package task

import (
	"context"
	"slices"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/internal/clock"
	"github.com/weir/weir/engine/internal/stream"
	"github.com/weir/weir/engine/internal/supply"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
)

// raiseEvery is how often a ceiling rises under a steady flow, when that releases nothing.
const raiseEvery = time.Second

// watchSupply starts to watch the sources of the inputs that have a clock of their own.
func (a *attempt) watchSupply() {
	for _, in := range a.inputs {
		if in.kind == timedEvents && len(in.Writers) == 0 && !a.env.Virtual {
			a.watches = append(a.watches, supply.NewWatch(a.env.Upstream, in.Input, in.clock, a.env.Logger))
		}
	}
}

func (a *attempt) closeWatches() {
	for _, w := range a.watches {
		w.Close()
	}
}

// storesFirst reports whether to leave the events unread until the sources have ended.
// That keeps state small, but under retention_size a source waits for its readers.
func (a *attempt) storesFirst() bool {
	if a.live.awaited.Load() > 0 || !slices.ContainsFunc(a.watches, (*supply.Watch).EndIsNear) {
		return false
	}
	holdsSource := func(in *plan.Input) bool { return in.Topic.RetentionSize > 0 }
	return !slices.ContainsFunc(a.pipeline.Inputs, holdsSource)
}

// moveCeilings holds the clocks for the sources, or lets them go on.
func (a *attempt) moveCeilings(ctx context.Context) error {
	now := a.env.Now()
	for _, w := range a.watches {
		if hold, ok := w.Hold(now); ok {
			a.inputs[a.indexOf(hold.Topic)].ahead = nil
			if err := a.journaled(hold); err != nil {
				return err
			}
		}
		raise, ok, err := w.Raise(now, a.live.awaited.Load() > 0)
		if ok {
			err = a.raise(ctx, raise)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *attempt) raise(ctx context.Context, m clock.Move) error {
	in := a.inputs[a.indexOf(m.Topic)]
	if m.Ceiling.At != event.MaxTime {
		low := in.clock.Low()
		releases := low == event.MinTime || a.chain.DueWithin(time.Duration(m.Ceiling.At-low))
		if !releases && time.Since(a.raisedAt) < raiseEvery {
			return nil
		}
	}
	a.raisedAt = time.Now()
	m.Ceiling.Until = a.env.Log.Head()
	if err := a.lookAhead(ctx, in, m.Ceiling); err != nil {
		return err
	}
	return a.journaled(m)
}

// lookout is how far a look ahead through one input has come.
type lookout struct {
	places stream.Places
	top    event.Time // the clock that the events so far would give
}

// lookAhead finds, among the input's unprocessed events below c.Until, those that would come behind its clock.
// A sorted file has none, so its windows close as it is read.
func (t *task) lookAhead(ctx context.Context, in *input, c *clock.Ceiling) error {
	c.Stragglers = slices.Clone(in.clock.Stragglers)
	if in.ahead == nil {
		c.Stragglers = nil
		in.ahead = &lookout{places: stream.Places{{Topic: in.topic, Next: slices.Clone(in.next)}}, top: event.MinTime}
	}
	ahead, next := in.ahead, in.ahead.places[0].Next
	for p := range next {
		next[p] = max(next[p], in.next[p])
	}
	ahead.top = max(ahead.top, in.clock.Reach())
	events := stream.Open(t.env.Log, ahead.places.Positions(), log.ReadOptions{Until: c.Until}, t.prepare)
	defer events.Close()
	return events.ToRest(ctx, func(b *batch) error {
		for i := range b.Events {
			e, p := &b.Events[i], b.Prepared.events[i]
			next[e.Partition] = e.Offset + 1
			switch {
			case !p.timed:
			case p.time < ahead.top:
				c.Stragglers = c.Stragglers.Add(clock.Straggler{Seq: e.Seq, At: p.time})
			default:
				ahead.top = max(ahead.top, in.clock.Gives(p.time, e.Arrived))
			}
		}
		c.Stragglers = c.Stragglers.Thin()
		return nil
	})
}

// repeatCeiling makes a move of the journal that caps a clock.
func (r *Replay) repeatCeiling(ctx context.Context, entry journalEntry) error {
	i := r.indexOf(entry.Topic)
	if i < 0 || r.inputs[i].kind != timedEvents || entry.Before < r.input(entry.Topic).Surveyed {
		return nil
	}
	in := r.inputs[i]
	ceiling, stale := supply.Adapt(*entry.Ceiling, in.Input, in.clock)
	if !stale {
		in.ahead = nil
	} else if err := r.lookAhead(ctx, in, &ceiling); err != nil {
		return err
	}
	return r.move(clock.Move{Kind: clock.Cap, Topic: entry.Topic, Ceiling: &ceiling})
}

// surveyHistory looks ahead through the history of sources for which the live run did not wait.
func (r *Replay) surveyHistory(ctx context.Context) error {
	for _, in := range r.inputs {
		if in.kind != timedEvents || !in.Awaits() {
			continue
		}
		ceiling := clock.Ceiling{At: event.MaxTime, Until: r.live.surveyed(in.Input)}
		r.input(in.topic).Surveyed = ceiling.Until
		if ceiling.Until == 0 {
			continue
		}
		if err := r.lookAhead(ctx, in, &ceiling); err != nil {
			return err
		}
		in.clock.Cap(ceiling)
	}
	return nil
}

// surveyed is the Seq below which the journal does not say what the input's clock would have waited for.
func (c Cut) surveyed(now *plan.Input) uint64 {
	if c.record == nil {
		return c.Head
	}
	in := c.record.input(now.Topic.Name)
	if in == nil || now.AwaitsMore(in.StatedLateness, in.NeverLate) {
		return c.Head
	}
	return in.Surveyed
}
