package spread

import (
	"slices"

	"github.com/weir/weir/engine/internal/stream"
	"github.com/weir/weir/engine/internal/task"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/status"
)

// Status sums up a pipeline's lanes, as of their last commits.
func (env Env) Status(p Pipeline) (part status.Part, err error) {
	b, err := readBook(env.Log, p.ID)
	if err == nil && b == nil {
		b, err = newBook(env.Log, p, env.beginNow)
	} else if err == nil {
		p, err = env.follow(b, p)
	}
	if err != nil {
		return part, err
	}
	reports, err := b.reports(env.Log)
	if err != nil {
		return part, err
	}
	part.Total, part.Steps = reports.Counts(), reports.Steps(p.Pipeline)
	k := newKeeper(b, p.Pipeline)
	k.gather(reports)
	task.Describe(&part, p.Pipeline, &k.clocks)
	stream.DescribeBacklog(&part, env.Log, b.positionsAfter(reports.Done()))
	switch {
	case b.Issued > reports.Done() && b.Flushed:
		part.Activity = status.Busy
	case b.Issued == 0 && env.fillsTable(p):
		part.Activity = status.Waiting
	}
	return part, nil
}

// fillsTable reports whether a finite source is still at work on a topic that p looks up.
func (env Env) fillsTable(p Pipeline) bool {
	return slices.ContainsFunc(p.File.Sources, func(source *plan.Source) bool {
		return slices.ContainsFunc(p.Steps, func(step plan.Step) bool {
			return step.Side != nil && step.Side.Table && step.Side.Topic == source.To.Name && env.unanswered(source.ID) != 0
		})
	})
}

// positionsAfter gives where the inputs stood after a round, which must not be from before the open ones.
func (b *book) positionsAfter(number int64) []log.Position {
	var places stream.Places
	for _, in := range b.Inputs {
		places = append(places, &stream.Place{Topic: in.Topic, Next: slices.Clone(in.Next)})
	}
	for _, r := range b.Open {
		for span := range r.Spans() {
			if place := places.Of(span.Topic); place != nil && r.Number > number {
				place.Next[span.Partition] = min(place.Next[span.Partition], span.Offset)
			}
		}
	}
	return places.Positions()
}
