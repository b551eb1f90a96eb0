package spread

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/internal/clock"
	"github.com/weir/weir/engine/internal/round"
	"github.com/weir/weir/engine/internal/supply"
)

// watchSupply starts to watch the sources of the inputs that have a clock of their own.
// No process sees all events, so none looks ahead: a ceiling rises once the rounds cover all that was stored.
func (c *conductor) watchSupply() {
	for _, in := range c.keeper.inputs {
		if in.rules.AwaitsMore(in.StatedLateness, in.NeverLate) {
			in.Surveyed = c.book.Issued
		}
		in.StatedLateness, in.NeverLate = in.rules.StatedLateness, in.rules.NeverLate
		if len(in.rules.Writers) == 0 {
			c.watches = append(c.watches, supply.NewWatch(c.env.Upstream, in.rules, in.Clock, c.env.Logger))
		}
	}
}

func (c *conductor) closeWatches() {
	for _, w := range c.watches {
		w.Close()
	}
}

// hold notes the clocks that the next round must hold, and gives up raising their ceilings.
func (c *conductor) hold(now time.Time) {
	for _, w := range c.watches {
		m, ok := w.Hold(now)
		if !ok {
			continue
		}
		c.holds = append(c.holds, m)
		if c.goal != nil {
			c.goal.raises = slices.DeleteFunc(c.goal.raises, func(raise clock.Move) bool { return raise.Topic == m.Topic })
		}
	}
}

func (c *conductor) newRaises(now time.Time, awaited bool) (raises []clock.Move, err error) {
	for _, w := range c.watches {
		m, ok, err := w.Raise(now, awaited)
		if err != nil {
			return nil, err
		}
		if ok {
			raises = append(raises, m)
		}
	}
	return raises, nil
}

// Filling implements [clock.Supply].
func (c *conductor) Filling(topic string) bool {
	return c.env.Upstream.Filling(topic) || slices.ContainsFunc(c.watches, func(w *supply.Watch) bool { return w.Awaits(topic) })
}

// holdSurveyed holds the clocks for the history of sources for which the live run did not wait.
func (r *Replay) holdSurveyed(ctx context.Context) error {
	for _, in := range r.keeper.inputs {
		if !in.rules.Awaits() {
			continue
		}
		live := r.liveInput(in.Topic)
		switch {
		case !r.Ran():
			in.Surveyed = math.MaxInt64
		case live == nil || in.rules.AwaitsMore(live.StatedLateness, live.NeverLate):
			in.Surveyed = r.done
		default:
			in.Surveyed = live.Surveyed
		}
	}
	return r.capWhere(ctx, event.MinTime, func(in *keptInput) bool { return in.Surveyed > 0 })
}

// capWhere plays a round that gives some inputs a ceiling.
func (r *Replay) capWhere(ctx context.Context, at event.Time, wanted func(*keptInput) bool) error {
	var next round.Round
	for _, in := range r.keeper.inputs {
		if wanted(in) {
			m := clock.Move{Kind: clock.Cap, Topic: in.Topic, Ceiling: &clock.Ceiling{At: at}}
			r.keeper.clocks.Apply(m)
			next.Moves = append(next.Moves, m)
		}
	}
	if next.Moves == nil {
		return nil
	}
	return r.play(ctx, next)
}
