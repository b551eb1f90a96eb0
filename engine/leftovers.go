package engine

import (
	"context"
	"slices"
	"strings"

	"github.com/weir/weir/engine/internal/aside"
	"github.com/weir/weir/engine/internal/connect"
	"github.com/weir/weir/engine/internal/task"
	"github.com/weir/weir/engine/internal/work"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
)

// Stored lists the sources, pipelines and sinks that have a checkpoint, whether or not a file still has them.
func (c *core) Stored(ctx context.Context) (parts []plan.Part, err error) {
	if err := c.backend.refresh(ctx); err != nil {
		return nil, err
	}
	owners, err := c.env.Log.Owners()
	if err != nil {
		return nil, err
	}
	var pipelines []string
	for _, owner := range owners {
		if rest, isPipeline := strings.CutPrefix(owner, task.Owner("")); isPipeline {
			id, _, _ := strings.Cut(rest, "/") // on a cluster, each lane has an owner
			pipelines = append(pipelines, id)
		} else if connector, err := connect.Stored(c.env.Log, owner); err != nil {
			return nil, err
		} else if connector != nil {
			parts = append(parts, *connector)
		}
	}
	for _, id := range slices.Compact(pipelines) {
		part, err := c.storedPipeline(id)
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	return parts, nil
}

func (c *core) storedPipeline(id string) (plan.Part, error) {
	part := plan.Part{Role: plan.PipelineRole, Name: id, ID: id}
	past, err := c.backend.past(id)
	if past == nil {
		return part, err
	}
	part.Writes = past.Outputs
	for _, in := range past.Inputs {
		part.Reads = append(part.Reads, in.Topic)
	}
	return part, nil
}

// Remove deletes all that is kept of a stored part that the loaded plan lacks, and has deleteTopic
// delete its topics. It does nothing, and says so, while another process still runs the part.
// The checkpoint goes last, so that after a kill [core.Stored] still lists the part.
func (c *core) Remove(ctx context.Context, part plan.Part, deleteTopic func(name string) error) (removed bool, err error) {
	if idle, err := c.backend.dismiss(ctx, part); !idle || err != nil {
		return false, err
	}
	erase := func(owner string) error {
		return work.Store(c.env.Log, owner, log.Commit{Checkpoint: &log.Checkpoint{}})
	}
	if err := erase(aside.ReturnTopic(part.ID)); err != nil {
		return false, err
	}
	for _, topic := range append(part.Asides(), aside.ReturnTopic(part.ID), task.JournalTopic(part.ID)) {
		if err := ignoreAbsent(deleteTopic(topic)); err != nil {
			return false, err
		}
	}
	if part.Role == plan.PipelineRole {
		return true, c.backend.forget(ctx, part.ID)
	}
	return true, erase(connect.Owner(part))
}
