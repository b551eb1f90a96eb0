package kafka

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/interop/internal/harness"
)

func TestStreamsCountsExactlyOnceThroughCrashes(t *testing.T) {
	t.Parallel()
	harness.Installed(t, "kafka", "jars")
	b := startBroker(t)
	b.createTopic(t, "visits", 2)
	b.createTopic(t, "counts", 2)
	app := harness.Launch(t, harness.JVM(t, "java", "testdata/WindowedCount.java", b.addr, "visits", "counts", t.TempDir()))

	var updates harness.Lines
	printAll(t, b.franz(t, kgo.ConsumeTopics("counts"), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.AlwaysRetryEOF()), &updates)
	awaitUpdates := func(n int) {
		t.Helper()
		harness.Eventually(t, func() error {
			app.MustBeRunning(t)
			if got := len(updates.Whole()); got < n {
				return fmt.Errorf("%d of %d updates are committed", got, n)
			}
			return nil
		})
	}

	// Visits flow throughout, so that each crash finds transactions under way.
	producer := b.franz(t, kgo.DefaultProduceTopic("visits"), kgo.AlwaysRetryEOF())
	want, sent := map[string]int{}, 0
	start, pace := time.Now().Add(-time.Hour), time.Tick(5*time.Millisecond)
	stopVisits := repeat(t, func(context.Context) error {
		<-pace
		page, at := fmt.Sprint("page", sent%7), start.Add(time.Duration(sent)*100*time.Millisecond)
		want[fmt.Sprintf("%s@%d", page, at.Truncate(time.Minute).UnixMilli())]++
		sent++
		producer.Produce(t.Context(), &kgo.Record{Value: []byte(page), Timestamp: at}, nil)
		return nil
	})
	for range 3 {
		awaitUpdates(len(updates.Whole()) + 500)
		b.crash(t)
	}
	stopVisits()
	awaitUpdates(sent)
	app.Stop(t)

	// Every visit gives one update, so a window's count goes up by one each time.
	got := map[string]int{}
	for _, update := range updates.Whole() {
		window, count, _ := strings.Cut(update, ":")
		if got[window]++; count != fmt.Sprint(got[window]) {
			t.Fatalf("update %d of %s has the count %s", got[window], window, count)
		}
	}
	if !maps.Equal(got, want) {
		t.Errorf("the totals are\n%v, not\n%v", got, want)
	}
}
