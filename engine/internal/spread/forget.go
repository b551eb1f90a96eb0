package spread

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/internal/stream"
	"github.com/weir/weir/engine/internal/task"
	"github.com/weir/weir/engine/internal/work"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
)

// Past is nil if the pipeline with this ID has no book.
func (env Env) Past(id string) (*task.Past, error) {
	b, err := readBook(env.Log, id)
	if b == nil {
		return nil, err
	}
	reports, err := b.reports(env.Log)
	if err != nil {
		return nil, err
	}
	past := &task.Past{Generation: b.Generation, Outputs: reports.Outputs(), HasState: len(b.State) > 0, Read: reports.Counts().Read}
	// The book is read again, since it must not be behind the lanes' counts.
	if b, err = readBook(env.Log, id); b == nil {
		return nil, err
	}
	for _, in := range b.Inputs {
		if !stream.Hidden(in.Topic) {
			reading := task.Reading{Topic: in.Topic, TopicID: in.ID, From: in.Starts, To: in.Next, Clocked: in.Clock != nil}
			past.Inputs = append(past.Inputs, reading)
		}
	}
	return past, nil
}

// Forget removes a pipeline's book and lanes. Once it returns, no process can add a row of theirs.
func (env Env) Forget(ctx context.Context, id string) error {
	b, err := readBook(env.Log, id)
	if err != nil {
		return err
	}
	if b != nil {
		if err := env.erase(bookOwner(id)); err != nil {
			return err
		}
		if err := errors.Join(env.discard(b), second(env.Cluster.Post(ctx, b.Definition, nil))); err != nil {
			return err
		}
	}
	return env.discardOrphans(id)
}

func (env Env) erase(owner string) error {
	l := &claims{Cluster: env.Cluster}
	defer l.release()
	return work.Store(l, owner, log.Commit{Checkpoint: &log.Checkpoint{}})
}

// discardOrphans removes the lanes that a kill has left with no book.
func (env Env) discardOrphans(id string) error {
	owners, err := env.Log.Owners()
	if err != nil {
		return err
	}
	for _, owner := range owners {
		rest, own := strings.CutPrefix(owner, ownersOf(id))
		generation, _, isLane := strings.Cut(rest, "/")
		if !own || !isLane {
			continue
		}
		at := (&book{Name: id, Generation: generation}).post(task.Seat{})
		if err := errors.Join(env.Cluster.DeleteTopic(at.Changelog), env.Cluster.DeleteTopic(at.Exchange)); err != nil {
			return err
		}
		if err := env.erase(owner); err != nil {
			return err
		}
	}
	return nil
}

// Dismiss removes what stands for a part among the processes, unless one of them still offers to run it.
func (env Env) Dismiss(ctx context.Context, part plan.Part) (dismissed bool, err error) {
	job := jobTopic(part.ID)
	if part.Role == plan.PipelineRole {
		b, err := readBook(env.Log, part.ID)
		if b == nil {
			return err == nil, err
		}
		job = lanesTopic(part.ID, b.Lanes)
	}
	offered, err := env.Cluster.Offered(ctx)
	if err != nil || slices.Contains(offered, job.Name) {
		return false, err
	}
	for _, note := range []func(string) string{askNote, answerNote, flushNote, pauseNote, troubleNote} {
		if posted, _ := env.Cluster.Posted(note(part.ID)); posted != nil {
			err = errors.Join(err, second(env.Cluster.Post(ctx, note(part.ID), nil)))
		}
	}
	return true, errors.Join(err, env.Cluster.DeleteTopic(job.Name))
}

// End is the place after all that has been written to a topic, committed or not.
func (env Env) End(ctx context.Context, topic string) (*stream.Place, error) {
	extents, err := env.Cluster.Extents(ctx, topic)
	end := &stream.Place{Topic: topic}
	for _, extent := range extents[topic] {
		end.Next = append(end.Next, extent.Written)
	}
	return end, err
}

// WrittenOnlyBy reports whether the pipelines with these IDs wrote all the events from a place on.
func (env Env) WrittenOnlyBy(ctx context.Context, from *stream.Place, ids []string) (only bool, err error) {
	extents, err := env.Cluster.Extents(ctx, from.Topic)
	if err != nil {
		return false, err
	}
	only = true
	for _, at := range (stream.Places{from}).Positions() {
		err := env.readUpTo(ctx, &at, extents[from.Topic][at.Partition].Stable, func(_ *event.Event, writer string) (bool, error) {
			only = slices.ContainsFunc(ids, func(id string) bool { return strings.HasPrefix(writer, ownersOf(id)) })
			return only, nil
		})
		if err != nil || !only {
			return false, err
		}
	}
	return true, nil
}
