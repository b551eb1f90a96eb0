package spread

import (
	"context"
	"errors"
	"fmt"

	"github.com/weir/weir/engine/internal/task"
	"github.com/weir/weir/engine/internal/work"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/status"
)

// TakeOver makes the replay's state and definition the pipeline's. The live
// lanes must be running somewhere, unless they have played all their rounds.
//
// It pauses the conductor, lets the old lanes and the replay come to its last
// round, and stores the state as a new generation. One commit of the book then
// switches, unless a round has been issued after all. Until then nothing has changed.
func (r *Replay) TakeOver(ctx context.Context) (err error) {
	env, id := r.env, r.pipeline.ID
	for _, in := range r.book.Inputs {
		// The journal has no clocks for the new partitions, so windows that were closed would be emitted again.
		if old := r.liveInput(in.Topic); old != nil && old.ID == in.ID && !r.journaled[in.Topic] {
			return r.live.needsReset(old.misfit(in.ID, len(in.Next)))
		}
	}
	pause := func() error { return second(env.ask(ctx, pauseNote(id))) }
	if err := pause(); err != nil {
		return err
	}
	defer func() {
		err = errors.Join(err, second(env.Cluster.Post(context.WithoutCancel(ctx), pauseNote(id), nil)))
	}()
	// The claim stops a round that the conductor had begun before it saw the note.
	lease, err := env.Log.Claim(bookOwner(id))
	if err != nil {
		return err
	}
	env.Cluster.Release(lease)
	err = env.awaitChange(ctx, ownersOf(id), func() (bool, error) {
		err := r.look(ctx)
		return err == nil && r.done == r.live.Issued, err
	})
	if err != nil {
		return err
	}
	if err := r.ToLive(ctx); err != nil {
		return err
	}
	// What the journal no longer covers must be left behind too, or its rows would come again.
	if err := errors.Join(r.bridge(ctx, r.liveNext), ctx.Err()); err != nil {
		return err
	}
	old, next := r.live, r.book
	next.Life, next.Journal, next.Issued, next.Answered = old.Life, old.Journal, old.Issued, old.Answered
	next.StartLatest = next.StartLatest && old.StartLatest
	for _, in := range next.Inputs {
		if !r.journaled[in.Topic] {
			in.Joined = old.Issued
		}
	}
	if err := r.arrears.Settle(next.Generation); err != nil {
		return err
	}
	if err := r.upload(ctx, pause); err != nil {
		return errors.Join(err, env.discard(next))
	}
	err = work.Revise(env.Log, bookOwner(id), func(stored log.Checkpoint) (*log.Checkpoint, error) {
		switch now, err := parseBook(id, stored); {
		case err != nil || next.sameAs(now):
			return nil, err
		case !old.sameAs(now) || now.Issued != old.Issued:
			return nil, errors.Join(fmt.Errorf("pipeline %s went on meanwhile, so nothing was changed: try again", r.pipeline.Name), env.discard(next))
		}
		return next.checkpoint()
	})
	if err != nil {
		return err
	}
	return env.retire(ctx, old, next)
}

func (r *Replay) liveNext(topic string) []int64 {
	if !r.journaled[topic] {
		return nil
	}
	return r.liveInput(topic).Next
}

// upload stores all that the replay's book names, and calls pause in between to show that it is still at work.
func (r *Replay) upload(ctx context.Context, pause func() error) error {
	env, next := r.env, r.book
	reports, err := r.live.reports(env.Log)
	if err != nil {
		return err
	}
	if err := env.Cluster.DeclareAll(append(next.generationTopics(task.MaxRow(r.pipeline.Pipeline)), laneTopic(r.pipeline.Pipeline))...); err != nil {
		return err
	}
	counts := reports.Counts()
	for _, at := range next.posts() {
		if err := errors.Join(pause(), r.ensemble.Upload(ctx, at, next.Issued, next.Seq, counts)); err != nil {
			return err
		}
		counts = status.Counts{} // the first seat carries the old ones on
	}
	return env.postDefinition(ctx, r.pipeline)
}

func second(_ int64, err error) error { return err }
