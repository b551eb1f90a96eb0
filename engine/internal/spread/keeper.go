package spread

import (
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/internal/clock"
	"github.com/weir/weir/engine/internal/round"
	"github.com/weir/weir/engine/internal/supply"
	"github.com/weir/weir/engine/internal/task"
	"github.com/weir/weir/internal/plan"
)

// keeper has the clocks of all of a pipeline's partitions side by side, which
// no lane has. It learns from the lanes what events have done to them, and tells
// the lanes, as floors, what silence and the inputs' writers have.
type keeper struct {
	clocks  clock.Set
	inputs  []*keptInput
	clocked func(topic string) bool
	timing  uint32 // stands for the inputs' rules of time
}

type keptInput struct {
	*bookInput
	rules  *plan.Input
	passed event.Time // as last told to the lanes
}

// newKeeper works on b's own clocks.
func newKeeper(b *book, p *plan.Pipeline) *keeper {
	k := &keeper{clocked: p.Clocked}
	for _, rules := range p.Inputs {
		if in := b.input(rules.Topic.Name); in != nil && in.Clock != nil {
			k.clocks.Add(in.Clock, task.Rules(rules, false))
			k.inputs = append(k.inputs, &keptInput{in, rules, event.MinTime})
			k.timing = crc32.Update(k.timing, crc32.IEEETable, fmt.Appendln(nil, in.Topic, rules.TimeText, rules.Lateness, rules.Writers))
		}
	}
	return k
}

func (k *keeper) gather(reports task.Reports) {
	for _, in := range k.inputs {
		k.clocks.Gather(in.Clock, reports.Clocks(in.rules))
	}
}

// raise adds to r the floors that have moved. Silence moves none in a partition where events wait.
func (k *keeper) raise(r *round.Round, waits func(topic string, partition int32) bool) {
	woken := r.HasEvents(k.clocked)
	for _, in := range k.inputs {
		if woken {
			in.Clock.Wake()
			in.passed = event.MinTime
		}
		if in.Clock.Silent && in.Clock.Passed > in.passed {
			in.passed = in.Clock.Passed
			r.Stretch(in.Topic).Passed = new(in.passed)
		}
		moved := false
		for p := range int32(len(in.Floors)) {
			at := in.Clock.Uncapped(p)
			if at > max(in.Floors[p], in.Clock.Own[p]) && (len(in.rules.Writers) > 0 || !waits(in.Topic, p)) {
				in.Floors[p], moved = at, true
			}
		}
		if moved {
			r.Stretch(in.Topic).Floors = slices.Clone(in.Floors)
		}
	}
}

// repeat makes the moves of a live round again. If that had other rules of time, its floors are worked out anew.
func (k *keeper) repeat(r *round.Round) {
	r.Moves = k.adapt(r.Moves, r.Number)
	for _, m := range r.Moves {
		k.clocks.Apply(m)
	}
	for _, in := range k.inputs {
		stretch := r.Stretch(in.Topic)
		if len(in.rules.Writers) > 0 && stretch.Floors != nil {
			in.Clock.Raise(0, stretch.Floors[0])
		} else if r.Timing != k.timing && len(in.rules.Writers) == 0 {
			stretch.Floors, stretch.Passed = nil, nil
		}
	}
	if r.Timing != k.timing {
		k.raise(r, r.Reads)
	}
}

// adapt makes the ceilings among a live round's moves fit this definition.
func (k *keeper) adapt(live []clock.Move, number int64) (moves []clock.Move) {
	for _, m := range live {
		if m.Kind == clock.Cap {
			i := slices.IndexFunc(k.inputs, func(in *keptInput) bool { return in.Topic == m.Topic })
			if i < 0 || number <= k.inputs[i].Surveyed {
				continue
			}
			ceiling, _ := supply.Adapt(*m.Ceiling, k.inputs[i].rules, k.inputs[i].Clock)
			m.Ceiling = &ceiling
		}
		moves = append(moves, m)
	}
	return moves
}
