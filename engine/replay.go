package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/internal/route"
	"github.com/weir/weir/engine/internal/task"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/status"
)

// Replay says what to run again, and what to do with the result. The functions may be nil.
type Replay struct {
	Pipeline string
	// From and Until pick the rows whose time lies in [From, Until).
	From, Until *event.Time
	// To is a topic in which to store the rows.
	To string
	// Apply makes the rebuilt state the pipeline's, and gives no rows. Force does so even with history missing.
	Apply, Force bool
	// Flush also emits what is open at the end, as is always done for a pipeline that has never run.
	Flush bool

	Rows     func([]event.Event) error
	Progress func(done, total int64)
	// Missing is told of history that is gone and, with Apply, of what becomes of failed events.
	Missing func(message string)
}

func (r Replay) picks(at event.Time) bool {
	tooEarly := r.From != nil && at < *r.From
	tooLate := r.Until != nil && at >= *r.Until
	return !tooEarly && !tooLate
}

func (r Replay) watcher() task.Watcher {
	w := task.Watcher{
		Wants: func(at event.Time, again bool) bool { return !again && r.picks(at) },
		Rows:  r.Rows, Progress: r.Progress, Missing: r.Missing,
	}
	if w.Rows == nil {
		w.Rows = func([]event.Event) error { return nil }
	}
	if w.Progress == nil {
		w.Progress = func(int64, int64) {}
	}
	if w.Missing == nil {
		w.Missing = func(string) {}
	}
	return w
}

// replayer is a replay under way, beside a look at where the live pipeline stands.
type replayer interface {
	// Ran reports whether there is a live pipeline. ToLive and LiveRows need one.
	Ran() bool
	// Rebuild says that the state is to take over. It comes before anything is read.
	Rebuild(*task.Arrears)
	// ReadAhead has ToLive read the topics that the live pipeline does not, up to where they ended when the replay began.
	// The live pipeline must have caught up.
	ReadAhead()
	ToLive(context.Context) error
	ToEnd(context.Context) error
	Flush(context.Context) error
	LiveRows(ctx context.Context, yield func([]event.Event) error) error
	Counted() status.Counts
	Close() error
}

// Replay runs p's definition of a pipeline over the stored history, beside whatever is running.
func (c *core) Replay(ctx context.Context, p *plan.Plan, r Replay) (counts status.Counts, err error) {
	pipeline, err := c.findReplayable(p, r.Pipeline)
	if err != nil {
		return counts, err
	}
	watcher := r.watcher()
	if r.Apply {
		return c.apply(ctx, p, pipeline, r.Force, watcher)
	}
	if r.To != "" {
		if watcher.Rows, err = c.storeRows(p, pipeline, r.To); err != nil {
			return counts, err
		}
	}
	return c.rerun(ctx, p, pipeline, watcher, func(replay replayer) error {
		if err := replay.ToEnd(ctx); err != nil || !r.Flush && replay.Ran() {
			return err
		}
		return replay.Flush(ctx)
	})
}

// rerun has drive take a new replay as far as it should go.
func (c *core) rerun(
	ctx context.Context, file *plan.Plan, p *plan.Pipeline, watcher task.Watcher, drive func(replayer) error,
) (counts status.Counts, err error) {
	var rows int64
	deliver := watcher.Rows
	watcher.Rows = func(events []event.Event) error {
		rows += int64(len(events))
		return deliver(events)
	}
	replay, err := c.backend.startReplay(ctx, file, p, watcher)
	if err != nil {
		return counts, err
	}
	if err = c.reportCompaction(ctx, p, watcher.Missing); err == nil {
		err = drive(replay)
	}
	counts = replay.Counted()
	counts.Written = rows
	return counts, errors.Join(err, replay.Close())
}

func (c *core) findReplayable(p *plan.Plan, name string) (*plan.Pipeline, error) {
	pipeline, err := findPipeline(p, name)
	if err != nil {
		return nil, err
	}
	for _, in := range pipeline.Inputs {
		if _, err := c.env.Log.Topic(in.Topic.Name); errors.Is(err, log.ErrNoTopic) {
			return nil, fmt.Errorf("%w: nothing has been stored in %s yet, so there is no history to replay",
				log.ErrNoTopic, in.Topic.Name)
		}
	}
	return pipeline, nil
}

func (e *Engine) startReplay(
	ctx context.Context, _ *plan.Plan, p *plan.Pipeline, watcher task.Watcher,
) (_ replayer, err error) {
	if err := errors.Join(e.swept(), declareAbsent(e.env.Log, task.HiddenTopics(p)...)); err != nil {
		return nil, err
	}
	var cut task.Cut
	if _, c := e.current(); c.pipeline(p.Name) != nil && c.pipeline(p.Name).Running() {
		cut, err = c.pipeline(p.Name).Cut(ctx)
	} else {
		cut, err = task.CutOf(e.env, p.ID)
	}
	if err != nil {
		return nil, err
	}
	return task.NewReplay(e.env, p, cut, watcher)
}

// declareAbsent leaves topics that exist with the settings of the file that is running.
func declareAbsent(l log.Log, configs ...log.TopicConfig) error {
	for _, config := range configs {
		_, err := l.Topic(config.Name)
		if errors.Is(err, log.ErrNoTopic) {
			err = l.Declare(config)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// storeRows gives a function that publishes a replay's rows to a topic, which it makes if need be.
func (c *core) storeRows(p *plan.Plan, pipeline *plan.Pipeline, name string) (func([]event.Event) error, error) {
	if slices.ContainsFunc(pipeline.Inputs, func(in *plan.Input) bool { return strings.EqualFold(in.Topic.Name, name) }) {
		return nil, fmt.Errorf("pipeline %s reads topic %s, so its rows cannot be stored there", pipeline.Name, name)
	}
	if strings.HasPrefix(name, log.InternalPrefix) {
		return nil, fmt.Errorf("topic names that start with %s are Weir's own", log.InternalPrefix)
	}
	topic := plan.Topic{TopicConfig: pipeline.To[0].Topic.TopicConfig}
	if declared := p.Topics[name]; declared != nil {
		topic = *declared
	}
	topic.Name = name
	if err := declareAbsent(c.env.Log, topic.TopicConfig); err != nil {
		return nil, err
	}
	stored, err := c.env.Log.Topic(name)
	if err != nil {
		return nil, err
	}
	topic.TopicConfig = stored.TopicConfig
	router, turn := route.New(&topic), int64(0)
	return func(rows []event.Event) error {
		draft := log.NewDraft("replay/" + pipeline.Name)
		lane := draft.Topic(topic.Name)
		for i := range rows {
			if size := rows[i].Size(); size > topic.MaxSize {
				return fmt.Errorf("a row has %d bytes, over the max_size of topic %s, which is %d", size, name, topic.MaxSize)
			}
			router.Rekey(&rows[i])
			lane.Add(router.Partition(&rows[i], turn), &rows[i])
			turn++
		}
		_, err := c.env.Log.Commit(log.Commit{Events: draft.Seal()}).Wait()
		return err
	}, nil
}
