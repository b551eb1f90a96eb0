package task

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/internal/clock"
	"github.com/weir/weir/engine/internal/stream"
	"github.com/weir/weir/engine/internal/work"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/status"
)

// replayBytes is how much output a replay hands over at a time.
const replayBytes = 256 << 10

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
	*task
	watcher Watcher
	typos   typos
	journal *journal // nil if the pipeline has never run
	rows    []event.Event
	bytes   []byte // of rows
	kept    bool   // the state now belongs to the pipeline
}

// NewReplay starts from where the pipeline seen in live once started.
func NewReplay(env work.Env, p *plan.Pipeline, live Cut, watcher Watcher) (replay *Replay, err error) {
	replay = &Replay{watcher: watcher}
	r := newborn(env.Log, p.Name)
	if err := r.fit(env.Log, p, func(f feed) (*stream.Place, error) { return firstPlace(env.Log, p, f, live.record) }); err != nil {
		return nil, err
	}
	if live.Ran() {
		replay.journal = openJournal(env.Log, p.Name, live.record.Journal)
		for i, same := range matchSteps(live.record.Steps, p.Steps) {
			if same != nil {
				r.Steps[i].Since = same.Since
			}
		}
	}
	replay.task, err = newTask(env, p, r, replay)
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

// ToLive goes on to where the pipeline stood at the cut.
func (r *Replay) ToLive(ctx context.Context, live Cut) error {
	return r.run(ctx, live.record.Cursor, live.record.Moves)
}

// ToEnd goes on through all that was stored at the cut.
func (r *Replay) ToEnd(ctx context.Context, live Cut) error {
	if !live.Ran() {
		return r.run(ctx, live.Head, 0)
	}
	return r.run(ctx, live.Head, live.record.Moves)
}

// Flush emits all that is open.
func (r *Replay) Flush() error {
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
	total := r.Counts.Read + stream.Lag(r.env.Log, r.places.Positions())
	input := r.open(log.ReadOptions{Until: until})
	defer input.Close()
	var nextMove uint64
	err := input.ToRest(ctx, func(b *batch) (err error) {
		r.noteExpired(b.Expired)
		for i := range b.Events {
			if seq := b.Events[i].Seq; seq >= nextMove {
				if nextMove, err = r.movesBefore(seq, moves); err != nil {
					return err
				}
			}
			if err := r.consume(b, i); err != nil {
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
	if _, err = r.movesBefore(until, moves); err != nil {
		return err
	}
	r.missMoves(moves)
	r.typos.report(r.pipeline, r.env.Logger)
	return errors.Join(r.store.Err(), r.deliverRows())
}

// movesBefore makes the moves that precede the event with this Seq, and gives the Seq that the next precedes.
func (r *Replay) movesBefore(seq uint64, last int64) (next uint64, err error) {
	for r.journal != nil {
		entry, err := r.journal.peek(last)
		if err != nil || entry.Before > seq {
			return entry.Before, err
		}
		r.journal.pop()
		r.missMoves(entry.Number - 1)
		r.Moves++
		if err := r.move(entry.Move); err != nil {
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
			r.watcher.Missing(fmt.Sprintf("%d events of %s, partition %d, have expired; what is left starts at offset %d",
				expiry.Count, expiry.Topic, expiry.Partition, expiry.Offset))
		}
	}
}

// Counted is what the replay has read and written so far.
func (r *Replay) Counted() status.Counts { return r.Counts }

// TakeOver makes the replay's state the pipeline's, in one commit. The pipeline
// must be stopped, and the replay must have come to where it stood.
func (r *Replay) TakeOver(live Cut) error {
	old := live.record
	if old.Busy {
		return errors.New("the pipeline was killed while it was emitting rows: run its old definition once more, so that none is lost")
	}
	r.Counts, r.Born, r.Cursor, r.Journal, r.StartLatest = old.Counts, old.Born, old.Cursor, old.Journal, old.StartLatest && r.pipeline.StartLatest
	var commit log.Commit
	if err := r.save(&commit); err != nil {
		return err
	}
	r.kept = true // also after an error, when the commit may have been stored; a sweep sorts that out
	if err := work.Store(r.env.Log, Owner(r.pipeline.Name), commit); err != nil {
		return err
	}
	return work.DropSpace(r.env.Log, old.Space)
}

// Close drops what the replay spilled.
func (r *Replay) Close() error {
	r.store.Close()
	if r.kept || r.Manifest == nil {
		return nil
	}
	return work.DropSpace(r.env.Log, r.Space)
}

func (r *Replay) write(_ *output, e *event.Event, again bool) {
	if !r.watcher.Wants(e.Time, again) {
		return
	}
	if r.bytes == nil {
		r.bytes = make([]byte, 0, replayBytes+replayBytes/8)
	}
	r.rows = append(r.rows, *e)
	row, start := &r.rows[len(r.rows)-1], len(r.bytes)
	r.bytes = append(append(r.bytes, e.Key...), e.Body...)
	if row.Body = slices.Clip(r.bytes[start+len(e.Key):]); e.Key != nil {
		row.Key = slices.Clip(r.bytes[start:][:len(e.Key)])
	}
}

func (r *Replay) setAside(*plan.Topic, *event.Event) {}

func (r *Replay) full() bool { return len(r.bytes) >= replayBytes }

func (r *Replay) commit() error {
	if r.full() {
		return r.deliverRows()
	}
	var commit log.Commit
	if err := r.save(&commit); err != nil {
		return err
	}
	commit.Checkpoint = nil
	return work.Put(r.env.Log, commit)
}

func (r *Replay) deliverRows() error {
	if len(r.rows) == 0 {
		return nil
	}
	err := r.watcher.Rows(r.rows)
	r.rows, r.bytes = r.rows[:0], nil
	return err
}
