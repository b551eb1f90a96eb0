package node_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
)

// counter is a finite source that stores its events one by one.
type counter struct{}

const counted = 30

func (counter) Finite() bool { return true }

func (counter) Run(ctx context.Context, feed flow.Feed) error {
	n, _ := strconv.Atoi(string(feed.Cursor()))
	for ; n < counted && ctx.Err() == nil; n++ {
		feed.Add(event.Event{Body: fmt.Appendf(nil, `{"n":%d}`, n)})
		if err := feed.Commit([]byte(strconv.Itoa(n + 1))); err != nil {
			return err
		}
		if err := feed.Sync(); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func TestASourceWaitsForItsReadersUnderRetentionSize(t *testing.T) {
	t.Parallel()
	const file = `
topics:
  events: {retention_size: 500B}
sources:
  numbers: {counter: {}, to: events}
pipelines:
  job: {from: events, to: results}
`
	source := flow.NewSource(flow.Spec{Name: "counter"}, func(struct{}, flow.Checker) flow.Source { return counter{} })
	o := siteOptions{dir: t.TempDir(), parts: []flow.Part{source}}
	held := o
	held.choices = withoutJob
	s := runSite(t, file, held)
	s.until("the source waits or has ended", func() bool {
		numbers := s.part("numbers")
		return numbers.Trouble != "" || numbers.Total.Written == counted
	})
	if numbers := s.part("numbers"); numbers.Total.Written > counted/2 || !strings.Contains(numbers.Trouble, "pipeline job") {
		t.Fatalf("the source did not wait for the pipeline: %+v", numbers)
	}
	s.stop()

	s = runSite(t, file, o)
	s.check(s.run.Drain(t.Context(), true))
	if job := s.part("job").Total; job.Read != counted || job.Expired != 0 {
		t.Errorf("the pipeline did not get every event: %+v", job)
	}
}
