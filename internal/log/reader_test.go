package log_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/log/memlog"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func randomEvent(r *rand.Rand, size int) event.Event {
	some := func(n int) []byte {
		if r.IntN(8) == 0 {
			return nil
		}
		return bytes.Repeat([]byte{byte(r.Uint32())}, r.IntN(n))
	}
	e := event.Event{Key: some(5), Body: some(size)}
	for range r.IntN(6) / 2 {
		e.Headers = append(e.Headers, event.Header{Name: string(some(4)), Value: some(9)})
	}
	switch r.IntN(4) {
	case 0:
		e.Time, e.HasTime = event.Time(r.Int64N(1e12))*1e6, true
	case 1:
		e.Time, e.HasTime = event.Time(r.Uint64()), true
	}
	return e
}

// fill commits random events to the topics a, b and c, and returns all but
// those of c as a reader should see them, less their offsets.
func fill(t *testing.T, r *rand.Rand, l log.Log, partitions int32, commits, events, size int) (want []event.Event) {
	t.Helper()
	topics := []string{"a", "b", "c"}
	for _, name := range topics {
		if err := l.Declare(log.TopicConfig{Name: name, Partitions: partitions}); err != nil {
			t.Fatal(err)
		}
	}
	for range commits {
		d := log.NewDraft("")
		added := make([]event.Event, 1+r.IntN(events))
		for i := range added {
			e := randomEvent(r, size)
			e.Topic, e.Partition = topics[r.IntN(3)], r.Int32N(partitions)
			d.Topic(e.Topic).Add(e.Partition, &e)
			added[i] = e
		}
		receipt := must(l.Commit(log.Commit{Events: d.Seal()}).Wait())
		for i, e := range added {
			e.Seq, e.Arrived = receipt.Seq+uint64(i), receipt.Arrived
			if !e.HasTime {
				e.Time = e.Arrived
			}
			if e.Topic != "c" {
				want = append(want, e)
			}
		}
	}
	return want
}

func starts(l log.Log) []log.Position {
	return append(must(log.Oldest(l, "a")), must(log.Oldest(l, "b"))...)
}

func drain(t *testing.T, r *log.Reader) (events []event.Event, expired int64) {
	t.Helper()
	for {
		horizon, before := r.Horizon(), len(events)
		chunk := must(r.Next())
		if chunk == nil {
			return events, expired
		}
		events = must(chunk.Events(events))
		for _, e := range events[before:] {
			if e.Seq < horizon || e.Seq >= r.Horizon() {
				t.Fatalf("Seq %d came between the horizons %d and %d", e.Seq, horizon, r.Horizon())
			}
		}
		for _, x := range chunk.Expired {
			expired += x.Count
		}
	}
}

func same(t *testing.T, got, want []event.Event) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("got %d events, want %d", len(got), len(want))
	}
	for i := range got {
		g, w := got[i], want[i]
		if w.Offset = g.Offset; !reflect.DeepEqual(g, w) {
			t.Fatalf("event %d:\n got %+v\nwant %+v", i, g, w)
		}
	}
}

func TestReaderGivesArrivalOrderWhereverItStopsAndResumes(t *testing.T) {
	for seed := range uint64(20) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 1))
			l := memlog.New(time.Now)
			l.SetFaults(memlog.Faults{Seed: seed, Gaps: seed%3 == 0})
			partitions, size := []int32{1, 3, 8, 1024}[seed%4], []int{20, 20, 20, 20, 9000}[seed%5]
			want := fill(t, r, l, partitions, 4, 600, size)

			var got []event.Event
			from := starts(l)
			for until := uint64(1); until < l.Head(); {
				until += r.Uint64N(700)
				reader := log.NewReader(l, from, log.ReadOptions{Until: until, ChunkBytes: 1 + r.IntN(5000)})
				events, _ := drain(t, reader)
				if reader.Horizon() != min(until, l.Head()) {
					t.Fatalf("the horizon is %d after reading until %d", reader.Horizon(), until)
				}
				got, from = append(got, events...), reader.Positions()
			}
			same(t, got, want)
			if end := append(must(log.Newest(l, "a")), must(log.Newest(l, "b"))...); !slices.Equal(from, end) {
				t.Errorf("the reader stands at %v, and the log ends at %v", from, end)
			}
		})
	}
}

func TestReaderFollowsLaterCommits(t *testing.T) {
	r, l := rand.New(rand.NewPCG(1, 2)), memlog.New(time.Now)
	want := fill(t, r, l, 5, 1, 10, 20)
	reader := log.NewReader(l, starts(l), log.ReadOptions{})
	for range 30 {
		got, _ := drain(t, reader)
		same(t, got, want)
		want = fill(t, r, l, 5, 2, 6, 20)
	}
}

func TestReaderCountsWhatExpired(t *testing.T) {
	l := memlog.New(time.Now)
	want := fill(t, rand.New(rand.NewPCG(1, 3)), l, 1, 5, 200, 20)
	reader := log.NewReader(l, starts(l), log.ReadOptions{})
	if err := l.Trim(log.Position{Topic: "a", Offset: 17}); err != nil {
		t.Fatal(err)
	}
	got, expired := drain(t, reader)
	gone := 0
	same(t, got, slices.DeleteFunc(want, func(e event.Event) bool {
		if e.Topic == "a" {
			gone++
		}
		return e.Topic == "a" && gone <= 17
	}))
	if expired != 17 {
		t.Errorf("%d expired, want 17", expired)
	}
}

// altered is a log whose reads are changed on their way out.
type altered struct {
	log.Batches
	change func(log.Position, *log.Fetch)
}

func (a altered) Read(from log.Position, maxBytes int) (log.Fetch, error) {
	f, err := a.Batches.Read(from, maxBytes)
	a.change(from, &f)
	return f, err
}

func TestReaderWaitsBehindAnOpenTransaction(t *testing.T) {
	r, l := rand.New(rand.NewPCG(1, 4)), memlog.New(time.Now)
	before := fill(t, r, l, 2, 20, 300, 50)
	heldAt := l.Head()
	after := fill(t, r, l, 2, 20, 300, 50)
	open := true
	reader := log.NewReader(altered{l, func(from log.Position, f *log.Fetch) {
		if i := slices.IndexFunc(f.Batches, func(b *log.Batch) bool { return b.FirstSeq >= heldAt }); open && i >= 0 && from.Topic == "b" {
			f.Batches, f.HeldAt = f.Batches[:i], heldAt
		}
	}}, starts(l), log.ReadOptions{ChunkBytes: 1000})
	got, _ := drain(t, reader)
	same(t, got, before)
	open = false
	got, _ = drain(t, reader)
	same(t, got, after)
}

func TestCompactedBatchesKeepTheirEventsInPlace(t *testing.T) {
	l := memlog.New(time.Now)
	fill(t, rand.New(rand.NewPCG(1, 5)), l, 3, 5, 500, 50)
	all, _ := drain(t, log.NewReader(l, starts(l), log.ReadOptions{}))
	got, _ := drain(t, log.NewReader(altered{l, func(_ log.Position, f *log.Fetch) {
		for i, b := range f.Batches {
			if kept := must(b.Keep(func(e *event.Event) bool { return e.Offset%3 == 1 })); kept != nil {
				f.Batches[i] = must(log.ParseBatch(b.Topic, b.Partition, kept.Marshal()))
			}
		}
	}}, starts(l), log.ReadOptions{}))
	if want := slices.DeleteFunc(all, func(e event.Event) bool { return e.Offset%3 != 1 }); !reflect.DeepEqual(got, want) {
		t.Errorf("got %d events that differ from the %d wanted", len(got), len(want))
	}
}

func TestReaderPicksOneWritersBatches(t *testing.T) {
	l := memlog.New(time.Now)
	if err := l.Declare(log.TopicConfig{Name: "a", Partitions: 1}); err != nil {
		t.Fatal(err)
	}
	for _, writer := range []string{"x", "y", "", "x", "y"} {
		d := log.NewDraft(writer)
		d.Topic("a").Add(0, &event.Event{})
		must(l.Commit(log.Commit{Events: d.Seal()}).Wait())
	}
	reader := log.NewReader(l, must(log.Oldest(l, "a")), log.ReadOptions{Writer: "x", ChunkBytes: 1})
	got, _ := drain(t, reader)
	if len(got) != 2 || got[0].Offset != 0 || got[1].Offset != 3 || reader.Positions()[0].Offset != 5 {
		t.Errorf("got %+v, ending at %v", got, reader.Positions())
	}
}
