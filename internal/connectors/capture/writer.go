package capture

import (
	"context"
	"io"
	"os"
	"time"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/connectors/capture/bucket"
)

// lull is how long a file whose window has ended waits for more of its events, as in a backlog.
const lull = 500 * time.Millisecond

// writer is an open sink. It has at most one open file for each lane, whose
// events it keeps back from the sink's position.
type writer struct {
	*sink
	bucket   bucket.Bucket
	outlet   flow.Outlet
	identity flow.Identity
	ledger   ledger
	cursor   []byte  // nil when the ledger has changed since it was encoded
	files    []*file // by lane
	finished []*file // yet to be put; at most one for each lane
}

type file struct {
	flow.Kept
	encoder
	staged       *os.File
	arrived, end event.Time // of its first event, and of its window
	size         int
	intent       intent
	touched      time.Time
}

func (w *writer) Write(ctx context.Context, events []event.Event) error {
	now := time.Now()
	for i := range events {
		e, at := &events[i], w.outlet.Position(i)
		if at.Offset < w.ledger.Lanes[at.Lane].Next {
			continue
		}
		f := w.files[at.Lane]
		if f != nil && (e.Arrived >= f.end || f.size >= int(w.Size)) {
			if err := w.finish(ctx, f); err != nil {
				return err
			}
			f = nil
		}
		var err error
		if f == nil {
			if f, err = w.begin(at, e.Arrived); err != nil {
				return err
			}
		}
		size, err := f.add(e)
		if err != nil {
			return err
		}
		f.size, f.Count, f.intent.Next, f.touched = f.size+size, f.Count+1, at.Offset+1, now
	}
	return w.publish(ctx)
}

func (w *writer) begin(at flow.Position, arrived event.Time) (_ *file, err error) {
	f := &file{Kept: flow.Kept{Position: at}, arrived: arrived, end: (arrived - arrived%event.Time(w.Every)).Add(w.Every)}
	if f.staged, err = w.bucket.Stage(w.identity.ID); err != nil {
		return nil, err
	}
	w.files[at.Lane] = f
	format, _ := formatNamed(w.Format)
	f.encoder, err = format.encoder(f.staged, share(int(w.identity.Partitions)))
	return f, err
}

// finish ends a file. Those of several lanes are then published together.
func (w *writer) finish(ctx context.Context, f *file) (err error) {
	for _, earlier := range w.finished {
		if earlier.Lane == f.Lane {
			if err := w.publish(ctx); err != nil {
				return err
			}
		}
	}
	w.files[f.Lane], w.finished = nil, append(w.finished, f)
	if err := f.finish(); err != nil {
		return err
	}
	f.intent.Size, err = f.staged.Seek(0, io.SeekCurrent)
	return err
}

func (w *writer) publish(ctx context.Context) error {
	files := w.finished
	if len(files) == 0 {
		return nil
	}
	if err := inParallel(len(files), func(i int) error { return w.plan(ctx, files[i]) }); err != nil {
		return err
	}
	if err := w.save(); err != nil {
		return err
	}
	if err := inParallel(len(files), func(i int) error {
		f := files[i]
		return w.bucket.Put(ctx, f.intent.Name, f.staged, f.intent.Size)
	}); err != nil {
		return err
	}
	for _, f := range files {
		w.ledger.Lanes[f.Lane].fulfil(f.intent)
		bucket.Discard(f.staged)
	}
	w.finished, w.cursor = nil, nil
	return nil
}

func (w *writer) save() error {
	cursor, err := json.Marshal(w.ledger)
	if err != nil {
		return err
	}
	return w.outlet.Save(cursor)
}

func (w *writer) closeFiles(ctx context.Context, due func(*file) bool) error {
	for _, f := range w.files {
		if f != nil && due(f) {
			if err := w.finish(ctx, f); err != nil {
				return err
			}
		}
	}
	return w.publish(ctx)
}

func (w *writer) Flush(ctx context.Context) error {
	return w.closeFiles(ctx, func(*file) bool { return true })
}

func (w *writer) Commit(ctx context.Context) ([]byte, error) {
	err := w.closeFiles(ctx, func(f *file) bool {
		ended := !time.Now().Before(f.end.UTC()) && time.Since(f.touched) > lull
		return ended || f.size >= int(w.Size)
	})
	if err == nil && w.cursor == nil {
		w.cursor, err = json.Marshal(w.ledger)
	}
	return w.cursor, err
}

func (w *writer) Kept() (kept []flow.Kept) {
	for _, f := range w.files {
		if f != nil {
			kept = append(kept, f.Kept)
		}
	}
	return kept
}

func (w *writer) Close() error {
	for _, f := range append(w.finished, w.files...) {
		if f != nil {
			bucket.Discard(f.staged)
		}
	}
	return nil
}
