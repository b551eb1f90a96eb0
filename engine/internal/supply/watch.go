package supply

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/internal/clock"
	"github.com/weir/weir/internal/plan"
)

const (
	// A pipe is live once it gives an event dated liveAfter later than its start, which no saved file has.
	liveAfter = 2 * time.Second
	// explainAfter is how long a pipe may hold a clock before the user is told why nothing comes out.
	explainAfter = 10 * time.Second
)

// Watch decides the ceilings of one input's clock. Its methods never block.
//
// While a finite source runs, nothing is known of the events to come, so the
// clock is held where it is. Under a source with several inputs there is always
// a ceiling, since a backlog may begin at any moment. It rises to where the clock
// would have stood when the sources were last asked, or to what they answered.
//
// A ceiling that rises is right for the events that have yet to be stored. Whoever
// puts it in force must first deal with those that are stored and not processed.
type Watch struct {
	upstream *Upstream
	input    *plan.Input
	clock    *clock.Topic
	logger   *slog.Logger

	began     time.Time // zero until the first call of Hold
	holding   bool      // for a finite source
	live      bool      // that source is a pipe, and is no longer waited for
	explained bool
	behind    bool // at the last answer, a source had a backlog

	question *question
	asking   sync.WaitGroup
}

// question is a call of [Upstream.await] that runs in the background.
type question struct {
	reach  event.Time // of the clock, when it was asked
	cancel context.CancelFunc
	done   chan struct{}
	stored event.Time
	err    error
}

// NewWatch watches the sources of an input, whose clocks are c.
func NewWatch(upstream *Upstream, in *plan.Input, c *clock.Topic, logger *slog.Logger) *Watch {
	return &Watch{upstream: upstream, input: in, clock: c, logger: logger}
}

// Hold gives the move, if any, to make before taking more events.
func (w *Watch) Hold(now time.Time) (m clock.Move, ok bool) {
	first := w.began.IsZero()
	if first {
		w.began = now
	}
	mayHold := w.input.AwaitsEnd && !w.holding && !w.live
	if mayHold && (first || w.filling()) {
		w.dropQuestion()
		w.holding = true
		return w.move(event.MinTime), true
	}
	if !first {
		return m, false
	}
	if w.input.AwaitsBacklog {
		return w.move(event.MinTime), true
	}
	free := w.clock.Ceiling == event.MaxTime
	// A ceiling is left only if the file has changed, and no longer calls for one.
	return w.move(event.MaxTime), !free || len(w.clock.Stragglers) > 0
}

func (w *Watch) filling() bool { return w.upstream.Filling(w.input.Topic.Name) }

// Raise gives the move by which the ceiling may rise, if any.
// awaited says that a caller waits for the pipeline.
func (w *Watch) Raise(now time.Time, awaited bool) (m clock.Move, ok bool, err error) {
	if w.holding && w.mayLetGo(now, awaited) {
		w.dropQuestion()
		w.holding = false
		if !w.input.AwaitsBacklog {
			return w.move(event.MaxTime), true, nil
		}
	}
	if w.question == nil {
		capped := w.input.AwaitsBacklog && w.clock.Reach() > w.clock.Ceiling
		if w.holding || w.behind || capped {
			w.ask()
		}
		return m, false, nil
	}
	select {
	case <-w.question.done:
		return w.takeAnswer()
	default:
		return m, false, nil
	}
}

func (w *Watch) takeAnswer() (m clock.Move, ok bool, err error) {
	answer := w.question
	w.dropQuestion()
	if answer.err != nil {
		return m, false, answer.err
	}
	w.holding, w.behind = false, answer.stored != event.MaxTime
	if !w.input.AwaitsBacklog {
		return w.move(event.MaxTime), true, nil
	}
	m = w.move(min(answer.reach, answer.stored.Add(-w.input.Lateness)))
	m.Ceiling.CaughtUp = !w.behind
	return m, m.Ceiling.At > w.clock.Ceiling, nil
}

// mayLetGo reports whether the wait for finite sources is over, without asking them.
func (w *Watch) mayLetGo(now time.Time, awaited bool) bool {
	if w.input.Topic.Supply.Piped {
		w.watchPipe(now)
	}
	return w.live || awaited && w.upstream.settled(w.input.Topic.Name)
}

func (w *Watch) watchPipe(now time.Time) {
	w.live = w.clock.Top.Add(w.input.Lateness) > event.TimeOf(w.began.Add(liveAfter))
	overdue := w.clock.Top != event.MinTime && now.Sub(w.began) > explainAfter
	if overdue && !w.live && !w.explained {
		w.explained = true
		w.logger.Info("windows wait for the input to end, since it may be out of order; "+
			"if it never ends, give the topic a lateness", "topic", w.input.Topic.Name)
	}
}

func (w *Watch) ask() {
	ctx, cancel := context.WithCancel(context.Background())
	q := &question{reach: w.clock.Reach(), cancel: cancel, done: make(chan struct{})}
	toEnd := w.holding
	w.question = q
	w.asking.Go(func() {
		defer close(q.done)
		q.stored, q.err = w.upstream.await(ctx, w.input, toEnd)
	})
}

func (w *Watch) dropQuestion() {
	if w.question != nil {
		w.question.cancel()
		w.question = nil
	}
}

func (w *Watch) move(at event.Time) clock.Move {
	return clock.Move{Kind: clock.Cap, Topic: w.input.Topic.Name, Ceiling: &clock.Ceiling{At: at, Timing: w.input.Timing()}}
}

// Awaits reports whether the watch is on this topic and expects more events, so that the topic is not silent.
func (w *Watch) Awaits(topic string) bool {
	return topic == w.input.Topic.Name && (w.holding || w.behind)
}

// EndIsNear reports whether the clock is held for sources that run flat out to their end, as a pipe may not.
func (w *Watch) EndIsNear() bool { return w.holding && !w.input.Topic.Supply.Piped }

// Close ends the work in the background.
func (w *Watch) Close() {
	w.dropQuestion()
	w.asking.Wait()
}

// Adapt makes a journal's ceiling fit an input whose rules of time may be other
// than those of the live run. It reports whether its stragglers must be found anew.
func Adapt(c clock.Ceiling, in *plan.Input, t *clock.Topic) (adapted clock.Ceiling, stale bool) {
	switch {
	case c.Timing == in.Timing():
		return c, false
	case !in.Awaits():
		return clock.Ceiling{At: event.MaxTime}, false
	case c.At == event.MinTime:
		return c, false
	case c.At == event.MaxTime:
	case c.CaughtUp:
		c.At = t.Reach()
	default:
		c.At = t.Ceiling
	}
	return c, true
}
