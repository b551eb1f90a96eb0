package task

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/internal/chain"
	"github.com/weir/weir/engine/internal/clock"
	"github.com/weir/weir/engine/internal/stream"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
)

// Changes lists, in words for users, what in p does not fit its stored state.
func Changes(l log.Log, p *plan.Pipeline) ([]string, error) {
	r, err := load(l, p.ID)
	if r == nil || !slices.ContainsFunc(r.Steps, holdsState) {
		return nil, err
	}
	kept := matchSteps(r.Steps, p.Steps)
	var changes []string
	for _, old := range r.Steps {
		if holdsState(old) && !slices.Contains(kept, old) {
			changes = append(changes, describeLoss(old, p.Steps, kept))
		}
	}
	for i, step := range p.Steps {
		if step.Side != nil && kept[i] == nil && r.input(step.Side.Topic) != nil && len(changes) == 0 {
			changes = append(changes, fmt.Sprintf("step %d (%s) is new, and has missed what was already read of topic %s", step.Number, step.Name, step.Side.Topic))
		}
	}
	for _, in := range p.Inputs {
		name := in.Topic.Name
		topic, err := l.Topic(name)
		if err != nil && !errors.Is(err, log.ErrNoTopic) {
			return nil, err
		}
		switch old := r.input(name); {
		case !p.Clocked(name):
		case old == nil || old.Clock == nil:
			changes = append(changes, fmt.Sprintf("it now reads topic %s, whose events the state has not seen", name))
		case old.ID != topic.ID:
			changes = append(changes, fmt.Sprintf("topic %s has been deleted since the state was made from it", name))
		case old.Time != in.TimeText:
			changes = append(changes, fmt.Sprintf("the time of topic %s was %s and is now %s", name, describeTime(old.Time), describeTime(in.TimeText)))
		}
	}
	return changes, nil
}

func holdsState(s *chain.Saved) bool { return s.State != "" }

func describeTime(text string) string {
	if text == "" {
		return "the record's timestamp"
	}
	return text
}

func describeLoss(old *chain.Saved, steps []plan.Step, kept []*chain.Saved) string {
	for i, step := range steps {
		if kept[i] == nil && step.Name == old.Name {
			return fmt.Sprintf("step %d (%s) was %q and is now %q", step.Number, step.Name, old.State, step.State)
		}
	}
	return fmt.Sprintf("the %s step that held %q is gone, or has moved", old.Name, old.State)
}

// matchSteps finds for each step the old record that it goes on with, or nil.
// Steps with state keep their order; the others are matched only for their counts.
func matchSteps(old []*chain.Saved, steps []plan.Step) []*chain.Saved {
	kept := make([]*chain.Saved, len(steps))
	for i, step := range steps {
		j := slices.IndexFunc(old, func(s *chain.Saved) bool { return s.Name == step.Name && s.State == step.State })
		if j >= 0 && (step.State != "" || !slices.ContainsFunc(old[:j], holdsState)) {
			kept[i], old = old[j], old[j+1:]
		}
	}
	return kept
}

// fit brings r in line with p, keeping all that can be kept. begin gives the
// start in a topic that r does not know.
func (r *record) fit(l log.Log, p *plan.Pipeline, feeds []feed, begin func(feed) (*stream.Place, error)) error {
	r.Steps = matchSteps(r.Steps, p.Steps)
	for i, step := range p.Steps {
		if r.Steps[i] == nil {
			r.NextID++
			r.Steps[i] = chain.NewSaved(step, r.NextID)
		}
	}
	var inputs []*inputRecord
	var places stream.Places
	for _, f := range feeds {
		topic, err := l.Topic(f.topic)
		if err != nil {
			return err
		}
		in, place := r.input(f.topic), r.places.Of(f.topic)
		if in == nil || in.ID != topic.ID || place == nil {
			if place, err = begin(f); err != nil {
				return err
			}
			in = &inputRecord{Topic: f.topic, ID: topic.ID, Starts: slices.Clone(place.Next)}
		}
		if f.kind == timedEvents && (in.Clock == nil || in.Time != f.TimeText) {
			in.Clock, in.Time = clock.NewTopic(f.topic, int32(len(place.Next))), f.TimeText
			r.Clock, r.Marked = event.MinTime, event.MinTime
		}
		if f.kind == timedEvents {
			if f.AwaitsMore(in.StatedLateness, in.NeverLate) {
				in.Surveyed = r.Cursor
			}
			in.StatedLateness, in.NeverLate = f.StatedLateness, f.NeverLate
		}
		inputs, places = append(inputs, in), append(places, place)
	}
	r.Inputs, r.places = inputs, places
	turns := map[string]*int64{}
	for _, out := range p.To {
		name := out.Topic.Name
		if turns[name] = r.Turns[name]; turns[name] == nil {
			turns[name], r.Marked = new(int64), event.MinTime
		}
	}
	r.Turns = turns
	return nil
}

// restore gives p's record, made new if there is none.
func restore(l log.Log, p *plan.Pipeline) (r *record, err error) {
	if r, err = load(l, p.ID); err != nil {
		return nil, err
	}
	if r == nil {
		r = newborn(l, p.ID)
		r.StartLatest = p.StartLatest
		if _, r.Journal, err = l.Bounds(JournalTopic(p.ID), 0); err != nil {
			return nil, err
		}
	}
	return r, r.fit(l, p, feeds(p), func(f feed) (*stream.Place, error) { return f.begin(l, p) })
}
