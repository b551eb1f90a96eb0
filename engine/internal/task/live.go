package task

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weir/weir/engine/internal/clock"
	"github.com/weir/weir/engine/internal/supply"
	"github.com/weir/weir/engine/internal/work"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
)

const (
	// tickEvery is how often a live run looks for silence, and commits work that gave no rows.
	tickEvery = 100 * time.Millisecond
	// maxUncommitted bounds the work that a pipeline which is behind does again after a crash, unless saving is slow.
	maxUncommitted = time.Second
	// The clock is told to other pipelines at every tick, and passes in silence
	// every second. With no such reader both can wait, unless something is due.
	passEvery  = time.Second
	unreadRest = 10 * time.Second
	// stopCheckEvery lets a pipeline stop soon, even where each event is slow.
	stopCheckEvery = 16
)

// Live is a pipeline that runs.
type Live struct {
	*work.Job
	env       work.Env
	pipeline  *plan.Pipeline
	followed  bool // another pipeline follows this one's clock
	mailbox   *work.Mailbox[*attempt]
	typos     typos
	awaited   atomic.Int32 // how many wait for it to catch up
	deferring atomic.Bool
}

// Deferring reports whether the pipeline leaves its events unread until their finite sources have ended.
func (l *Live) Deferring() bool { return l.deferring.Load() }

// Start runs p until it is stopped.
func Start(env work.Env, p *plan.Pipeline, followed bool) *Live {
	env.Logger = env.Logger.With(slog.String("pipeline", p.Name))
	job := work.NewJob("pipeline "+p.Name, env.Logger)
	l := &Live{Job: job, env: env, pipeline: p, followed: followed, mailbox: work.NewMailbox[*attempt](job)}
	job.Start(l.run, env.GaveUp)
	return l
}

// attempt is a live run from one restore to the next.
type attempt struct {
	committer
	live               *Live
	silence            *clock.Silence
	watches            []*supply.Watch
	passedAt, raisedAt time.Time
	horizon            uint64
	caughtUp           bool
}

func (l *Live) run(ctx context.Context) error {
	defer l.mailbox.Leave()
	lease, err := l.env.Log.Claim(Owner(l.pipeline.ID))
	if err != nil {
		return err
	}
	r, err := restore(l.env.Log, l.pipeline)
	if err != nil {
		return err
	}
	a := &attempt{live: l}
	t, err := newTask(l.env, l.pipeline, seat{}, r, &a.committer)
	if err != nil {
		return err
	}
	defer t.store.Close()
	a.start(t, lease)
	defer a.await() //nolint:errcheck // a commit is in flight here only after another error
	if err := t.previewTables(ctx); err != nil {
		return err
	}
	if err := t.advance(); err != nil {
		return err
	}
	a.silence = clock.Watch(&t.clocks, l.env.Now())
	a.watchSupply()
	defer a.closeWatches()
	return a.loop(ctx)
}

func (a *attempt) loop(ctx context.Context) (err error) {
	input := a.open(log.ReadOptions{})
	defer input.Close()
	ticker := time.NewTicker(tickEvery)
	defer ticker.Stop()
	for err = a.moveCeilings(ctx); err == nil; {
		batches := input.C
		a.live.deferring.Store(a.storesFirst())
		if a.live.Deferring() {
			batches = nil
		}
		select {
		case <-ctx.Done():
			return a.settle()
		case b := <-batches:
			if err = a.take(ctx, b); ctx.Err() != nil && (err == nil || errors.Is(err, ctx.Err())) {
				return a.settle() // the batch may be unfinished, so no other may follow
			}
			input.Recycle(b)
		case err = <-a.inFlight:
			if a.inFlight = nil; err == nil {
				a.live.Recovered()
			}
		case <-ticker.C:
			err = a.tick(ctx)
		case request := <-a.live.mailbox.C:
			a.live.mailbox.Accept(request)
			input.Poke()
			err = a.moveCeilings(ctx)
		}
		if err == nil {
			err = a.live.mailbox.Serve(a, a.horizon)
		}
		// Rows go out at once when caught up, and gather while a commit is in flight.
		if err == nil && a.caughtUp && a.inFlight == nil && a.draft.Len() > 0 {
			err = a.commit()
		}
	}
	if errors.Is(err, context.Canceled) && ctx.Err() != nil { // in a look ahead
		return a.settle()
	}
	return err
}

func (a *attempt) take(ctx context.Context, b *batch) error {
	if err := b.Wait(); err != nil {
		return err
	}
	a.Counts.Expired += a.places.Miss(b.Expired, a.env.Logger)
	for i := range b.Events {
		if i%stopCheckEvery == 0 && ctx.Err() != nil {
			a.dirty = true
			return ctx.Err()
		}
		if err := a.consume(b, i); err != nil {
			return err
		}
	}
	// Offsets with no event, as of an aborted transaction, would else count as lag for ever.
	passesGap := len(b.Events) == 0 && b.Rest != nil && !slices.Equal(a.places.Positions(), b.Rest)
	a.places.Skip(b.Rest...)
	a.horizon, a.caughtUp = b.Horizon, b.Rest != nil
	a.dirty = a.dirty || passesGap || len(b.Events)+len(b.Expired) > 0
	a.live.typos.sample(b)
	return nil
}

func (a *attempt) tick(ctx context.Context) error {
	if err := a.moveCeilings(ctx); err != nil {
		return err
	}
	if !a.env.Virtual {
		if err := a.moveBySilence(); err != nil {
			return err
		}
	}
	if a.live.followed || time.Since(a.markedAt) >= unreadRest {
		a.mark()
	}
	if a.live.typos.ripe() {
		a.live.typos.report(a.pipeline, a.env.Logger)
	}
	if a.dirty && a.inFlight == nil && (a.caughtUp || time.Since(a.since) >= maxUncommitted && a.rested()) {
		return a.commit()
	}
	return a.Pause() // an idle pipeline gives back memory that another needs
}

func (a *attempt) moveBySilence() error {
	now := a.env.Now()
	for _, m := range a.silence.Moves(now, a) {
		if err := a.journaled(m); err != nil {
			return err
		}
	}
	rest := unreadRest
	if a.live.followed {
		rest = passEvery
	}
	m, ok := a.silence.Passing(now)
	if !ok || !a.caughtUp || !a.env.Virtual && !a.chain.DueWithin(m.By) && now.Sub(a.passedAt) < rest {
		return nil
	}
	a.passedAt = now
	return a.journaled(m)
}

// FullyRead reports whether no event of the partition waits.
func (a *attempt) FullyRead(topic string, partition int32) bool {
	_, next, err := a.env.Log.Bounds(topic, partition)
	return err == nil && a.places.Of(topic).Next[partition] >= next
}

// Filling implements [clock.Supply].
func (a *attempt) Filling(topic string) bool {
	return a.env.Upstream.Filling(topic) || slices.ContainsFunc(a.watches, func(w *supply.Watch) bool { return w.Awaits(topic) })
}
