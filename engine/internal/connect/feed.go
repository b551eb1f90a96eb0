package connect

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/internal/route"
	"github.com/weir/weir/internal/log"
)

const (
	// These bound the commits of a source that are under way. Many must wait for the
	// disk, or the cores would stand idle during each sync.
	maxSealing, maxStoring = 16, 128
	// Loads of bulkBytes or more share a sync, up to maxGathered of them or for maxGathering.
	bulkBytes, maxGathered, maxGathering = 128 << 10, 32, 100 * time.Millisecond
	// maxSkipReports keeps a file of nothing but bad lines from flooding the log.
	maxSkipReports = 100

	askForRoomEvery = 100 * time.Millisecond
)

// feed is a source's flow.Feed.
//
// Each Commit becomes a load. Loads are keyed, framed and compressed on all
// cores, and handed to the log in the order of the calls. After one has failed
// the lease is void, so no later cursor can be stored past a hole.
type feed struct {
	inputs   inputs
	source   *Source
	stopping <-chan struct{}
	stop     func() // for a failed commit, of which a source that is waiting for input would not learn
	lease    log.Lease
	first    []byte // the cursor at the start
	record   record // as of the events added so far
	stored   record // as of the last Commit
	skips    int

	added   *added
	spare   chan *added
	sealing chan *load
	storing chan log.Pending
	unsaved sync.WaitGroup // loads that are not yet durable
	running sync.WaitGroup
	failure atomic.Pointer[error]
}

// added is the events of one Commit. Most have nothing but a body, and are kept as that.
type added struct {
	bodies [][]byte
	others []other
	size   int
}

type other struct {
	index int
	event.Event
}

type load struct {
	commit log.Commit
	bulk   bool
	sealed sync.WaitGroup
}

func newFeed(ctx context.Context, stop func(), s *Source, lease log.Lease, r record) *feed {
	depth := min(2*runtime.GOMAXPROCS(0), maxSealing)
	f := &feed{
		inputs: inputs{source: s.Plan},
		source: s, stopping: ctx.Done(), stop: stop, lease: lease, first: r.Cursor, record: r, stored: r,
		added: &added{}, spare: make(chan *added, depth+2),
		sealing: make(chan *load, depth), storing: make(chan log.Pending, maxStoring),
	}
	f.running.Go(f.handOver)
	f.running.Go(f.awaitStored)
	return f
}

func (f *feed) Cursor() []byte       { return f.first }
func (f *feed) Logger() *slog.Logger { return f.source.env.Logger }
func (f *feed) Stdin() io.Reader     { return f.source.env.Stdin }
func (f *feed) MaxSize() int         { return f.source.Plan.To.MaxSize }

func (f *feed) Behind(input string, behind bool) { f.inputs.Behind(input, behind) }
func (f *feed) From(input string)                { f.inputs.From(input) }

func (f *feed) Progress(done, total int64) {
	f.source.done.Store(done)
	f.source.size.Store(total)
}

func (f *feed) Add(e event.Event) {
	size := e.Size()
	if size > f.MaxSize() {
		cause := fmt.Errorf("it has %d bytes, over the topic's max_size of %d", size, f.MaxSize())
		f.Skip(fmt.Sprint("event ", f.record.Counts.Read+1), cause)
		return
	}
	f.inputs.note(&e)
	a := f.added
	if e.Key != nil || e.Headers != nil || e.HasTime {
		a.others = append(a.others, other{len(a.bodies), e})
	}
	a.bodies, a.size = append(a.bodies, e.Body), a.size+size
	f.record.Counts.Read++
	f.record.Counts.Written++
}

func (f *feed) Skip(place string, cause error) {
	f.record.Counts.Read++
	f.record.Counts.Skipped++
	f.skips++
	switch {
	case f.skips <= maxSkipReports:
		f.Logger().Warn("skipped "+place, "cause", cause)
	case f.skips == maxSkipReports+1:
		f.Logger().Warn("more input is skipped; from here on it is only counted")
	}
}

func (f *feed) Commit(cursor []byte) error {
	f.record.Backlog = f.inputs.backlog()
	sameBacklog := (f.record.Backlog == nil) == (f.stored.Backlog == nil)
	if f.record.Counts == f.stored.Counts && bytes.Equal(cursor, f.stored.Cursor) && sameBacklog {
		if f.err() == nil {
			f.source.Recovered()
		}
		return f.err()
	}
	f.record.Cursor = bytes.Clone(cursor)
	f.record.Unfinished = f.source.Plan.Finite()
	checkpoint, err := f.record.checkpoint(nil)
	if err != nil {
		return err
	}
	l := &load{commit: log.Commit{Lease: f.lease, Checkpoint: checkpoint}, bulk: f.added.size >= bulkBytes}
	f.source.awaitReaders(f.stopping)
	l.commit.HadRoom = (f.source.Plan.Finite() || len(cursor) == 0) && f.awaitRoom()
	events, turn := f.added, f.stored.Counts.Written
	f.stored = f.record
	f.unsaved.Add(1)
	l.sealed.Go(func() { l.commit.Events = f.seal(events, turn) })
	f.sealing <- l
	select {
	case f.added = <-f.spare:
	default:
		f.added = &added{}
	}
	return f.err()
}

// awaitRoom holds a source while the disk is nearly full, since a pipe cannot give
// again what a refused commit had. One that is told to stop may store what it has read.
func (f *feed) awaitRoom() (asked bool) {
	limited, asked := f.source.env.Log.(log.Limited)
	for told := false; asked; told = true {
		full := limited.Room()
		if full == nil {
			break
		}
		f.source.Troubled(full)
		if !told {
			f.Logger().Warn("waiting for room", "cause", full)
		}
		select {
		case <-f.stopping:
			return asked
		case <-time.After(askForRoomEvery):
		}
	}
	return asked
}

func (f *feed) seal(events *added, turn int64) *log.Sealed {
	topic := f.source.Plan.To
	draft, router := log.NewDraft(f.lease.Owner), route.New(topic)
	lane, others := draft.Topic(topic.Name), events.others
	var bare event.Event
	for i, body := range events.bodies {
		e := &bare
		bare.Body, bare.Key = body, nil
		if len(others) > 0 && others[0].index == i {
			e, others = &others[0].Event, others[1:]
		}
		if e.Key == nil {
			router.Rekey(e)
		}
		lane.Add(router.Partition(e, turn+int64(i)), e)
	}
	*events = added{bodies: events.bodies[:0], others: events.others[:0]}
	select {
	case f.spare <- events:
	default:
	}
	return draft.Seal()
}

// handOver gathers the loads of a source that runs flat out, since each sync
// costs the cores time too. Any other load goes at once.
func (f *feed) handOver() {
	defer close(f.storing)
	var gathered []*load
	var overdue <-chan time.Time
	for open := true; open; {
		var l *load
		select {
		case l, open = <-f.sealing:
		case <-overdue:
		}
		if l != nil {
			l.sealed.Wait()
			gathered = append(gathered, l)
			if len(gathered) == 1 && l.bulk {
				overdue = time.After(maxGathering)
			}
			if l.bulk && len(gathered) < maxGathered {
				continue
			}
		}
		for _, l := range gathered {
			f.storing <- f.source.env.Log.Commit(l.commit)
		}
		gathered, overdue = nil, nil
	}
}

func (f *feed) awaitStored() {
	for pending := range f.storing {
		if _, err := pending.Wait(); err != nil {
			f.failure.CompareAndSwap(nil, &err)
			f.stop()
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
