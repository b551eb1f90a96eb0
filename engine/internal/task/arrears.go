package task

import (
	"context"
	"hash/crc32"
	"slices"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/internal/aside"
	"github.com/weir/weir/engine/internal/chain"
	"github.com/weir/weir/engine/internal/redrive"
	"github.com/weir/weir/internal/plan"
)

// Arrears is the events that a live pipeline has failed and not yet got back, as a rebuild of its state sees them.
//
// A rebuild publishes nothing, so a mended event that it took in would never give
// its row. Each such event must reach the state once and the output once. So it is
//   - owed, if no state lies ahead of where it failed: a redrive delivers it as ever;
//   - withheld from the rebuild, if it can go back in at the first step: a redrive does both;
//   - or else counted by the rebuild, and no longer redriven. That is a row from the
//     middle of the steps, or an event that a step in time order would refuse as late.
type Arrears struct {
	redrives redrive.Part
	pipeline *plan.Pipeline
	ledger   ledger // of the rebuild

	due      map[string]int // by origin, how many are owed or withheld
	withheld map[eventPlace]withheld
	taken    map[string][]redrive.Stretch // by origin, the places in the failed topic of the rest
	passed   map[eventPlace]string        // the origins of the withheld events that the rebuild has come by
	counted  int
}

type eventPlace struct {
	topic     string
	partition int32
	offset    int64
}

func placeOf(e *event.Event) eventPlace { return eventPlace{e.Topic, e.Partition, e.Offset} }

type withheld struct {
	sum     uint32 // of the body, as a topic that is made anew has the same offsets
	untimed bool   // it had no time, and so has moved no clock
}

// NewArrears is for a rebuild by the definition p.
func NewArrears(redrives redrive.Part, p *plan.Pipeline) *Arrears {
	return &Arrears{redrives: redrives, pipeline: p, passed: map[eventPlace]string{}}
}

// Look finds out what is in arrears now. returned is the live pipeline's offset
// in its return topic. Events from before the Seq born are those of a life that was reset.
func (a *Arrears) Look(ctx context.Context, returned int64, born uint64) error {
	a.due, a.withheld, a.taken = map[string]int{}, map[eventPlace]withheld{}, map[string][]redrive.Stretch{}
	err := a.redrives.Pending(ctx, returned, func(e *event.Event) {
		if e.Seq >= born {
			a.classify(*e)
		}
	})
	for place, origin := range a.passed {
		if _, still := a.withheld[place]; !still { // it has been redriven meanwhile, and the rebuild must take it then
			a.ledger.add(origin)
			delete(a.passed, place)
		}
	}
	return err
}

func (a *Arrears) classify(e event.Event) {
	at, redriven := placeOf(&e), e.Topic != a.redrives.Failed
	note := aside.Detach(&e)
	note.Restore(&e)
	steps := a.pipeline.Steps
	inTimeOrder := slices.ContainsFunc(steps, func(step plan.Step) bool { return step.InTimeOrder })
	switch {
	case !reachesState(note.Entry, steps):
		a.due[note.Origin]++
	case a.entersAtTheTop(&e, note.Entry) && (redriven || !inTimeOrder):
		a.due[note.Origin] = 1
		a.withheld[placeOf(&e)] = withheld{crc32.ChecksumIEEE(e.Body), note.Entry == timeEntry}
	case !redriven:
		a.taken[note.Origin] = append(a.taken[note.Origin], redrive.Stretch{Partition: at.partition, From: at.offset, To: at.offset + 1})
	}
}

// reachesState reports whether a row that goes back in at an entry meets a step with state.
func reachesState(at string, steps []plan.Step) bool {
	entry, _ := chain.ParseEntry(at) // timeEntry gives that of the first step
	first, err := entry.Find(steps)
	return err == nil && slices.ContainsFunc(steps[first:], func(step plan.Step) bool { return step.State != "" })
}

// entersAtTheTop reports whether a redrive of e does all that its first reading would have done.
func (a *Arrears) entersAtTheTop(e *event.Event, at string) bool {
	isSide := slices.ContainsFunc(a.pipeline.Steps, func(step plan.Step) bool { return step.Side != nil && step.Side.Topic == e.Topic })
	return (at == timeEntry || at == chain.Entry{}.String()) && slices.Contains(a.pipeline.From, e.Topic) && !isSide
}

// withholds reports whether the rebuild is to pass over e.
func (a *Arrears) withholds(e *event.Event) (w withheld, is bool) {
	w, is = a.withheld[placeOf(e)]
	if !is || w.sum != crc32.ChecksumIEEE(e.Body) {
		return w, false
	}
	a.passed[placeOf(e)] = aside.Origin(e)
	return w, true
}

// consume has t take event i of a batch. One that is withheld reaches no step, and
// moves the clock only if it did so live. a may be nil.
func (a *Arrears) consume(t *task, b *batch, i int) error {
	if a == nil || len(a.withheld) == 0 {
		return t.consume(b, i)
	}
	w, is := a.withholds(&b.Events[i])
	if !is {
		return t.consume(b, i)
	}
	p := &b.Prepared.events[i]
	p.timed = p.timed && !w.untimed
	in := t.inputs[p.input]
	defer func(was input) { in.main, in.echo = was.main, was.echo }(*in)
	in.main, in.echo = false, in.echo || !p.timed // an echo is not failed for want of a time
	return t.consume(b, i)
}

// Settle readies the state of a finished rebuild, which will be the next generation, for the redrives to come.
func (a *Arrears) Settle(next string) error {
	var counted redrive.Stretches
	for origin, places := range a.taken {
		if !a.ledger.has(origin, 1) {
			counted = append(counted, places...)
		}
	}
	a.counted = len(counted)
	for origin, count := range a.due {
		for !a.ledger.has(origin, count) {
			a.ledger.add(origin)
		}
	}
	return a.redrives.Count(next, counted)
}

// Tally says what became of the events, once they are settled.
func (a *Arrears) Tally() (owed, withheld, counted int) {
	for _, count := range a.due {
		owed += count
	}
	return owed - len(a.withheld), len(a.withheld), a.counted
}

// has reports whether at least so many events of this origin have failed.
func (l ledger) has(origin string, count int) bool {
	cell := l.table.Get([]byte(origin))
	return cell != nil && int(*cell.(*tally)) >= count
}
