package connect

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/internal/aside"
	"github.com/weir/weir/engine/internal/route"
	"github.com/weir/weir/engine/internal/stream"
	"github.com/weir/weir/engine/internal/work"
	"github.com/weir/weir/internal/log"
)

const (
	// storeEvery is how often a sink's position is stored, and so bounds what a crash makes it send again.
	storeEvery = 100 * time.Millisecond
	// stopGrace is how long a sink may take to finish what it has begun, once told to stop.
	stopGrace = 5 * time.Second
)

// delivery is a sink from one Open to its Close, and its flow.Outlet.
//
// A position is stored only with the cursor that the writer gave after making
// every event before that position durable. What it keeps back is taken off the
// position and the counts.
type delivery struct {
	sink   *Sink
	ctx    context.Context
	lease  log.Lease
	writer flow.Writer
	record record
	places stream.Places
	draft  *log.Draft // rejected events

	positions []flow.Position // of the events being written
	kept      []flow.Kept
	stored    record
	storedAt  []log.Position

	reading, unsynced, unstored bool
}

// withGrace gives a context that ends stopGrace after ctx, or with it if the sink is only trying a dead destination again.
func (s *Sink) withGrace(ctx context.Context) (context.Context, func()) {
	graceful, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		if s.Job.Stuck() != nil && s.retryCause() != nil {
			cancel()
		}
		time.AfterFunc(stopGrace, cancel)
	})
	return graceful, func() { stop(); cancel() }
}

func (d *delivery) Cursor() []byte       { return d.record.Cursor }
func (d *delivery) Logger() *slog.Logger { return d.sink.env.Logger }
func (d *delivery) Stdout() io.Writer    { return d.sink.env.Stdout }

func (d *delivery) Reject(e event.Event, cause error) {
	reason := d.sink.plan.Secrets.Text(cause.Error())
	aside.Note{Reason: reason, Step: d.sink.plan.Kind, Origin: aside.Origin(&e), Entry: "sink"}.Attach(&e)
	e.HasTime = true
	failed := d.sink.plan.Failed
	d.draft.Topic(failed.Name).Add(route.New(failed).Partition(&e, d.record.Counts.Failed), &e)
	d.record.Counts.Failed++
	d.record.Counts.Written--
}

func (d *delivery) Identity() flow.Identity {
	p := d.sink.plan
	return flow.Identity{
		Namespace: p.Namespace, Name: p.Name, Topic: p.From.Name, Partitions: p.From.Partitions, ID: d.record.ID,
	}
}

func (d *delivery) Position(i int) flow.Position { return d.positions[i] }

func (d *delivery) Trouble(cause error) { d.sink.retrying.Store(new(d.sink.plan.Secrets.Error(cause))) }

func (d *delivery) Save(cursor []byte) error {
	d.record.Cursor, d.stored.Cursor = cursor, cursor
	return d.store(d.stored, d.storedAt, nil)
}

func (d *delivery) loop(ctx context.Context) (err error) {
	if err := d.finishTurn(ctx); err != nil {
		return err
	}
	input := stream.Open[struct{}](d.sink.env.Log, d.places.Positions(), log.ReadOptions{}, nil)
	defer input.Close()
	ticker := time.NewTicker(storeEvery)
	defer ticker.Stop()
	d.reading = true
	var horizon uint64
	for err == nil {
		select {
		case <-ctx.Done():
			return d.finish()
		case b := <-input.C:
			if err := d.take(ctx, b, ticker.C); err != nil {
				return err
			}
			if ctx.Err() != nil {
				return d.finish() // the batch may not have been taken whole
			}
			horizon = b.Horizon
			input.Recycle(b)
		case <-ticker.C:
			err = d.settle()
		case request := <-d.sink.mailbox.C:
			d.sink.mailbox.Accept(request)
			input.Poke()
		}
		if err == nil {
			err = d.sink.mailbox.Serve(d, horizon)
		}
	}
	return err
}

func (d *delivery) take(ctx context.Context, b *stream.Batch[struct{}], tick <-chan time.Time) error {
	if err := b.Wait(); err != nil {
		return err
	}
	d.record.Counts.Expired += d.places.Miss(b.Expired, d.Logger())
	d.unstored = d.unstored || len(b.Expired) > 0
	if err := d.turnTo(b.Events); err != nil {
		return err
	}
	for events := b.Events; len(events) > 0; {
		count := len(events)
		if limiter, ok := d.writer.(flow.Limiter); ok {
			count = min(count, max(1, limiter.MaxWrite()))
		}
		err := d.write(events[:count])
		events = events[count:]
		stopped := len(events) > 0 && ctx.Err() != nil
		if err != nil || stopped {
			return err
		}
		select {
		case <-tick:
			if err := d.settle(); err != nil {
				return err
			}
		default:
		}
	}
	if b.Rest == nil {
		return nil
	}
	d.places.Skip(b.Rest...)
	if !d.unsynced && !d.unstored && len(d.kept) == 0 {
		d.sink.Recovered() // it is open, and has nothing to do
	}
	d.unstored = d.unstored || !slices.Equal(d.places.Positions(), d.storedAt) // or offsets with no event would count as lag
	return d.sync()
}

func (d *delivery) write(events []event.Event) error {
	from, returned := d.places[0], d.places[1]
	d.positions = d.positions[:0]
	for i := range events {
		e := &events[i]
		position := flow.Position{Lane: d.laneOf(e), Offset: e.Offset}
		if e.Topic == from.Topic {
			from.Next[e.Partition] = e.Offset + 1
			d.record.Counts.Read++
		} else {
			returned.Next[0] = e.Offset + 1
			aside.Detach(e).Restore(e)
		}
		d.positions = append(d.positions, position)
	}
	d.record.Counts.Written += int64(len(events))
	d.unsynced = true
	err := d.sink.call(func() error { return d.writer.Write(d.ctx, events) })
	if outage, ok := errors.AsType[flow.Outage](err); ok {
		return d.settleBefore(outage.Undelivered, err)
	}
	return err
}

// settleBefore stores how far the writer came before an outage, so that it need not repeat that.
func (d *delivery) settleBefore(undelivered []flow.Kept, outage error) error {
	if err := d.sync(); err != nil {
		return err
	}
	d.kept = slices.Concat(undelivered, d.kept)
	if err := d.storeProgress(); err != nil {
		return err
	}
	return work.Exhausted(outage)
}

func (d *delivery) sync() error {
	if !d.unsynced && len(d.kept) == 0 {
		return nil
	}
	return d.sink.call(func() (err error) {
		d.record.Cursor, err = d.writer.Commit(d.ctx)
		d.unsynced, d.unstored = false, true
		if keeper, ok := d.writer.(flow.Keeper); ok && err == nil {
			d.kept = keeper.Kept()
		}
		return err
	})
}

// finish is settle, with nothing kept back.
func (d *delivery) finish() error {
	if keeper, ok := d.writer.(flow.Keeper); ok {
		if err := d.sink.call(func() error { return keeper.Flush(d.ctx) }); err != nil {
			return err
		}
	}
	return d.settle()
}

// settle makes the destination durable, and then stores the position.
func (d *delivery) settle() error {
	if err := d.sync(); err != nil || !d.unstored {
		return err
	}
	return d.storeProgress()
}

// storeProgress stores the position, but for what is kept back.
func (d *delivery) storeProgress() error {
	d.unstored = false
	r, positions := d.record, d.places.Positions() // which has the lanes in order
	for _, kept := range d.kept {
		positions[kept.Lane].Offset = min(positions[kept.Lane].Offset, kept.Offset)
		r.Counts.Written -= kept.Count
		if int(kept.Lane) < len(positions)-1 {
			r.Counts.Read -= kept.Count
		}
	}
	moved := r.Counts != d.stored.Counts
	if !moved && r.Turn == d.stored.Turn && bytes.Equal(r.Cursor, d.stored.Cursor) && slices.Equal(positions, d.storedAt) {
		return nil
	}
	rejected := d.draft.Seal()
	d.draft = log.NewDraft(d.lease.Owner)
	err := d.store(r, positions, rejected)
	if err == nil && d.reading && moved {
		d.sink.Recovered()
	}
	return err
}

func (d *delivery) store(r record, positions []log.Position, rejected *log.Sealed) error {
	checkpoint, err := r.checkpoint(positions)
	if err != nil {
		return err
	}
	r.Cursor = bytes.Clone(r.Cursor)
	d.stored, d.storedAt = r, positions
	_, err = d.sink.env.Log.Commit(log.Commit{Lease: d.lease, Events: rejected, Checkpoint: checkpoint}).Wait()
	return err
}
