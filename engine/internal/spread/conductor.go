package spread

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/internal/clock"
	"github.com/weir/weir/engine/internal/round"
	"github.com/weir/weir/engine/internal/supply"
	"github.com/weir/weir/engine/internal/task"
	"github.com/weir/weir/internal/log"
)

const (
	// A conductor is at most maxOpen rounds ahead of the last stage, which bounds the rows
	// between stages. It issues one that is not full only if at most one waits for the first.
	maxOpen, maxWaiting = 6, 1
	tickEvery           = 100 * time.Millisecond
	passEvery           = time.Second
	// A conductor that has not looked for maxBlind cannot say that it was silent meanwhile.
	maxBlind = time.Second
	// maxPause is how long a takeover that has gone quiet may keep a conductor waiting.
	maxPause = time.Minute
)

// errRedefined ends the work under a book that has been replaced.
var errRedefined = errors.New("the pipeline has been redefined")

// conductor issues a pipeline's rounds. Each is committed twice in one
// transaction: in the book for the lanes, and in the journal for replays.
type conductor struct {
	env       Env
	pipeline  Pipeline
	lease     log.Lease
	book      *book
	committed []byte // the book, as the cluster should have it
	keeper    *keeper
	silence   *clock.Silence
	watches   []*supply.Watch
	holds     []clock.Move // for the next round
	goal      *goal

	extents map[string][]log.Extent
	read    int64 // the last round that the first stage has played

	lookedAt, passedAt time.Time
	pause              struct {
		stamp int64
		since time.Time
	}
}

// goal is what may be done once the rounds cover all that had been written when it was set.
// Only that makes sure of every row that was committed before a request, or along with a writer's clock.
type goal struct {
	request int64
	flush   bool
	marks   map[string]clock.Reading // by writer
	raises  []clock.Move             // of ceilings
	extents map[string][]log.Extent
}

// conduct runs until ctx is done, or the book has been replaced.
func (env Env) conduct(ctx context.Context, b *book, p Pipeline, progressed func()) (err error) {
	c := &conductor{env: env, pipeline: p}
	if c.lease, err = env.Log.Claim(bookOwner(p.ID)); err != nil {
		return err
	}
	defer env.Cluster.Release(c.lease)
	stored, err := env.Log.Checkpoint(c.lease.Owner)
	if err != nil {
		return err
	}
	if c.book, err = parseBook(p.ID, stored); err != nil {
		return err
	}
	if !b.sameAs(c.book) {
		return errRedefined
	}
	c.committed, c.keeper = stored.Data, newKeeper(c.book, p.Pipeline)
	if err := c.awaitTables(ctx); err != nil {
		return err
	}
	c.watchSupply()
	defer c.closeWatches()
	return c.loop(ctx, progressed)
}

func (b *book) sameAs(other *book) bool {
	return other != nil && b.Generation == other.Generation && b.Definition == other.Definition
}

// awaitTables waits for the transactions that are open on the looked-up topics, so that the first round has them whole.
func (c *conductor) awaitTables(ctx context.Context) error {
	var first map[string][]log.Extent
	return await(ctx, nil, func() (bool, error) {
		extents, err := c.env.Cluster.Extents(ctx, c.book.topics()...)
		if first == nil {
			first = extents
		}
		return err == nil && !slices.ContainsFunc(c.book.Inputs, func(in *bookInput) bool {
			return in.Clock == nil && !slices.EqualFunc(extents[in.Topic], first[in.Topic], func(now, then log.Extent) bool { return now.Stable >= then.Written })
		}), err
	})
}

func (c *conductor) loop(ctx context.Context, progressed func()) error {
	name := c.pipeline.ID
	watched := []string{ownersOf(name), askNote(name), flushNote(name), pauseNote(name)}
	for _, in := range c.keeper.inputs {
		for _, writer := range in.rules.Writers {
			watched = append(watched, ownersOf(writer))
		}
	}
	changed, unwatchNotes := c.env.Cluster.Changes(watched...)
	defer unwatchNotes()
	arrived, unwatchTopics := c.env.Cluster.Watch(c.book.topics()...)
	defer unwatchTopics()
	ticker := time.NewTicker(tickEvery)
	defer ticker.Stop()
	for {
		if err := c.look(ctx); err != nil {
			return err
		}
		progressed()
		select {
		case <-changed:
		case <-arrived:
		case <-ticker.C:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// look issues a round if there is anything to do, and room for it.
func (c *conductor) look(ctx context.Context) error {
	stored, err := c.env.Log.Checkpoint(c.lease.Owner)
	if err != nil {
		return err
	}
	if !bytes.Equal(stored.Data, c.committed) {
		return log.ErrFenced
	}
	now := c.env.Now()
	if now.Sub(c.lookedAt) > maxBlind {
		c.silence = clock.Watch(&c.keeper.clocks, now)
	}
	c.lookedAt = now
	reports, err := c.book.reports(c.env.Log)
	if err != nil {
		return err
	}
	c.keeper.gather(reports)
	c.read = reports.Played(0)
	c.book.Open = slices.DeleteFunc(c.book.Open, func(r round.Round) bool { return r.Number <= reports.Done() })
	if paused, err := c.paused(ctx, now); paused || err != nil || len(c.book.Open) >= maxOpen {
		return err
	}
	c.hold(now)
	if err := c.survey(ctx, now); err != nil {
		return err
	}
	r := round.Round{Number: c.book.Issued + 1, Seq: c.book.Seq, Timing: c.keeper.timing, At: event.TimeOf(c.env.Now())}
	var more bool
	r.Inputs, more = c.book.cut(c.extents, func(topic string, p int) int64 { return c.extents[topic][p].Stable })
	if !more && c.book.Issued-c.read > maxWaiting {
		return nil
	}
	c.move(&r, c.holds...)
	c.holds = nil
	c.moveBySilence(&r, now)
	c.book.record(&r)
	answered := c.meetGoal(&r)
	c.keeper.raise(&r, func(topic string, p int32) bool {
		return r.Reads(topic, p) || c.book.input(topic).Next[p] < c.extents[topic][p].Written
	})
	if len(r.Inputs)+len(r.Moves) > 0 || r.Flush {
		return c.commit(&r)
	} else if answered {
		return c.commit(nil)
	}
	return nil
}

// paused removes the note of a takeover that has gone quiet, or every later conductor would wait for it too.
func (c *conductor) paused(ctx context.Context, now time.Time) (bool, error) {
	note := pauseNote(c.pipeline.ID)
	_, stamp := c.env.Cluster.Posted(note)
	if stamp != c.pause.stamp {
		c.pause.stamp, c.pause.since = stamp, now
	}
	if stamp == 0 || now.Sub(c.pause.since) < maxPause {
		return stamp != 0, nil
	}
	return true, second(c.env.Cluster.Post(ctx, note, nil))
}

// survey asks where the inputs stand, and sets a goal if none is set and one is called for.
func (c *conductor) survey(ctx context.Context, now time.Time) (err error) {
	next := &goal{}
	if c.goal == nil {
		var flushed int64
		next.request, flushed = lastRequest(c.env.Cluster, c.pipeline.ID)
		next.flush = flushed > c.book.Answered
		if next.marks, err = c.newMarks(); err != nil {
			return err
		}
		if next.raises, err = c.newRaises(now, next.request > c.book.Answered); err != nil {
			return err
		}
	}
	if c.extents, err = c.book.extents(ctx, c.env.Cluster); err != nil {
		return err
	}
	if next.request > c.book.Answered || len(next.marks)+len(next.raises) > 0 {
		c.goal, next.extents = next, c.extents
	}
	return nil
}

// newMarks gives the clocks of the inputs' writers that have moved.
func (c *conductor) newMarks() (map[string]clock.Reading, error) {
	marks := map[string]clock.Reading{}
	for _, in := range c.keeper.inputs {
		for _, writer := range in.rules.Writers {
			b, err := readBook(c.env.Log, writer)
			if err != nil {
				return nil, err
			} else if b == nil {
				continue
			}
			reports, err := b.reports(c.env.Log)
			if err != nil {
				return nil, err
			}
			if reports.Clock() != in.Clock.Writer(writer) {
				marks[writer] = reports.Clock()
			}
		}
	}
	return marks, nil
}

// meetGoal reports whether r, which the book has been moved past, answers a request.
func (c *conductor) meetGoal(r *round.Round) bool {
	g := c.goal
	if g == nil || slices.ContainsFunc(c.book.Inputs, func(in *bookInput) bool {
		return !slices.EqualFunc(in.Next, g.extents[in.Topic], func(next int64, e log.Extent) bool { return next >= e.Written })
	}) {
		return false
	}
	c.goal = nil
	c.move(r, g.raises...)
	for _, in := range c.keeper.inputs {
		for _, writer := range in.rules.Writers {
			if at, ok := g.marks[writer]; ok {
				c.keeper.clocks.Mark(in.Clock, writer, at)
			}
		}
	}
	if g.flush && !c.book.Flushed {
		r.Flush, c.book.Flushed = true, true
	}
	answers := g.request > c.book.Answered
	c.book.Answered = max(c.book.Answered, g.request)
	return answers
}

func (c *conductor) moveBySilence(r *round.Round, now time.Time) {
	c.move(r, c.silence.Moves(now, c)...)
	if m, ok := c.silence.Passing(now); ok && now.Sub(c.passedAt) >= passEvery && c.allRead() {
		c.move(r, m)
		c.passedAt = now
	}
}

// move makes moves, and writes them in r.
func (c *conductor) move(r *round.Round, moves ...clock.Move) {
	for _, m := range moves {
		c.keeper.clocks.Apply(m)
	}
	r.Moves = append(r.Moves, moves...)
}

// FullyRead reports whether the first stage has had all of a partition, open transactions included.
func (c *conductor) FullyRead(topic string, p int32) bool {
	return c.book.input(topic).Next[p] >= c.extents[topic][p].Written &&
		!slices.ContainsFunc(c.book.Open, func(r round.Round) bool { return r.Number > c.read && r.Reads(topic, p) })
}

func (c *conductor) allRead() bool {
	for _, in := range c.keeper.inputs {
		for p := range int32(len(in.Next)) {
			if !c.FullyRead(in.Topic, p) {
				return false
			}
		}
	}
	return true
}

// commit stores the book, with a new round unless r is nil.
func (c *conductor) commit(r *round.Round) (err error) {
	commit := log.Commit{Lease: c.lease}
	if r != nil {
		entry, err := json.Marshal(r)
		if err != nil {
			return err
		}
		draft := log.NewDraft("")
		draft.Topic(task.JournalTopic(c.pipeline.ID)).Add(0, &event.Event{Body: entry})
		commit.Events, c.book.Issued, c.book.Open = draft.Seal(), r.Number, append(c.book.Open, *r)
	}
	if commit.Checkpoint, err = c.book.checkpoint(); err != nil {
		return err
	}
	c.committed = commit.Checkpoint.Data
	_, err = c.env.Log.Commit(commit).Wait()
	return err
}
