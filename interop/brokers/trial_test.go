package brokers

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/weir/weir/interop/internal/harness"
)

// guarantee is what a reader at the end of a route may count on.
type guarantee struct{ once, ordered bool }

var (
	atLeastOnce = guarantee{}
	inOrder     = guarantee{ordered: true} // by their first arrivals, for each key
	onlyOnce    = guarantee{once: true}
	exactlyOnce = guarantee{once: true, ordered: true}
)

// route takes the topic "out" to a server by the sink NAME-out, and brings it to the topic NAME by the source NAME-in.
type route struct {
	name, sink string
	source     string // empty if the test reads the server itself
	guarantee
}

// trial sends numbered events along the routes while Weir is
// killed three times and the server is stopped and started. It gives the hub, at rest.
func trial(t *testing.T, wave int, stop func(hub), start func(), routes ...route) hub {
	topics, sinks, sources := "topics:\n  out: {partitions: 3, key: k}\n", "sinks:\n", "sources:\n"
	var connectors []string
	for _, r := range routes {
		sinks += fmt.Sprintf("  %s-out: {from: out, %s}\n", r.name, r.sink)
		if connectors = append(connectors, r.name+"-out"); r.source != "" {
			sources += fmt.Sprintf("  %s-in: {to: %[1]s, %s}\n", r.name, r.source)
			connectors = append(connectors, r.name+"-in")
		}
	}
	resting := topics + sinks + sources
	h := newHub(t)
	// A run makes no more than one wave, so a slow server is not left ever further behind.
	runIntoWave := func(number int) {
		h.start(resting + fmt.Sprintf("  numbers: {to: out, generate: {rate: %d, count: %d, fields: {n: $n, k: '$n %% 7'}}}\n", wave/2, wave*(number+1)))
		h.await(func(p harness.Part) bool { return p.Total.Written > wave*number }, connectors...)
	}
	for number := range 2 {
		runIntoWave(number)
		h.Kill()
	}
	runIntoWave(2)
	stop(h)
	h.Publish("out", `{"n":-1,"k":-1}`)
	h.await(troubled(""), connectors...)
	start()
	h.await(troubleFree, connectors...)
	h.Kill()
	h.start(resting)
	h.await(caughtUp, connectors...)

	made := len(h.bodies("out"))
	for _, r := range routes {
		if r.source == "" {
			continue
		}
		var got []string
		harness.Eventually(t, func() error {
			got = h.bodies(r.name)
			if distinct := len(slices.Compact(slices.Sorted(slices.Values(got)))); distinct != made {
				return fmt.Errorf("%s has %d of %d events", r.name, distinct, made)
			}
			return nil
		})
		r.check(t, r.name, got, made)
		t.Logf("%s: %d events, %d repeated", r.name, made, len(got)-made)
	}
	return h
}

// check takes the bodies that arrived of those that were made.
func (g guarantee) check(t *testing.T, where string, bodies []string, made int) {
	t.Helper()
	seen, newest := map[int]bool{}, map[int]int{}
	for _, body := range bodies {
		var e struct{ N, K int }
		harness.Must(t, json.Unmarshal([]byte(body), &e))
		last, known := newest[e.K]
		switch {
		case seen[e.N] && g.once:
			t.Fatalf("%s: event %d came twice", where, e.N)
		case !seen[e.N] && g.ordered && known && e.N < last:
			t.Fatalf("%s: event %d came after %d, of the same key", where, e.N, newest[e.K])
		}
		seen[e.N], newest[e.K] = true, max(newest[e.K], e.N)
	}
	same(t, where+": distinct events", len(seen), made)
}
