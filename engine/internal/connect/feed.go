package connect

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/internal/route"
	"github.com/weir/weir/internal/log"
)

const (
	// These bound the commits of a source that are under way. Many must wait for the
	// disk, or the cores would stand idle during each sync.
	maxSealing, maxStoring = 16, 128
	// maxSkipReports keeps a file of nothing but bad lines from flooding the log.
	maxSkipReports = 100
)

// feed is a source's flow.Feed.
//
// Each Commit becomes a load. Loads are keyed, framed and compressed on all
// cores, and handed to the log in the order of the calls. After one has failed
// the lease is void, so no later cursor can be stored past a hole.
type feed struct {
	source *Source
	lease  log.Lease
	first  []byte // the cursor at the start
	record record // as of the events added so far
	stored record // as of the last Commit
	skips  int

	events  []event.Event
	spare   chan []event.Event
	sealing chan *load
	storing chan log.Pending
	unsaved sync.WaitGroup // loads that are not yet durable
	running sync.WaitGroup
	failure atomic.Pointer[error]
}

type load struct {
	commit log.Commit
	sealed sync.WaitGroup
}

func newFeed(s *Source, lease log.Lease, r record) *feed {
	depth := min(2*runtime.GOMAXPROCS(0), maxSealing)
	f := &feed{
		source: s, lease: lease, first: r.Cursor, record: r, stored: r,
		spare: make(chan []event.Event, depth+2), sealing: make(chan *load, depth), storing: make(chan log.Pending, maxStoring),
	}
	f.running.Go(f.handOver)
	f.running.Go(f.awaitStored)
	return f
}

func (f *feed) Cursor() []byte       { return f.first }
func (f *feed) Logger() *slog.Logger { return f.source.env.Logger }
func (f *feed) Stdin() io.Reader     { return f.source.env.Stdin }
func (f *feed) MaxSize() int         { return f.source.Plan.To.MaxSize }

func (f *feed) Progress(done, total int64) {
	f.source.done.Store(done)
	f.source.size.Store(total)
}

func (f *feed) Add(e event.Event) {
	if size := log.EventSize(&e); size > f.MaxSize() {
		f.Skip(fmt.Sprint("event ", f.record.Counts.Read+1), fmt.Errorf("it has %d bytes, over the topic's max_size of %d", size, f.MaxSize()))
		return
	}
	f.events = append(f.events, e)
	f.record.Counts.Read++
	f.record.Counts.Written++
}

func (f *feed) Skip(place string, cause error) {
	f.record.Counts.Read++
	f.record.Counts.Skipped++
	switch f.skips++; {
	case f.skips <= maxSkipReports:
		f.Logger().Warn("skipped "+place, "cause", cause)
	case f.skips == maxSkipReports+1:
		f.Logger().Warn("more input is skipped; from here on it is only counted")
	}
}

func (f *feed) Commit(cursor []byte) error {
	if f.record.Counts == f.stored.Counts && bytes.Equal(cursor, f.stored.Cursor) {
		return f.err()
	}
	f.record.Cursor = bytes.Clone(cursor)
	checkpoint, err := f.record.checkpoint(nil)
	if err != nil {
		return err
	}
	l := &load{commit: log.Commit{Lease: f.lease, Checkpoint: checkpoint}}
	events, turn := f.events, f.stored.Counts.Written
	f.stored = f.record
	f.unsaved.Add(1)
	l.sealed.Go(func() { l.commit.Events = f.seal(events, turn) })
	f.sealing <- l
	select {
	case f.events = <-f.spare:
	default:
		f.events = make([]event.Event, 0, cap(events))
	}
	return f.err()
}

func (f *feed) seal(events []event.Event, turn int64) *log.Sealed {
	topic := f.source.Plan.To
	draft, router := log.NewDraft(f.lease.Owner), route.New(topic)
	lane := draft.Topic(topic.Name)
	for i := range events {
		e := &events[i]
		if e.Key == nil {
			router.Rekey(e)
		}
		lane.Add(router.Partition(e, turn+int64(i)), e)
	}
	select {
	case f.spare <- events[:0]:
	default:
	}
	return draft.Seal()
}

func (f *feed) handOver() {
	defer close(f.storing)
	for l := range f.sealing {
		l.sealed.Wait()
		f.storing <- f.source.env.Log.Commit(l.commit)
	}
}

func (f *feed) awaitStored() {
	for pending := range f.storing {
		if _, err := pending.Wait(); err != nil {
			f.failure.CompareAndSwap(nil, &err)
		} else {
			f.source.Recovered()
		}
		f.unsaved.Done()
	}
}

func (f *feed) Sync() error {
	f.unsaved.Wait()
	return f.err()
}

func (f *feed) err() error {
	if err := f.failure.Load(); err != nil {
		return *err
	}
	return nil
}

func (f *feed) close() error {
	close(f.sealing)
	f.running.Wait()
	return f.err()
}
