package connect

import (
	"context"
	"io"
	"log/slog"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/internal/aside"
	"github.com/weir/weir/engine/internal/route"
	"github.com/weir/weir/engine/internal/stream"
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
// every event before that position durable.
type delivery struct {
	sink   *Sink
	ctx    context.Context
	lease  log.Lease
	writer flow.Writer
	record record
	places stream.Places
	draft  *log.Draft // rejected events

	reading, unsynced, unstored bool
}

func withGrace(ctx context.Context) (context.Context, func()) {
	graceful, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, cancel) })
	return graceful, func() { stop(); cancel() }
}

func (d *delivery) Cursor() []byte       { return d.record.Cursor }
func (d *delivery) Logger() *slog.Logger { return d.sink.env.Logger }
func (d *delivery) Stdout() io.Writer    { return d.sink.env.Stdout }

func (d *delivery) Reject(e event.Event, cause error) {
	aside.Note{Reason: cause.Error(), Step: d.sink.plan.Kind, Origin: aside.Origin(&e), Entry: "sink"}.Attach(&e)
	e.HasTime = true
	failed := d.sink.plan.Failed
	d.draft.Topic(failed.Name).Add(route.New(failed).Partition(&e, d.record.Counts.Failed), &e)
	d.record.Counts.Failed++
	d.record.Counts.Written--
}

func (d *delivery) loop(ctx context.Context) (err error) {
	input := stream.Open[struct{}](d.sink.env.Log, d.places.Positions(), log.ReadOptions{}, nil)
	defer input.Close()
	ticker := time.NewTicker(storeEvery)
	defer ticker.Stop()
	d.reading = true
	var horizon uint64
	for err == nil {
		select {
		case <-ctx.Done():
			return d.settle()
		case b := <-input.C:
			if err = d.take(b); err == nil {
				horizon = b.Horizon
				input.Recycle(b)
			}
		case <-ticker.C:
			err = d.settle()
		case request := <-d.sink.desk.C:
			d.sink.desk.Accept(request)
			input.Poke()
		}
		if err == nil {
			err = d.sink.desk.Serve(d, horizon)
		}
	}
	return err
}

func (d *delivery) take(b *stream.Batch[struct{}]) error {
	if err := b.Wait(); err != nil {
		return err
	}
	d.record.Counts.Expired += d.places.Miss(b.Expired, d.Logger())
	from, returned := d.places[0], d.places[1]
	for i := range b.Events {
		if e := &b.Events[i]; e.Topic == from.Topic {
			from.Next[e.Partition] = e.Offset + 1
			d.record.Counts.Read++
		} else {
			returned.Next[0] = e.Offset + 1
			aside.Detach(e).Restore(e)
		}
	}
	d.places.Skip(b.Rest...)
	d.unstored = d.unstored || len(b.Expired) > 0
	if len(b.Events) > 0 {
		d.record.Counts.Written += int64(len(b.Events))
		d.unsynced = true
		if err := d.writer.Write(d.ctx, b.Events); err != nil {
			return err
		}
	}
	if b.Rest != nil {
		return d.sync()
	}
	return nil
}

func (d *delivery) sync() (err error) {
	if d.unsynced {
		d.record.Cursor, err = d.writer.Commit(d.ctx)
		d.unsynced, d.unstored = false, true
	}
	return err
}

// settle makes the destination durable, and then stores the position.
func (d *delivery) settle() error {
	if err := d.sync(); err != nil || !d.unstored {
		return err
	}
	checkpoint, err := d.record.checkpoint(d.places.Positions())
	if err != nil {
		return err
	}
	commit := log.Commit{Lease: d.lease, Events: d.draft.Seal(), Checkpoint: checkpoint}
	d.draft, d.unstored = log.NewDraft(d.lease.Owner), false
	_, err = d.sink.env.Log.Commit(commit).Wait()
	if err == nil && d.reading {
		d.sink.Recovered()
	}
	return err
}
