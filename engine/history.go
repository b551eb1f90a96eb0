package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/weir/weir/engine/internal/stream"
	"github.com/weir/weir/engine/internal/task"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
)

// history is what a stored pipeline has read, of the topics that its new definition reads too.
type history struct {
	log    log.Log
	inputs []pastInput
	read   int64
}

type pastInput struct {
	task.Reading
	compacted bool
}

// historyOf leaves out topics that have been deleted since, as nothing can be rebuilt from those.
func (c *core) historyOf(id string, p *plan.Pipeline) (h history, err error) {
	past, err := c.backend.past(id)
	if past == nil {
		return h, err
	}
	h = history{log: c.env.Log, read: past.Read}
	for _, reading := range past.Inputs {
		for _, in := range p.Inputs {
			if in.Topic.Name != reading.Topic {
				continue
			}
			topic, err := c.env.Log.Topic(reading.Topic)
			if errors.Is(err, log.ErrNoTopic) {
				continue
			} else if err != nil {
				return h, err
			}
			if topic.ID == reading.TopicID && int(topic.Partitions) == len(reading.From) {
				h.inputs = append(h.inputs, pastInput{reading, topic.Compact || in.Topic.Compact})
			}
		}
	}
	return h, nil
}

// cuts describes, by topic, a loss of events that were read.
type cuts map[string]string

// expired finds what retention has removed, or damage. That may lie anywhere, so all is read.
func (h history) expired(ctx context.Context) (cuts, error) {
	found := cuts{}
	for _, in := range h.inputs {
		from := stream.Places{{Topic: in.Topic, Next: in.From}}.Positions()
		err := stream.Each(ctx, h.log, from, log.ReadOptions{Until: h.log.Head()}, func(b *stream.Batch[struct{}]) error {
			for _, gap := range b.Expired {
				if gap.Offset-gap.Count < in.To[gap.Partition] {
					found[in.Topic] = fmt.Sprintf("events of %s have expired", in.Topic)
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

// compacted finds what compaction has removed. It keeps what a lookup needs, so tables do not count.
// Transactions leave gaps in the offsets too, so a gap is a loss only if fewer events are left than were read.
func (h history) compacted(ctx context.Context) (cuts, error) {
	found := cuts{}
	var left int64
	for _, in := range h.inputs {
		if !in.compacted || !in.Clocked {
			continue
		}
		events, offsets, err := h.count(ctx, in)
		if err != nil {
			return nil, err
		}
		left += events
		if events < offsets {
			found[in.Topic] = fmt.Sprintf("compaction has removed events of %s", in.Topic)
		}
	}
	for _, in := range h.inputs {
		if len(found) == 0 || in.compacted && in.Clocked {
			continue
		}
		events, _, err := h.count(ctx, in)
		if err != nil {
			return nil, err
		}
		left += events
	}
	if left >= h.read {
		return nil, nil
	}
	return found, nil
}

// count gives the events and the offsets that retention has left of what was read.
func (h history) count(ctx context.Context, in pastInput) (events, offsets int64, err error) {
	from, err := log.Oldest(h.log, in.Topic)
	if err != nil {
		return 0, 0, err
	}
	for p := range from {
		from[p].Offset = max(from[p].Offset, in.From[p])
		offsets += max(0, in.To[p]-from[p].Offset)
	}
	err = stream.Each(ctx, h.log, from, log.ReadOptions{Until: h.log.Head()}, func(b *stream.Batch[struct{}]) error {
		for i := range b.Events {
			if e := &b.Events[i]; e.Offset < in.To[e.Partition] {
				events++
			}
		}
		return nil
	})
	return events, offsets, err
}

// reportCompaction tells a replay's user what compaction has taken from it. The replay itself meets what has expired.
func (c *core) reportCompaction(ctx context.Context, p *plan.Pipeline, missing func(string)) error {
	h, err := c.historyOf(p.ID, p)
	if err != nil {
		return err
	}
	found, err := h.compacted(ctx)
	for _, cut := range found {
		missing(cut)
	}
	return err
}
