package archive

import (
	"encoding/json"
	"net"
	"net/http"
	"sync"
	"testing"

	"github.com/weir/weir/interop/internal/harness"
)

func TestAWebhookLosesNothingThroughKillsAndAnOutage(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	seen, last := map[string]int{}, map[int]int{}
	receive := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var e struct{ K, N int }
		if json.NewDecoder(r.Body).Decode(&e) != nil {
			w.WriteHeader(http.StatusServiceUnavailable) // the sender was killed
			return
		}
		mu.Lock()
		defer mu.Unlock()
		id := r.Header.Get("Idempotency-Key")
		if n, repeat := seen[id]; repeat && n != e.N || !repeat && e.N < last[e.K] {
			t.Errorf("event %d came after %d, or under another's id", e.N, last[e.K])
		}
		seen[id], last[e.K] = e.N, max(last[e.K], e.N)
	})
	address := "127.0.0.1:" + harness.FreePort(t)
	var server *http.Server
	far := farSide{secret: "hunter2", stop: func() { server.Close() }, start: func() {
		listener, err := net.Listen("tcp", address)
		harness.Must(t, err)
		server = &http.Server{Handler: receive}
		go server.Serve(listener) //nolint:errcheck // it ends with Close
	}}
	far.start()
	defer far.stop()
	j := newJob(t, following, `webhook: "http://me:hunter2@`+address+`/hunter2"`)
	j.disturb(far, 10_000)
	mu.Lock()
	defer mu.Unlock()
	if len(seen) != len(j.appended) {
		t.Fatalf("%d ids came for %d events", len(seen), len(j.appended))
	}
}
