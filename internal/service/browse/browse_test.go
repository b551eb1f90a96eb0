package browse_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/log/memlog"
	"github.com/weir/weir/internal/service/api"
	"github.com/weir/weir/internal/service/browse"
)

type topic struct {
	*testing.T
	log *memlog.Log
}

func must[T any](t *testing.T) func(T, error) T {
	return func(value T, err error) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func newTopic(t *testing.T, partitions int32) topic {
	l := memlog.New(time.Now)
	if err := l.Declare(log.TopicConfig{Name: "in", Partitions: partitions, MaxSize: 1 << 20}); err != nil {
		t.Fatal(err)
	}
	return topic{t, l}
}

func (t topic) publish(count int, nth func(n int) (partition int32, body string)) {
	draft := log.NewDraft("")
	for n := range count {
		partition, body := nth(n)
		draft.Topic("in").Add(partition, &event.Event{Body: []byte(body)})
	}
	must[log.Receipt](t.T)(t.log.Commit(log.Commit{Events: draft.Seal()}).Wait())
}

func (t topic) from(cursor string) []log.Position {
	from := must[[]log.Position](t.T)(log.Oldest(t.log, "in"))
	offsets, _ := api.ParseCursor(cursor)
	for partition, offset := range offsets {
		from[partition].Offset = offset
	}
	return from
}

func (t topic) search(from, where string, newest bool, most int) (bodies []string, found api.Found) {
	request := api.Search{Selection: api.Selection{Where: where}, Newest: newest, Max: most, Clip: 100}
	found = must[api.Found](t.T)(browse.Search(t.Context(), t.log, nil, t.from(from), request))
	for _, g := range found.Events {
		bodies = append(bodies, g.Body.Text)
	}
	return bodies, found
}

func (t topic) chart(plot api.ChartRequest) api.Chart {
	return must[api.Chart](t.T)(browse.Chart(t.Context(), t.log, nil, t.from(""), plot))
}

func TestSearchesAgreeWithAListOfAllEvents(t *testing.T) {
	for seed := range uint64(40) {
		dice := rand.New(rand.NewPCG(seed, 1))
		partitions, every, most := 1+dice.Int32N(6), 1+dice.IntN(9), 1+dice.IntN(60)
		in, where := newTopic(t, partitions), fmt.Sprintf("n %% %d == 0", every)
		var all []string
		var cursor string
		count := 0
		for range 5 {
			seen := len(all)
			for range dice.IntN(8) {
				in.publish(1+dice.IntN(70), func(int) (int32, string) {
					count++
					body := fmt.Sprintf(`{"n":%d}`, count)
					if count%every == 0 {
						all = append(all, body)
					}
					return min(dice.Int32N(partitions), dice.Int32N(partitions)), body
				})
			}
			got, found := in.search(cursor, where, true, most)
			if want := all[max(seen, len(all)-most):]; !slices.Equal(got, want) {
				t.Fatalf("seed %d: the tail gave %v, want %v", seed, got, want)
			}
			if news := int64(count - offsets(cursor)); int64(found.Effort.Examined)+found.Effort.Left != news {
				t.Fatalf("seed %d: %+v does not account for %d events", seed, found.Effort, news)
			}
			cursor = found.Next
		}
		var paged []string
		for page := (api.Found{Effort: api.Effort{Left: 1}}); page.Effort.Left > 0; {
			var bodies []string
			bodies, page = in.search(page.Next, where, false, most)
			paged = append(paged, bodies...)
		}
		if !slices.Equal(paged, all) {
			t.Fatalf("seed %d: the pages gave %v, want %v", seed, paged, all)
		}
	}
}

func offsets(cursor string) (sum int) {
	parsed, _ := api.ParseCursor(cursor)
	for _, offset := range parsed {
		sum += int(offset)
	}
	return sum
}

func TestALookStopsAtItsLimitAndSaysWhatIsLeft(t *testing.T) {
	const count = browse.MaxEvents + 5000
	in := newTopic(t, 2)
	in.publish(count, func(n int) (int32, string) { return int32(n % 2), "{}" })
	for _, newest := range []bool{true, false} {
		_, found := in.search("", "n > 0", newest, 10)
		if e := found.Effort; e.Examined > browse.MaxEvents || int64(e.Examined)+e.Left != count || !slices.Equal(e.Unseen, []string{"n"}) {
			t.Errorf("newest is %t: %+v", newest, e)
		}
	}
}

func TestASearchPassesOverWhatHasExpiredAndCountsFailures(t *testing.T) {
	in := newTopic(t, 1)
	for _, body := range []string{`{"n":1}`, `{"n":2}`, "<b>", `{"n":"x"}`, `{"n":3}`} {
		in.publish(1, func(int) (int32, string) { return 0, body })
	}
	if err := in.log.Trim(log.Position{Topic: "in", Offset: 1}); err != nil {
		t.Fatal(err)
	}
	for _, newest := range []bool{true, false} {
		got, found := in.search("0:0", "n > 0", newest, 10)
		if !slices.Equal(got, []string{`{"n":2}`, `{"n":3}`}) || found.Effort.Failed != 2 || found.Effort.Failure == "" || found.Next != "0:5" {
			t.Errorf("newest is %t: %v, %+v", newest, got, found)
		}
	}
}

func TestAChartHasALineForEachGroupInTimeOrder(t *testing.T) {
	in := newTopic(t, 2)
	bodies := []string{`{"t":20,"g":"a","v":4}`, `{"t":10,"g":"a","v":1}`, `{"t":20,"g":"a","v":2}`, `{"t":10,"v":7.5}`, `{"t":10,"g":"b"}`, `{"t":10,"v":"x"}`}
	in.publish(len(bodies), func(n int) (int32, string) { return int32(n % 2), bodies[n] })
	at := func(seconds int64) time.Time { return time.Unix(seconds, 0).UTC() }
	got := in.chart(api.ChartRequest{Value: "v", By: "g", Time: "t", Events: 100})
	want := []api.Line{
		{Group: "a", Points: []api.Point{{Time: at(10), Count: 1, Mean: 1, Min: 1, Max: 1}, {Time: at(20), Count: 2, Mean: 3, Min: 2, Max: 4}}},
		{Group: "null", Points: []api.Point{{Time: at(10), Count: 1, Mean: 7.5, Min: 7.5, Max: 7.5}}},
	}
	if !reflect.DeepEqual(got.Lines, want) || got.Effort.Failed != 1 || !strings.Contains(got.Effort.Failure, "not a number") {
		t.Errorf("got %+v", got)
	}
}

func TestALargeChartIsThinnedAndKeepsItsExtremes(t *testing.T) {
	in := newTopic(t, 1)
	in.publish(20_000, func(n int) (int32, string) { return 0, fmt.Sprintf(`{"n":%d}`, n) })
	got := in.chart(api.ChartRequest{Value: "n", By: "n % 12", Time: "n", Events: 12_000})
	if len(got.Lines) != browse.MaxLines || got.Groups != 12 || got.Effort.Left != 8000 {
		t.Fatalf("%d lines of %d groups, %+v", len(got.Lines), got.Groups, got.Effort)
	}
	points := got.Lines[0].Points
	if len(points) > browse.MaxPoints || points[0].Min != 8004 || points[len(points)-1].Max != 19_992 {
		t.Errorf("%d points, from %+v to %+v", len(points), points[0], points[len(points)-1])
	}
}
