package spread

import (
	"slices"

	"github.com/weir/weir/internal/log"
)

// Unread gives the first offsets that some lane of a pipeline may yet read, or none if it has never been loaded.
func (env Env) Unread(pipeline string) (positions []log.Position, err error) {
	b, err := readBook(env.Log, pipeline)
	if b == nil || err != nil {
		return nil, err
	}
	reports, err := b.reports(env.Log)
	if err != nil {
		return nil, err
	}
	for _, r := range slices.Backward(b.Open) { // b is this call's own, and is wound back
		if r.Number <= reports.Done() {
			break
		}
		for span := range r.Spans() {
			if in := b.input(span.Topic); in != nil {
				in.Next[span.Partition] = span.Offset
			}
		}
	}
	for _, in := range b.Inputs {
		for partition, next := range in.Next {
			positions = append(positions, log.Position{Topic: in.Topic, Partition: int32(partition), Offset: next})
		}
	}
	return positions, nil
}
