package task

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/internal/aside"
	"github.com/weir/weir/engine/internal/clock"
	"github.com/weir/weir/engine/internal/stream"
	"github.com/weir/weir/engine/internal/work"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/status"
)

// Watcher is told what a replay finds. Each function is needed.
type Watcher struct {
	// Wants picks rows by time; again says that another output has had the row.
	Wants    func(at event.Time, again bool) bool
	Rows     func([]event.Event) error
	Progress func(done, total int64)
	Missing  func(what string)
}

// Replay runs a definition over a pipeline's history, with state of its own.
type Replay struct {
	viewer
	live    Cut
	typos   typos
	journal *journal // nil if the pipeline has never run
	arrears *Arrears // nil unless the state is to take over
	ahead   uint64   // the Seq up to which ToLive reads at least
	begun   bool
}

// NewReplay starts from where the pipeline seen in live once started.
func NewReplay(env work.Env, p *plan.Pipeline, live Cut, watcher Watcher) (replay *Replay, err error) {
	replay = &Replay{viewer: viewer{watcher: watcher}, live: live}
	r := newborn(env.Log, p.ID)
	if err := r.fit(env.Log, p, feeds(p), func(f feed) (*stream.Place, error) { return firstPlace(env.Log, p, f, live.record) }); err != nil {
		return nil, err
	}
	if replay.Ran() {
		r.KeysByValue = live.record.KeysByValue
		replay.journal = openJournal(env.Log, p.ID, live.record.Journal)
		for i, same := range matchSteps(live.record.Steps, p.Steps) {
			if same != nil {
				r.Steps[i].Since = same.Since
			}
		}
	}
	replay.task, err = newTask(env, p, seat{}, r, &replay.viewer)
	return replay, err
}

func firstPlace(l log.Log, p *plan.Pipeline, f feed, live *record) (*stream.Place, error) {
	topic, err := l.Topic(f.topic)
	if err != nil {
		return nil, err
	}
	if live != nil && (p.StartLatest || !live.StartLatest || f.kind == redriven) {
		if in := live.input(f.topic); in != nil && in.ID == topic.ID {
			return &stream.Place{Topic: f.topic, Next: slices.Clone(in.Starts)}, nil
		}
	}
	return stream.Begin(l, f.topic, f.kind == redriven)
}

// Ran reports whether the live pipeline has a checkpoint.
func (r *Replay) Ran() bool { return r.live.record != nil }

// Rebuild says that the state is to take over. It comes before anything is read.
func (r *Replay) Rebuild(arrears *Arrears) { r.arrears, arrears.ledger = arrears, r.failures }

// ReadAhead has ToLive go on through all that was stored at the present cut.
func (r *Replay) ReadAhead() { r.ahead = r.live.Head }

// ToLive goes on to where the pipeline stood at the cut.
func (r *Replay) ToLive(ctx context.Context) error {
	if r.arrears != nil {
		returned := r.live.record.places.Of(aside.ReturnTopic(r.pipeline.ID))
		if err := r.arrears.Look(ctx, returned.Next[0], r.live.record.Born); err != nil {
			return err
		}
	}
	return r.run(ctx, max(r.live.record.Cursor, r.ahead), r.live.record.Moves)
}

// ToEnd goes on through all that was stored at the cut.
func (r *Replay) ToEnd(ctx context.Context) error {
	if !r.Ran() {
		return r.run(ctx, r.live.Head, 0)
	}
	return r.run(ctx, r.live.Head, r.live.record.Moves)
}

// Recut looks at the live pipeline again, which must have been stopped.
func (r *Replay) Recut() error {
	live, err := CutOf(r.env, r.pipeline.ID)
	if err == nil && (live.record == nil || live.record.Born != r.live.record.Born) {
		return fmt.Errorf("pipeline %s was reset meanwhile", r.pipeline.Name)
	}
	r.live = live
	return err
}

// Flush emits all that is open.
func (r *Replay) Flush(context.Context) error {
	if err := r.move(clock.Move{Kind: clock.Flush}); err != nil {
		return err
	}
	return r.deliverRows()
}

// run consumes the events below until, and makes the first moves of the journal among them.
func (r *Replay) run(ctx context.Context, until uint64, moves int64) error {
	if err := r.previewTables(ctx); err != nil {
		return err
	}
	if !r.begun {
		r.begun = true
		if err := r.surveyHistory(ctx); err != nil {
			return err
		}
	}
	total := r.Counts.Read + stream.Lag(r.env.Log, r.places.Positions())
	input := r.open(log.ReadOptions{Until: until})
	defer input.Close()
	var nextMove uint64
	err := input.ToRest(ctx, func(b *batch) (err error) {
		r.noteExpired(b.Expired)
		for i := range b.Events {
			if seq := b.Events[i].Seq; seq >= nextMove {
				if nextMove, err = r.movesBefore(ctx, seq, moves); err != nil {
					return err
				}
			}
			if err := r.arrears.consume(r.task, b, i); err != nil {
				return err
			}
		}
		r.typos.sample(b)
		r.watcher.Progress(r.Counts.Read, total)
		return nil
	})
	if err != nil {
		return err
	}
	if _, err = r.movesBefore(ctx, until, moves); err != nil {
		return err
	}
	r.missMoves(moves)
	r.typos.report(r.pipeline, r.env.Logger)
	return errors.Join(r.store.Err(), r.deliverRows())
}

// movesBefore makes the moves that precede the event with this Seq, and gives the Seq that the next precedes.
func (r *Replay) movesBefore(ctx context.Context, seq uint64, last int64) (next uint64, err error) {
	for r.journal != nil {
		entry, err := r.journal.peek(last)
		if err != nil || entry.Before > seq {
			return entry.Before, err
		}
		r.journal.pop()
		r.missMoves(entry.Number - 1)
		r.Moves++
		if entry.Kind == clock.Cap {
			err = r.repeatCeiling(ctx, entry)
		} else {
			err = r.move(entry.Move)
		}
		if err != nil {
			return 0, err
		}
	}
	return 1<<64 - 1, nil
}

func (r *Replay) missMoves(upTo int64) {
	if upTo > r.Moves {
		r.watcher.Missing(fmt.Sprintf("%d entries of the journal (silences and flushes) have expired", upTo-r.Moves))
		r.Moves = upTo
	}
}

func (r *Replay) noteExpired(expired []log.Expiry) {
	for _, expiry := range expired {
		r.places.Skip(expiry.Position)
		if !stream.Hidden(expiry.Topic) {
			r.Counts.Expired += expiry.Count
			r.watcher.Missing(DescribeExpiry(expiry))
		}
	}
}

// DescribeExpiry tells a replay's user which events are missing.
func DescribeExpiry(e log.Expiry) string {
	return fmt.Sprintf("%d events of %s, partition %d, have expired; what is left starts at offset %d", e.Count, e.Topic, e.Partition, e.Offset)
}

// DescribeExpiredRows warns one who compares a replay with the live output.
func DescribeExpiredRows(topic string) string {
	return fmt.Sprintf("the oldest live rows of %s have expired, so their twins show as added", topic)
}

// LiveRows yields the rows that the live pipeline had written at the cut.
func (r *Replay) LiveRows(ctx context.Context, yield func([]event.Event) error) error {
	for _, topic := range slices.Sorted(maps.Keys(r.live.record.Turns)) {
		from, err := log.Oldest(r.env.Log, topic)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(from, func(first log.Position) bool { return first.Offset > 0 }) {
			r.watcher.Missing(DescribeExpiredRows(topic))
		}
		options := log.ReadOptions{Until: r.live.Head, Writer: Owner(r.pipeline.ID)}
		err = stream.Each(ctx, r.env.Log, from, options, func(b *stream.Batch[struct{}]) error {
			return yield(slices.DeleteFunc(b.Events, func(row event.Event) bool { return row.Seq < r.live.record.Born }))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Counted is what the replay has read and written so far.
func (r *Replay) Counted() status.Counts { return r.Counts }

// TakeOver makes the replay's state the pipeline's, in one commit. The pipeline
// must be stopped, and the replay must have come to where it stood.
func (r *Replay) TakeOver() error {
	old := r.live.record
	if old.Busy {
		return errors.New("the pipeline was killed while it was emitting rows: run its old definition once more, so that none is lost")
	}
	if err := r.arrears.Settle(r.Space); err != nil {
		return err
	}
	defer func(own status.Counts) { r.Counts = own }(r.Counts)
	r.Counts, r.Born, r.Cursor, r.Journal, r.StartLatest = old.Counts, old.Born, max(old.Cursor, r.Cursor), old.Journal, old.StartLatest && r.pipeline.StartLatest
	var commit log.Commit
	if err := r.save(&commit); err != nil {
		return err
	}
	r.kept = true // also after an error, when the commit may have been stored; a sweep sorts that out
	if err := work.Store(r.env.Log, Owner(r.pipeline.ID), commit); err != nil {
		return err
	}
	return work.DropSpace(r.env.Log, old.Space)
}
