package capture

import (
	"context"
	"io"
	"os"
	"slices"
	"time"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/clients/archive"
	"github.com/weir/weir/internal/clients/bucket"
	"github.com/weir/weir/sinks/internal/archivewriter"
)

// idleWait is how long a file whose window has ended waits for more of its events, as in a backlog.
const idleWait = 500 * time.Millisecond

// writer is an open sink. It has at most one open file for each lane, whose
// events it keeps back from the sink's position.
type writer struct {
	sink     *sink
	bucket   bucket.Bucket
	outlet   flow.Outlet
	identity flow.Identity
	state    sinkCursor
	cursor   []byte  // nil when state has changed since it was encoded
	files    []*file // by lane, as is the next
	queues   [][]queued
}

type queued struct {
	event  *event.Event
	offset int64
}

type file struct {
	kept         flow.Kept
	encoder      archivewriter.Encoder
	staged       *os.File
	arrived, end event.Time // of its first event, and of its window
	size         int
	full         bool
	intent       intent
	touched      time.Time
}

// Write encodes the lanes side by side, in rounds that end where a file does.
func (w *writer) Write(ctx context.Context, events []event.Event) error {
	for i := range events {
		if at := w.outlet.Position(i); at.Offset >= w.state.Lanes[at.Lane].Next {
			w.queues[at.Lane] = append(w.queues[at.Lane], queued{&events[i], at.Offset})
		}
	}
	for {
		var busy []int32
		for lane, queue := range w.queues {
			if len(queue) > 0 {
				busy = append(busy, int32(lane))
			}
		}
		if busy == nil {
			return nil
		}
		if err := inParallel(len(busy), func(i int) error { return w.fill(busy[i]) }); err != nil {
			return err
		}
		if err := w.publish(ctx, func(f *file) bool { return f.full }); err != nil {
			return err
		}
	}
}

// fill moves events from a lane's queue to its file, until the one is empty or the other full.
func (w *writer) fill(lane int32) error {
	queue := w.queues[lane]
	if w.files[lane] == nil {
		if err := w.begin(flow.Position{Lane: lane, Offset: queue[0].offset}, queue[0].event.Arrived); err != nil {
			return err
		}
	}
	f, taken := w.files[lane], 0
	for ; taken < len(queue) && queue[taken].event.Arrived < f.end && f.size < int(w.sink.settings.Size); taken++ {
		size, err := f.encoder.Add(queue[taken].event)
		if err != nil {
			return err
		}
		f.size += size
		f.intent.Next = queue[taken].offset + 1
	}
	f.kept.Count += int64(taken)
	f.full = taken < len(queue) || f.size >= int(w.sink.settings.Size)
	f.touched = time.Now()
	w.queues[lane] = slices.Delete(queue, 0, taken)
	return nil
}

func (w *writer) begin(at flow.Position, arrived event.Time) (err error) {
	f := &file{
		kept: flow.Kept{Position: at}, arrived: arrived,
		end: (arrived - arrived%event.Time(w.sink.settings.Every)).Add(w.sink.settings.Every),
	}
	if f.staged, err = w.bucket.Stage(w.identity.ID); err != nil {
		return err
	}
	w.files[at.Lane] = f
	f.encoder, err = archivewriter.New(w.sink.settings.Format, f.staged, archive.MemoryShare(int(w.identity.Partitions)))
	return err
}

// publish closes the files that are due, and puts them in the archive.
func (w *writer) publish(ctx context.Context, due func(*file) bool) error {
	var files []*file
	for _, f := range w.files {
		if f != nil && due(f) {
			files = append(files, f)
		}
	}
	if files == nil {
		return nil
	}
	if err := inParallel(len(files), func(i int) (err error) {
		f := files[i]
		if err := f.encoder.Finish(); err != nil {
			return err
		}
		if f.intent.Size, err = f.staged.Seek(0, io.SeekCurrent); err != nil {
			return err
		}
		return w.chooseName(ctx, f)
	}); err != nil {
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
		w.state.Lanes[f.kept.Lane].complete(f.intent)
		bucket.Discard(f.staged)
		w.files[f.kept.Lane], w.cursor = nil, nil
	}
	return nil
}

func (w *writer) save() error {
	cursor, err := json.Marshal(w.state)
	if err != nil {
		return err
	}
	return w.outlet.Save(cursor)
}

func (w *writer) Flush(ctx context.Context) error {
	return w.publish(ctx, func(*file) bool { return true })
}

func (w *writer) Commit(ctx context.Context) ([]byte, error) {
	err := w.publish(ctx, func(f *file) bool {
		return !time.Now().Before(f.end.UTC()) && time.Since(f.touched) > idleWait
	})
	if err == nil && w.cursor == nil {
		w.cursor, err = json.Marshal(w.state)
	}
	return w.cursor, err
}

func (w *writer) Kept() (kept []flow.Kept) {
	for _, f := range w.files {
		if f != nil {
			kept = append(kept, f.kept)
		}
	}
	return kept
}

func (w *writer) Close() error {
	for _, f := range w.files {
		if f != nil {
			bucket.Discard(f.staged)
		}
	}
	return nil
}
