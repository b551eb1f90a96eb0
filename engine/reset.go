package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/engine/internal/redrive"
	"github.com/weir/weir/engine/internal/stream"
	"github.com/weir/weir/engine/internal/task"
	"github.com/weir/weir/engine/internal/work"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
)

// resetOwner has a checkpoint only while a reset is under way.
const resetOwner = "reset"

// reset starts some pipelines from nothing.
//
// It takes many commits, and half of it would double totals. So it is stored
// first, and each load finishes one that it finds before any pipeline starts.
type reset struct {
	// Pipelines has the failed topic of each, by its ID.
	Pipelines map[string]string `json:"pipelines"`
	// Renewed lists the topics that they write anew. New readers pass over the rows that are there.
	Renewed []string `json:"renewed,omitempty"`

	heirs map[*plan.Pipeline]string // as in [cascade]
}

// unfinishedReset gives an empty one if there is none.
func (c *core) unfinishedReset() (r reset, err error) {
	r.Pipelines = map[string]string{}
	stored, err := c.env.Log.Checkpoint(resetOwner)
	if err != nil || stored.Data == nil {
		return r, err
	}
	if err := json.Unmarshal(stored.Data, &r); err != nil {
		return r, fmt.Errorf("%w: the checkpoint %s: %w", log.ErrCorrupt, resetOwner, err)
	}
	return r, nil
}

func (r reset) has(id string) bool {
	_, has := r.Pipelines[id]
	return has
}

func (r reset) renews(topic string) bool { return slices.Contains(r.Renewed, topic) }

// carryOut does a reset. On one machine, no pipeline may be running.
func (c *core) carryOut(ctx context.Context, r reset) error {
	if len(r.Pipelines) == 0 {
		return nil
	}
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	if err := work.Store(c.env.Log, resetOwner, log.Commit{Checkpoint: &log.Checkpoint{Data: data}}); err != nil {
		return err
	}
	// Another process that is loading may start one of them in between.
	for started := true; started; {
		if err := c.startOver(ctx, r); err != nil {
			return err
		}
		if started, err = c.anyStored(ctx, r); err != nil {
			return err
		}
	}
	return work.Store(c.env.Log, resetOwner, log.Commit{Checkpoint: &log.Checkpoint{}})
}

// startOver stops all the writers before it looks where their topics end.
func (c *core) startOver(ctx context.Context, r reset) error {
	for id := range r.Pipelines {
		if err := c.backend.forget(ctx, id); err != nil {
			return err
		}
	}
	for id, failed := range r.Pipelines {
		end, err := c.backend.end(ctx, failed)
		if err == nil {
			err = redrive.Part{Log: c.env.Log, ID: id, Failed: failed}.Forgo(end) // the new life reads their originals
		}
		if ignoreAbsent(err) != nil {
			return err
		}
	}
	var ends stream.Places
	for _, renewed := range r.Renewed {
		for _, topic := range task.WithMarks(renewed) {
			end, err := c.backend.end(ctx, topic)
			if err == nil {
				ends = append(ends, end)
			} else if !errors.Is(err, log.ErrNoTopic) {
				return err
			}
		}
	}
	return stream.Supersede(c.env.Log, ends)
}

func (c *core) anyStored(ctx context.Context, r reset) (bool, error) {
	if err := c.backend.refresh(ctx); err != nil {
		return false, err
	}
	for id := range r.Pipelines {
		if past, err := c.backend.past(id); past != nil || err != nil {
			return true, err
		}
	}
	return false, nil
}
