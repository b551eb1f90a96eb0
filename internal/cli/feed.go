package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/service/api"
)

// maxSkipsNamed is how many skipped lines are reported one by one.
const maxSkipsNamed = 20

// feed is the [flow.Feed] of weir publish. It keeps no cursor, and has one
// batch on its way to the hub while the source reads the next.
type feed struct {
	app       *app
	hub       connection
	topic     string
	maxSize   int
	key       []byte
	partition int32
	meta      bool

	send    func([]event.Event) error
	sending errgroup.Group
	batch   []event.Event
	// source is the index of the one being read, and lines counts its events.
	source, sources, lines int64
	published, skipped     int64
}

// publishAll publishes all that the sources have, one after the other.
func (f *feed) publishAll(ctx context.Context, sources []flow.Source) error {
	f.send = func(events []event.Event) error {
		return f.hub.Do(ctx, func(namespace api.Namespace) error {
			_, err := namespace.Publish(ctx, f.topic, events)
			return err
		})
	}
	f.app.startBar("publishing")
	defer f.app.endBar()
	f.sources = int64(len(sources))
	for i, source := range sources {
		f.source, f.lines = int64(i), 0
		readErr := source.Run(ctx, f)
		if err := f.Sync(); err != nil {
			return err
		}
		if readErr != nil {
			return readErr
		}
	}
	return nil
}

func (f *feed) Add(e event.Event) {
	f.lines++
	var err error
	if f.meta {
		e, err = api.ParseRecord(e.Body)
	}
	if f.key != nil {
		e.Key = f.key
	}
	if size := e.Size(); err == nil && size > f.maxSize {
		err = fmt.Errorf("it has %d bytes, and the topic's max_size is %d", size, f.maxSize)
	}
	if err != nil {
		f.Skip(fmt.Sprintf("event %d", f.lines), err)
		return
	}
	e.Partition = f.partition
	f.batch = append(f.batch, e)
}

func (f *feed) Commit([]byte) error {
	if err := f.Sync(); err != nil {
		return err
	}
	batch := f.batch
	f.batch = make([]event.Event, 0, len(batch))
	f.sending.Go(func() error {
		for events := range slices.Chunk(batch, api.MaxPublishEvents) {
			if err := f.send(events); err != nil {
				return err
			}
			f.published += int64(len(events))
		}
		return nil
	})
	return nil
}

func (f *feed) Sync() error { return f.sending.Wait() }

func (f *feed) MaxSize() int {
	if f.meta {
		return api.MaxRequestBytes // Add checks the event that the line holds
	}
	return f.maxSize
}

func (f *feed) Skip(place string, cause error) {
	f.skipped++
	switch {
	case f.skipped <= maxSkipsNamed:
		f.app.sayf("weir: skipped %s: %v", place, cause)
	case f.skipped == maxSkipsNamed+1:
		f.app.sayf("weir: more is skipped, and from here on only counted")
	}
}

func (f *feed) Progress(done, total int64) { f.app.moveBar(f.source*total+done, f.sources*total) }
func (f *feed) Cursor() []byte             { return nil }
func (f *feed) Logger() *slog.Logger       { return f.app.logger }
func (f *feed) Stdin() io.Reader           { return os.Stdin }
