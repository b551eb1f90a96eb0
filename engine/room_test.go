package engine_test

import (
	"context"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/status"
	"github.com/weir/weir/pipelines"
)

// pipe gives its one event only once.
type pipe chan string

func (pipe) Finite() bool { return true }

func (p pipe) Run(_ context.Context, feed flow.Feed) error {
	for body := range p {
		feed.Add(event.Event{Body: []byte(body)})
	}
	return feed.Commit(nil)
}

// follower gives one event, and then waits for more that never come.
type follower struct{ counter }

func (follower) Finite() bool { return false }

func (f follower) Run(ctx context.Context, feed flow.Feed) error {
	if err := f.counter.Run(ctx, feed); err != nil {
		return err
	}
	<-ctx.Done()
	return ctx.Err()
}

func TestSourcesPipelinesAndSinksGoOnWhenTheDiskHasRoomAgain(t *testing.T) {
	var free atomic.Int64
	free.Store(1 << 40)
	h, err := hub.Open(t.TempDir(), hub.Options{FreeSpace: func() (int64, error) { return free.Load(), nil }})
	must(t, err)
	defer h.Close()
	topics, err := h.Namespace("test")
	must(t, err)
	once, book := make(pipe, 1), &ledger{}
	once <- "1"
	close(once)
	source := func(name string, s flow.Source) flow.Part {
		return flow.NewSource(flow.Spec{Name: name}, func(struct{}, flow.Checker) flow.Source { return s })
	}
	p, findings := pipelines.Load("weir.yaml", []byte(`
topics: {in: {partitions: 1}, out: {partitions: 1}}
sources: {piped: {pipe: {}, to: in}, followed: {follower: {}, to: in}}
pipelines: {job: {from: in, to: out}}
sinks: {book: {from: out, ledger: {}}}`), pipelines.Options{Parts: []flow.Part{
		source("pipe", once), source("follower", follower{1}),
		flow.NewSink(flow.Spec{Name: "ledger"}, func(struct{}, flow.Checker) flow.Sink { return book }),
	}})
	if p == nil {
		t.Fatal(findings)
	}
	e := engine.New(engine.Options{Log: topics, Memory: 1 << 20, Logger: slog.New(slog.DiscardHandler)})
	must(t, e.Load(p, nil))
	_, err = topics.Publish("in", []event.Event{{Body: []byte("2")}})
	must(t, err)
	await := func(want string, of func(status.Part) string) {
		t.Helper()
		for got, deadline := "", time.Now().Add(time.Minute); got != want; time.Sleep(5 * time.Millisecond) {
			parts, err := e.Status()
			if must(t, err); time.Now().After(deadline) {
				t.Fatalf("got %+v", parts)
			}
			got = ""
			for _, part := range parts {
				got += of(part)
			}
		}
	}

	free.Store(200 << 20)
	must(t, e.Start(nil))
	await("1110", func(part status.Part) string { return strconv.Itoa(strings.Count(part.Trouble, "nearly full")) })
	free.Store(1 << 40)
	await("1133", func(part status.Part) string { return part.Trouble + strconv.FormatInt(part.Total.Written, 10) })
	must(t, e.Stop())
	slices.Sort(book.lines)
	same(t, "lines", book.lines, []string{"0", "1", "2"})
}
