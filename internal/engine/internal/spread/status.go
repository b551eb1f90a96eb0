package spread

import (
	"github.com/weir/weir/internal/engine/internal/stream"
	"github.com/weir/weir/internal/engine/internal/task"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/status"
)

// Status sums up a pipeline's lanes, as of their last commits.
func (env Env) Status(p Pipeline) (part status.Part, err error) {
	b, err := readBook(env.Log, p.Name)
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
	for _, in := range b.Inputs {
		for partition, next := range in.Next {
			part.Lag += stream.Lag(env.Log, []log.Position{{Topic: in.Topic, Partition: int32(partition), Offset: next}})
		}
	}
	for _, r := range b.Open {
		for span := range r.Spans() {
			if r.Number > reports.Done() && !stream.Hidden(span.Topic) {
				part.Lag += span.Len()
			}
		}
	}
	k := newKeeper(b, p.Pipeline)
	k.gather(reports)
	task.Describe(&part, p.Pipeline, &k.clocks)
	return part, nil
}
