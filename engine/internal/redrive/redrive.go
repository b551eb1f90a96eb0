// Package redrive brings the events that a pipeline or sink has failed back to it.
package redrive

import (
	"context"
	"fmt"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/internal/aside"
	"github.com/weir/weir/engine/internal/stream"
	"github.com/weir/weir/engine/internal/work"
	"github.com/weir/weir/internal/log"
)

// Part is a pipeline or sink whose failed events may come back.
type Part struct {
	Log    log.Log
	ID     string
	Failed string // the topic
	// Generation names a pipeline's present state, which is another after each rebuild.
	Generation string
}

// progress is the checkpoint of a part's redrives.
type progress struct {
	place *stream.Place // in the failed topic
	// counted has, by generation, the failed events that went into the state when it was rebuilt.
	counted map[string]Stretches
}

func (p Part) owner() string { return aside.ReturnTopic(p.ID) }

func (p Part) parse(stored log.Checkpoint) (at progress, err error) {
	if stored.Data != nil {
		if err := json.Unmarshal(stored.Data, &at.counted); err != nil {
			return at, fmt.Errorf("%w: the checkpoint of the redrives of %s: %w", log.ErrCorrupt, p.ID, err)
		}
	}
	at.place = stream.PlaceIn(stored.Positions, p.Failed)
	if at.place == nil {
		at.place, err = stream.Begin(p.Log, p.Failed, false)
	}
	return at, err
}

func (p Part) progress() (progress, error) {
	stored, err := p.Log.Checkpoint(p.owner())
	if err != nil {
		return progress{}, err
	}
	return p.parse(stored)
}

func (at progress) checkpoint() (c *log.Checkpoint, err error) {
	c = &log.Checkpoint{Positions: stream.Places{at.place}.Positions()}
	if at.counted != nil {
		c.Data, err = json.Marshal(at.counted)
	}
	return c, err
}

// each moves at through the failed topic, and yields the events of each batch that can go back.
func (p Part) each(ctx context.Context, at progress, yield func([]event.Event) error) error {
	from := stream.Places{at.place}.Positions()
	return stream.Each(ctx, p.Log, from, log.ReadOptions{Until: p.Log.Head()}, func(b *stream.Batch[struct{}]) error {
		var due []event.Event
		for _, e := range b.Events {
			at.place.Next[e.Partition] = e.Offset + 1
			if bare := e; aside.Detach(&bare).Entry != "" && !at.counted[p.Generation].has(&e) {
				due = append(due, e)
			}
		}
		return yield(due)
	})
}

// Run copies to the part's return topic, exactly once, each event that is now in its failed topic.
func (p Part) Run(ctx context.Context) (count int64, err error) {
	lease, err := p.Log.Claim(p.owner())
	if err != nil {
		return 0, err
	}
	at, err := p.progress()
	if err != nil {
		return 0, err
	}
	err = p.each(ctx, at, func(due []event.Event) error {
		draft := log.NewDraft("")
		for i := range due {
			draft.Topic(aside.ReturnTopic(p.ID)).Add(0, &due[i])
		}
		checkpoint, err := at.checkpoint()
		if err != nil {
			return err
		}
		if _, err := p.Log.Commit(log.Commit{Lease: lease, Events: draft.Seal(), Checkpoint: checkpoint}).Wait(); err != nil {
			return err
		}
		count += int64(len(due))
		return nil
	})
	return count, err
}

// Pending yields the failed events that the part has yet to get back: those that no redrive
// has copied, and then those in its return topic from an offset on. One that is being copied may come twice.
func (p Part) Pending(ctx context.Context, returned int64, yield func(*event.Event)) error {
	at, err := p.progress()
	if err != nil {
		return err
	}
	yieldAll := func(events []event.Event) {
		for i := range events {
			yield(&events[i])
		}
	}
	err = p.each(ctx, at, func(events []event.Event) error {
		yieldAll(events)
		return nil
	})
	if err != nil {
		return err
	}
	from := []log.Position{{Topic: aside.ReturnTopic(p.ID), Offset: returned}}
	options := log.ReadOptions{Until: p.Log.Head()}
	return stream.Each(ctx, p.Log, from, options, func(b *stream.Batch[struct{}]) error {
		yieldAll(b.Events)
		return nil
	})
}

// Count says that the next generation of the state has some failed events in it,
// which are then never redriven. Until that takes over, nothing changes.
func (p Part) Count(next string, counted Stretches) error {
	return work.Revise(p.Log, p.owner(), func(stored log.Checkpoint) (*log.Checkpoint, error) {
		at, err := p.parse(stored)
		if err != nil {
			return nil, err
		}
		earlier := at.counted[p.Generation]
		all := earlier.ahead(at.place).with(counted)
		if len(all) == 0 {
			return nil, nil
		}
		if len(all) > maxStretches {
			return nil, fmt.Errorf("in %s, the events that the new state has counted and those that it has not "+
				"alternate more than %d times: mend the rest of the failures too, or use --reset", p.Failed, maxStretches)
		}
		at.counted = map[string]Stretches{p.Generation: earlier, next: all}
		return at.checkpoint()
	})
}

// Forgo keeps the events that are now in the failed topic, up to its end, from being redriven.
func (p Part) Forgo(end *stream.Place) error {
	return work.Store(p.Log, p.owner(), log.Commit{Checkpoint: &log.Checkpoint{Positions: stream.Places{end}.Positions()}})
}
