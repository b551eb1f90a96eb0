package engine_test

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/rig"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// counter is a finite source of the numbers below it, a few to a commit.
type counter int

func (counter) Finite() bool { return true }

func (c counter) Run(ctx context.Context, feed flow.Feed) error {
	for n, _ := strconv.Atoi(string(feed.Cursor())); n < int(c) && ctx.Err() == nil; n++ {
		feed.Add(event.Event{Body: []byte(strconv.Itoa(n))})
		if n%7 == 0 || n == int(c)-1 {
			if err := feed.Commit([]byte(strconv.Itoa(n + 1))); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

// ledger is a sink that cuts itself back to its cursor, as the file sink does.
type ledger struct {
	lines   []string
	refuses string
	broken  error
	outlet  flow.Outlet
}

func (l *ledger) Open(_ context.Context, outlet flow.Outlet) (flow.Writer, error) {
	kept, _ := strconv.Atoi(string(outlet.Cursor()))
	l.lines, l.outlet = l.lines[:kept], outlet
	return l, l.broken
}

func (l *ledger) Write(_ context.Context, events []event.Event) error {
	for _, e := range events {
		if string(e.Body) == l.refuses {
			l.outlet.Reject(e, errors.New("not that one"))
		} else {
			l.lines = append(l.lines, string(e.Body))
		}
	}
	return nil
}

func (l *ledger) Commit(context.Context) ([]byte, error) {
	return []byte(strconv.Itoa(len(l.lines))), nil
}
func (l *ledger) Close() error { return nil }

func countInto(t *testing.T, sink *ledger, count int, seed uint64) *rig.Rig {
	parts := []flow.Part{
		flow.NewSource(flow.Spec{Name: "count"}, func(n int, _ flow.Checker) flow.Source { return counter(n) }),
		flow.NewSink(flow.Spec{Name: "ledger"}, func(struct{}, flow.Checker) flow.Sink { return sink }),
	}
	r := rig.New(t, parts, `
topics: {in: {partitions: 3}, out: {partitions: 2}}
sources: {numbers: {count: `+strconv.Itoa(count)+`, to: in}}
pipelines: {job: {from: in, to: out}}
sinks: {book: {from: out, ledger: {}}}`, seed)
	must(t, r.Start(nil))
	return r
}

func TestSourceToSinkIsExactlyOnceAndInOrderUnderFaults(t *testing.T) {
	var want []string
	for n := range 500 {
		want = append(want, strconv.Itoa(n))
	}
	forSeeds(t, 40, func(t *testing.T, seed uint64, dice *rand.Rand) {
		sink := &ledger{}
		r := countInto(t, sink, len(want), seed)
		for range dice.IntN(4) {
			r.Restart()
		}
		r.Settle(true)
		must(t, r.Stop())
		same(t, "lines", sink.lines, want)
	})
}

func TestARejectedEventIsKeptAndCanBeRedriven(t *testing.T) {
	sink := &ledger{refuses: "1"}
	r := countInto(t, sink, 3, 0)
	r.Settle(true)
	must(t, r.Stop())
	same(t, "failed", r.Rows("book.failed"), []string{"1"})
	sink.refuses = ""
	r.Restart()
	_, err := r.Redrive(t.Context(), "book")
	must(t, err)
	r.Settle(true)
	must(t, r.Stop())
	same(t, "lines", sink.lines, []string{"0", "2", "1"})
}

func TestAFiniteRunEndsWithTheCauseWhenASinkKeepsFailing(t *testing.T) {
	r := countInto(t, &ledger{broken: errors.New("no room")}, 3, 0)
	if err := r.Drain(t.Context(), true); err == nil || !strings.Contains(err.Error(), "sink book: no room") {
		t.Fatalf("got %v", err)
	}
	parts, err := r.Status()
	must(t, err)
	if book := parts[2]; book.Trouble != "no room" || book.Lag != 3 {
		t.Fatalf("got %+v", book)
	}
}

// hoard is a sink that keeps every event back until it is flushed, and fails once while it has some.
type hoard struct {
	outlet     flow.Outlet
	kept       map[int32]flow.Kept
	open, done []string
	commits    int
}

func (h *hoard) Open(_ context.Context, outlet flow.Outlet) (flow.Writer, error) {
	h.outlet, h.kept, h.open = outlet, map[int32]flow.Kept{}, nil
	return h, nil
}

func (h *hoard) Write(_ context.Context, events []event.Event) error {
	for i, e := range events {
		at := h.outlet.Position(i)
		kept := cmp.Or(h.kept[at.Lane], flow.Kept{Position: at})
		kept.Count++
		h.kept[at.Lane], h.open = kept, append(h.open, string(e.Body))
	}
	return nil
}

func (h *hoard) Commit(context.Context) ([]byte, error) {
	if len(h.kept) > 0 {
		if h.commits++; h.commits == 3 {
			return nil, errors.New("dropped it all")
		}
	}
	return []byte(strconv.Itoa(h.commits)), nil
}

func (h *hoard) Flush(context.Context) error {
	h.done, h.open = append(h.done, h.open...), nil
	clear(h.kept)
	return nil
}

func (h *hoard) Kept() []flow.Kept { return slices.Collect(maps.Values(h.kept)) }
func (h *hoard) Close() error      { return nil }

func awaitTrouble(r *rig.Rig, part int) string {
	for {
		if parts, _ := r.Status(); parts[part].Trouble != "" {
			return parts[part].Trouble
		}
		time.Sleep(time.Millisecond)
	}
}

func TestWhatASinkKeepsBackComesAgainAndIsCountedOnce(t *testing.T) {
	sink := &hoard{}
	r := rig.New(t, []flow.Part{flow.NewSink(flow.Spec{Name: "hoard"}, func(struct{}, flow.Checker) flow.Sink { return sink })}, `
topics: {in: {partitions: 2}}
sinks: {pile: {from: in, hoard: {}}}`, 0)
	r.Publish(rig.Events("in", "a", "b", "c")...)
	must(t, r.Start(nil))
	awaitTrouble(r, 0)
	r.Settle(true)
	parts, err := r.Status()
	must(t, errors.Join(err, r.Stop()))
	same(t, "events", sink.done, []string{"a", "b", "c"})
	if pile := parts[0]; pile.Total.Read != 3 || pile.Total.Written != 3 || pile.Lag != 0 || pile.Trouble != "" {
		t.Fatalf("got %+v", pile)
	}
}

func TestABrokenSinkHoldsBackNoOtherAndShowsNoSecret(t *testing.T) {
	sound := &ledger{}
	r := rig.New(t, []flow.Part{flow.NewSink(flow.Spec{Name: "ledger"}, func(url flow.Secret, _ flow.Checker) flow.Sink {
		if url == "sound" {
			return sound
		}
		return &ledger{broken: errors.New("cannot reach " + string(url))}
	})}, `
topics: {in: {}}
sinks: {bad: {from: in, ledger: "db://me:hunter2@host"}, good: {from: in, ledger: sound}}`, 0)
	r.Publish(rig.Events("in", "a")...)
	must(t, r.Start(nil))
	same(t, "causes", []string{awaitTrouble(r, 0), r.Drain(t.Context(), true).Error()}, []string{"cannot reach db://host", "sink bad: cannot reach db://host"})
	must(t, r.Stop())
	same(t, "lines", sound.lines, []string{"a"})
}
