package engine

import (
	"context"
	"errors"

	"github.com/weir/weir/engine/internal/stream"
	"github.com/weir/weir/engine/internal/task"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
)

// storedParts is how one machine and a cluster differ in what they keep of parts. Pipelines go by ID here.
type storedParts interface {
	// refresh makes the log show what other processes have stored.
	refresh(ctx context.Context) error
	// past is nil for a pipeline that is not stored.
	past(id string) (*task.Past, error)
	// unread gives the first offsets that a pipeline has yet to process.
	unread(id string) ([]log.Position, error)
	// forget drops a pipeline's state and positions. It must not be running here, unless on a cluster.
	forget(ctx context.Context, id string) error
	// dismiss comes before a part's removal, and reports whether no process runs it.
	dismiss(ctx context.Context, part plan.Part) (bool, error)
	// end is the place after all that has been written to a topic.
	end(ctx context.Context, topic string) (*stream.Place, error)
	// writtenOnlyBy reports whether these pipelines wrote all the events from a place on.
	writtenOnlyBy(ctx context.Context, from *stream.Place, ids []string) (bool, error)
}

func (e *Engine) refresh(context.Context) error { return nil }

func (e *Engine) past(id string) (*task.Past, error) { return task.PastOf(e.env.Log, id) }

func (e *Engine) unread(id string) ([]log.Position, error) {
	checkpoint, err := e.env.Log.Checkpoint(task.Owner(id))
	return checkpoint.Positions, err
}

func (e *Engine) forget(_ context.Context, id string) error { return task.Reset(e.env.Log, id) }

func (e *Engine) dismiss(context.Context, plan.Part) (bool, error) { return true, nil }

func (e *Engine) end(_ context.Context, topic string) (*stream.Place, error) {
	return stream.Begin(e.env.Log, topic, true)
}

func (e *Engine) writtenOnlyBy(ctx context.Context, from *stream.Place, ids []string) (bool, error) {
	until := e.env.Log.Head()
	count := func(writer string) (events int, err error) {
		options := log.ReadOptions{Until: until, Writer: writer}
		err = stream.Each(ctx, e.env.Log, stream.Places{from}.Positions(), options, func(b *stream.Batch[struct{}]) error {
			events += len(b.Events)
			return nil
		})
		return events, err
	}
	theirs := 0
	for _, id := range ids {
		events, err := count(task.Owner(id))
		if err != nil {
			return false, err
		}
		theirs += events
	}
	all, err := count("") // last, as retention may be at work
	return all <= theirs, err
}

func (s *Shared) refresh(ctx context.Context) error { return s.spread.Cluster.Sync(ctx) }

func (s *Shared) past(id string) (*task.Past, error) { return s.spread.Past(id) }

func (s *Shared) unread(id string) ([]log.Position, error) { return s.spread.Unread(id) }

func (s *Shared) forget(ctx context.Context, id string) error { return s.spread.Forget(ctx, id) }

func (s *Shared) dismiss(ctx context.Context, part plan.Part) (bool, error) {
	return s.spread.Dismiss(ctx, part)
}

func (s *Shared) end(ctx context.Context, topic string) (*stream.Place, error) {
	if _, err := s.env.Log.Topic(topic); err != nil {
		return nil, err
	}
	return s.spread.End(ctx, topic)
}

func (s *Shared) writtenOnlyBy(ctx context.Context, from *stream.Place, ids []string) (bool, error) {
	return s.spread.WrittenOnlyBy(ctx, from, ids)
}

// ignoreAbsent takes a topic that does not exist for no error.
func ignoreAbsent(err error) error {
	if errors.Is(err, log.ErrNoTopic) {
		return nil
	}
	return err
}
