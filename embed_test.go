package weir_test

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/weir/weir"
	"github.com/weir/weir/engine/event"
)

const countingFile = `
topics:
  in: {partitions: 3, key: k, time: t}
pipelines:
  count:
    from: in
    steps:
      - window: {tumbling: 1h}
      - aggregate: {n: count()}
      - map: {n: n}
    to: out
`

func start(t *testing.T, data string) *weir.Hub {
	t.Helper()
	hub, err := weir.Start(t.Context(), []byte(countingFile), weir.Options{Data: data})
	must(t, err)
	t.Cleanup(func() { must(t, hub.Close()) })
	return hub
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestASubscriptionEndsWithItsContextOrItsHub(t *testing.T) {
	hub := start(t, "")
	must(t, hub.Publish(t.Context(), "in", event.Event{Body: []byte(`{"t":1}`)}))
	follow := func(ctx context.Context, end func()) (last error) {
		for _, last = range hub.Subscribe(ctx, "in", "earliest") {
			end()
		}
		return last
	}
	ctx, cancel := context.WithCancel(t.Context())
	if err := follow(ctx, cancel); !errors.Is(err, context.Canceled) {
		t.Errorf("after a cancel the loop ended with %v", err)
	}
	if err := follow(t.Context(), func() { must(t, hub.Close()) }); err != nil {
		t.Errorf("after Close the loop ended with %v", err)
	}
	if err := hub.Publish(t.Context(), "in", event.Event{Body: []byte(`{}`)}); err == nil {
		t.Error("a closed hub took an event")
	}
}

func TestStartNamesEveryMistakeAndLeavesNothing(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	wrong := strings.NewReplacer("partitions", "partitons", "tumbling", "tumbeling").Replace(countingFile)
	_, err := weir.Start(t.Context(), []byte(wrong), weir.Options{Path: "jobs/count.yaml"})
	for _, want := range []string{"jobs/count.yaml:3:", "jobs/count.yaml:8:"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("no %q in: %v", want, err)
		}
	}
	must(t, start(t, "").Close())
	if left, _ := os.ReadDir(temp); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}
