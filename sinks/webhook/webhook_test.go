package webhook_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/rig"
	"github.com/weir/weir/pipelines"
	"github.com/weir/weir/sinks/webhook"
)

type posted struct {
	http.Header
	body string
	at   time.Time
}

// endpoint notes every request, and answers with the status that its script gives.
type endpoint struct {
	*rig.Rig
	mu       sync.Mutex
	requests []posted
	accepted []string
}

type script func(n int, p posted, w http.ResponseWriter) int

func accept(int, posted, http.ResponseWriter) int { return http.StatusNoContent }

func hook(t *testing.T, settings string, seed uint64, answer script, bodies ...string) *endpoint {
	e := &endpoint{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		p := posted{r.Header, string(body), time.Now()}
		e.mu.Lock()
		e.requests = append(e.requests, p)
		n := len(e.requests)
		e.mu.Unlock()
		status := answer(n, p, w)
		e.mu.Lock()
		defer e.mu.Unlock()
		if w.WriteHeader(status); status < 300 {
			e.accepted = append(e.accepted, p.body)
		} else {
			fmt.Fprintf(w, "no to %s for %s", r.URL, r.Header.Get("Authorization"))
		}
	}))
	t.Cleanup(server.Close)
	e.Rig = rig.New(t, []flow.Part{webhook.Sink()}, fmt.Sprintf(`
topics: {in: {partitions: 3, key: k}}
sinks: {hook: {from: in, webhook: {url: "%s/t0ken?x=y", backoff: 1ms, %s}}}`, server.URL, settings), seed)
	e.Publish(rig.Events("in", bodies...)...)
	if err := e.Start(nil); err != nil {
		t.Fatal(err)
	}
	return e
}

func expect[T comparable](t *testing.T, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func (e *endpoint) reason() string { return string(e.Events("hook.failed")[0].Headers[0].Value) }

func TestAWebhookKeepsEachKeysOrderAndIDsThroughFaults(t *testing.T) {
	type reading struct{ K, N int }
	var bodies []string
	for n := range 300 {
		bodies = append(bodies, fmt.Sprintf(`{"k":%d,"n":%d}`, n%10, n/10))
	}
	for seed := range uint64(5) {
		e := hook(t, "", seed, func(n int, _ posted, _ http.ResponseWriter) int { return []int{503, 200, 200, 401, 200}[n%5] }, bodies...)
		e.Restart()
		e.Settle(true)
		next, ids := map[int]int{}, map[string]string{}
		for _, body := range e.accepted {
			var r reading
			if err := json.Unmarshal([]byte(body), &r); err != nil || r.N > next[r.K] {
				t.Fatalf("%s came before number %d: %v", body, next[r.K], err)
			}
			next[r.K] = max(next[r.K], r.N+1)
		}
		for _, p := range e.requests {
			id := p.Get("Idempotency-Key")
			if earlier, ok := ids[id]; ok && earlier != p.body {
				t.Fatalf("%s and %s share an id", earlier, p.body)
			}
			ids[id] = p.body
		}
		expect(t, []int{len(ids), len(slices.Compact(slices.Sorted(slices.Values(e.accepted))))}, 300, 300)
	}
}

func TestAWebhookWaitsAsRetryAfterSaysAndShowsWhy(t *testing.T) {
	seen := make(chan struct{})
	e := hook(t, "", 0, func(n int, _ posted, w http.ResponseWriter) int {
		if n > 1 {
			<-seen
			return 200
		}
		w.Header().Set("Retry-After", "1")
		return 429
	}, "1")
	trouble := func() string {
		parts, _ := e.Status()
		return parts[0].Trouble
	}
	for !strings.Contains(trouble(), "429 Too Many Requests") {
		time.Sleep(time.Millisecond)
	}
	close(seen)
	e.Settle(true)
	if waited := e.requests[1].at.Sub(e.requests[0].at); waited < time.Second || trouble() != "" {
		t.Fatalf("waited %s, and is in trouble with %q", waited, trouble())
	}
}

func TestAnEventOutOfAttemptsFailsWithNoSecretAndIsRedrivenUnderItsID(t *testing.T) {
	e := hook(t, "attempts: 3, headers: {Authorization: Bearer hunter2}", 0, func(n int, _ posted, _ http.ResponseWriter) int {
		return []int{200, 500, 500, 302, 200, 200}[n]
	}, `{"k":1}`, `{"k":1,"n":2}`)
	e.Settle(true)
	expect(t, e.Rows("hook.failed"), `{"k":1}`)
	if r := e.reason(); !strings.Contains(r, "attempt 3 of 3") || !strings.Contains(r, "302") || strings.Contains(r, "hunter2") || strings.Contains(r, "t0ken") {
		t.Fatal(r)
	}
	if _, err := e.Redrive(t.Context(), "hook"); err != nil {
		t.Fatal(err)
	}
	e.Settle(true)
	expect(t, e.accepted, `{"k":1,"n":2}`, `{"k":1}`)
	expect(t, []string{e.requests[4].Get("Idempotency-Key"), e.requests[4].Get("Authorization")}, e.requests[0].Get("Idempotency-Key"), "Bearer hunter2")
}

func TestAnEndpointThatDoesNotAnswerTimesOut(t *testing.T) {
	over := make(chan struct{})
	defer close(over)
	e := hook(t, "attempts: 2, timeout: 20ms", 0, func(int, posted, http.ResponseWriter) int { <-over; return 200 }, "1")
	if err := e.Drain(t.Context(), true); err == nil || !strings.Contains(err.Error(), "did not answer within 20ms") {
		t.Fatal(err)
	}
}

func TestABadEventInABatchTakesNoOthersWithIt(t *testing.T) {
	e := hook(t, "batch: 4, concurrency: 1", 0, func(_ int, p posted, _ http.ResponseWriter) int {
		if strings.Contains(p.body, "7") {
			return 422
		}
		return 200
	}, "1", "2", "3", "4", "5", "6", "7", "8", "not json")
	e.Settle(true)
	expect(t, e.accepted, "[1,2,3,4]", "[5,6]", "[8]")
	expect(t, e.Rows("hook.failed"), "7", "not json")
}

func TestABodyNestedWithoutEndIsNotTakenForJSON(t *testing.T) {
	const depth = 400_000
	e := hook(t, "batch: 2", 0, accept, strings.Repeat("[", depth)+strings.Repeat("]", depth), "1")
	e.Settle(true)
	expect(t, []int{len(e.accepted[0]), len(e.Rows("hook.failed"))}, len("[1]"), 1)
}

func TestCloudEventsCarryKeysAndAnyBytes(t *testing.T) {
	e := hook(t, "format: cloudevents, type: gps.fix, batch: 10", 0, accept, `{"k":"a\r\nX: y"}`, "\xff")
	e.Settle(true)
	var got []map[string]any
	if err := json.Unmarshal([]byte(e.accepted[0]), &got); err != nil {
		t.Fatal(err)
	}
	first := got[0]
	expect(t, []any{first["specversion"], first["source"], first["type"], first["time"], first["partitionkey"], first["data"].(map[string]any)["k"], got[1]["data_base64"]},
		"1.0", "/default/in", "gps.fix", "2030-01-01T00:00:00Z", "a\r\nX: y", "a\r\nX: y", "/w==")
	expect(t, e.requests[0].Values("Content-Type"), "application/cloudevents-batch+json")
}

func TestASignatureCoversIDTimeAndBody(t *testing.T) {
	for _, secret := range []string{"sesame", "whsec_c2VzYW1l"} {
		e := hook(t, "secret: "+secret, 0, accept, `{"k":1}`)
		e.Settle(true)
		p, mac := e.requests[0], hmac.New(sha256.New, []byte("sesame"))
		mac.Write([]byte(p.Get("Idempotency-Key") + "." + p.Get("Webhook-Timestamp") + `.{"k":1}`))
		expect(t, p.Values("Webhook-Signature"), "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	}
}

func TestMistakesInAWebhookAreNamed(t *testing.T) {
	for settings, want := range map[string]string{
		`{url: "example.com/hunter2"}`:                       "must be like https://",
		`{url: "http://me:hunter2%@h"}`:                      "must be like https://",
		`{url: "http://h", headers: {"A b": c}}`:             "cannot be the name",
		`{url: "http://h", headers: {A: "hunter2\nB: c"}}`:   "line break",
		`{url: "http://h", headers: {idempotency-key: one}}`: "itself",
		`{url: "http://h", secret: whsec_hunter2}`:           "base64",
		`{url: "http://h", type: a}`:                         "is for CloudEvents",
	} {
		_, findings := pipelines.Load("weir.yaml", []byte("topics: {in: {}}\nsinks: {s: {from: in, webhook: "+settings+"}}"), pipelines.Options{Parts: []flow.Part{webhook.Sink()}})
		if got := fmt.Sprint(findings); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: %s", settings, got)
		}
	}
}
