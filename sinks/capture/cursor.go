package capture

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/clients/archive"
)

const (
	// maxAtOnce is how many lanes are encoded or uploaded at once.
	maxAtOnce = 8
	// maxIntents is how many failed uploads of a lane are looked for afterwards.
	maxIntents = 8
	// maxTaken is how many names in a row may be those of other files.
	maxTaken = 10_000
)

// sinkCursor is the sink's cursor.
//
// A file appears whole or not at all, and is never replaced. Before it is put,
// its name and size are stored as an intent. Whoever opens the sink next, after
// a crash or a failed upload, looks for the files of the intents, and passes
// over the events of those that are there. Until one of them is, a lane tries
// the same name again, so that a late upload and its retry cannot both succeed.
type sinkCursor struct {
	ID    string // of the sink's positions
	Lanes []lane
}

type lane struct {
	Next    int64    `json:",omitempty"` // the events before this offset are archived
	Second  int64    `json:",omitempty"` // the time in the last file's name
	Intents []intent `json:",omitempty"`
}

// intent is a file that is about to be uploaded, and where its lane stands once it is there.
type intent struct {
	Name               string
	Size, Next, Second int64
}

func (l *lane) complete(i intent) { *l = lane{Next: i.Next, Second: i.Second} }

func (l *lane) intend(i intent) {
	if !slices.Contains(l.Intents, i) {
		l.Intents = append(l.Intents[max(0, len(l.Intents)-maxIntents+1):], i)
	}
}

// find reports whether a name is taken, and whether by the file of an intent, which it then completes.
func (w *writer) find(ctx context.Context, l *lane, name string) (taken, ours bool, err error) {
	size, err := w.bucket.Size(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return false, false, nil
	} else if err != nil {
		return false, false, err
	}
	i := slices.IndexFunc(l.Intents, func(i intent) bool { return i.Name == name && i.Size == size })
	if i >= 0 {
		l.complete(l.Intents[i])
	}
	return true, i >= 0, nil
}

// recover completes the intents whose files arrived before the sink was last closed.
func (w *writer) recover(ctx context.Context) error {
	return inParallel(len(w.state.Lanes), func(i int) error {
		l := &w.state.Lanes[i]
		for _, earlier := range l.Intents {
			if _, ours, err := w.find(ctx, l, earlier.Name); err != nil || ours {
				return err
			}
		}
		return nil
	})
}

var errArrivedLate = errors.New("an upload that had seemed to fail has arrived")

// chooseName finds a free name for a finished file: that of its first event's
// arrival, or else of the first second after that which no file has.
func (w *writer) chooseName(ctx context.Context, f *file) error {
	l := &w.state.Lanes[f.kept.Lane]
	first := f.arrived.UTC().Unix()
	if w.sink.template.Timed {
		first = max(first, l.Second+1)
	}
	for second := first; ; second++ {
		label := archive.Label{
			Namespace: w.identity.Namespace, Topic: w.identity.Topic,
			Partition: f.kept.Lane, Time: time.Unix(second, 0).UTC(), Offset: f.kept.Offset,
		}
		name := w.bucket.Root() + w.sink.template.Name(label) + "." + w.sink.settings.Format
		switch taken, ours, err := w.find(ctx, l, name); {
		case err != nil:
			return err
		case ours:
			return errArrivedLate
		case !taken:
			f.intent.Name, f.intent.Second = name, second
			l.intend(f.intent)
			return nil
		case !w.sink.template.Timed || second == first+maxTaken:
			return fmt.Errorf("%s is there already, from another sink or data folder: "+
				"move it away, or choose another url or path", name)
		}
	}
}

func inParallel(count int, do func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(maxAtOnce)
	for i := range count {
		group.Go(func() (err error) {
			defer archive.CatchPanic(&err)
			return do(i)
		})
	}
	return group.Wait()
}
