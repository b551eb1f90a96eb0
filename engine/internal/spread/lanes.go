package spread

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/internal/connect"
	"github.com/weir/weir/engine/internal/round"
	"github.com/weir/weir/engine/internal/task"
	"github.com/weir/weir/engine/internal/work"
	"github.com/weir/weir/internal/plan"
)

// startLane runs one lane through all stages and, beside the first lane, the conductor.
func (c *Crew) startLane(own Pipeline, lane int32) duty {
	env := c.env
	env.Logger = env.Logger.With(slog.String("pipeline", own.Name), slog.Int("lane", int(lane)))
	job := work.NewJob("pipeline "+own.Name, env.Logger)
	job.Start(func(ctx context.Context) error {
		for {
			if err := c.confirm(ctx); err != nil {
				return err
			}
			b, err := mustReadBook(env.Log, own.ID)
			if err != nil {
				return err
			}
			err = c.runLane(ctx, env, b, own, lane, job.Recovered)
			if ctx.Err() != nil {
				return ctx.Err()
			}
			if now, _ := readBook(env.Log, own.ID); b.sameAs(now) && !errors.Is(err, errRedefined) {
				return err
			}
		}
	}, env.GaveUp)
	return job
}

func (c *Crew) runLane(ctx context.Context, env Env, b *book, own Pipeline, lane int32, recovered func()) error {
	if lanes := task.ShapeOf(own.Pipeline).Lanes; lanes != b.Lanes {
		return fmt.Errorf("another process has given the pipeline %d lanes, and this one's file has %d: run it with the new file", b.Lanes, lanes)
	}
	p, err := env.follow(b, own)
	if err != nil {
		return err
	}
	if p != own {
		env.Logger.Info("following the file that was loaded last, which is not this process's")
	}
	// What this process knows of a topic may be older than the book, and a lane that went by it would later drop its clocks.
	if _, err := b.extents(ctx, env.Cluster); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	// The lane is out of trouble only when all of it has got on.
	var unproven atomic.Int32
	unproven.Store(int32(b.Stages))
	proof := func() func() {
		return sync.OnceFunc(func() {
			if unproven.Add(-1) == 0 {
				recovered()
			}
		})
	}
	if lane == 0 {
		unproven.Add(1)
		group.Go(func() error {
			if err := c.fillTables(ctx, p.Pipeline); err != nil {
				return err
			}
			env := env
			env.Log = c.claims()
			return env.conduct(ctx, b, p, proof())
		})
	}
	for stage := range b.Stages {
		group.Go(func() error {
			return env.playRounds(ctx, b, p.Pipeline, task.Seat{Stage: stage, Lane: lane}, proof())
		})
	}
	return group.Wait()
}

func (env Env) playRounds(ctx context.Context, begun *book, p *plan.Pipeline, at task.Seat, progressed func()) error {
	changed, unwatch := env.Cluster.Changes(bookOwner(p.ID))
	defer unwatch()
	lane, err := task.OpenLane(ctx, env.Env, env.Cluster, p, begun.post(at))
	if err != nil {
		return err
	}
	defer lane.Close()
	for first := lane.Next(); ; {
		b, err := readBook(env.Log, p.ID)
		if err != nil {
			return err
		}
		if !begun.sameAs(b) {
			return errRedefined
		}
		i := slices.IndexFunc(b.Open, func(r round.Round) bool { return r.Number == lane.Next() })
		switch {
		case i >= 0:
			if err = lane.Play(ctx, &b.Open[i], b.writer(lane.Next())); err == nil && b.Open[i].Number == first {
				err = lane.Settle() // a commit that fails each time must not pass for progress
			}
		case lane.Next() <= b.Issued:
			return fmt.Errorf("another process has played round %d", lane.Next())
		default:
			progressed()
			err = lane.Rest(ctx, changed)
		}
		if err != nil {
			return err
		}
		progressed()
	}
}

// fillTables waits for the finite and the loading sources of p's looked-up topics,
// and for the pipelines between them and those.
func (c *Crew) fillTables(ctx context.Context, p *plan.Pipeline) error {
	for _, step := range p.Steps {
		if step.Side != nil && step.Side.Table {
			if _, err := c.fill(ctx, step.Side.Topic); err != nil {
				return err
			}
		}
	}
	return nil
}

// fill reports whether there was such a source.
func (c *Crew) fill(ctx context.Context, topic string) (fed bool, err error) {
	for _, source := range c.plan.Sources {
		if source.To.Name == topic && source.Finite() {
			if fed, err = true, c.env.awaitAnswer(ctx, source.ID); err != nil {
				return fed, err
			}
		}
		if _, loads := source.Source.(flow.Loader); loads && source.To.Name == topic {
			fed = true
			if err := connect.AwaitLoaded(ctx, c.env.Env, source); err != nil {
				return fed, err
			}
		}
	}
	for _, p := range c.plan.Pipelines {
		if !p.Writes(topic) || !c.wants(p.Name) {
			continue
		}
		for _, in := range p.Inputs {
			upstream, err := c.fill(ctx, in.Topic.Name)
			if err == nil && upstream {
				fed, err = true, c.env.CatchUp(ctx, p.ID, false)
			}
			if err != nil {
				return fed, err
			}
		}
	}
	return fed, nil
}
