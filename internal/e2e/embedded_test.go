package e2e

import (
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

func TestAnEmbeddedHubKeepsOpenWindowsAndAnswersCommands(t *testing.T) {
	data := t.TempDir()
	start := func() *weir.Hub {
		hub, err := weir.Start(t.Context(), []byte(countingFile), weir.Options{Data: data})
		must(t, err)
		t.Cleanup(func() { must(t, hub.Close()) })
		return hub
	}
	for _, body := range []string{`{"k":"a","t":1}`, `{"k":"b","t":2}`} {
		hub := start()
		must(t, hub.Publish(t.Context(), "in", event.Event{Body: []byte(body)}))
		must(t, hub.Close())
	}
	must(t, start().Flush(t.Context()))
	if got := succeed(t, ".", "consume", "out", "--data", data); got != `{"n":2}`+"\n" {
		t.Errorf("the window came out as %q", got)
	}
}
