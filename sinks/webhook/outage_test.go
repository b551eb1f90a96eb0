package webhook_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

// readings gives bodies that are dealt among so many keys.
func readings(count, keys int) (bodies []string) {
	for n := range count {
		bodies = append(bodies, fmt.Sprintf(`{"k":%d,"n":%d}`, n%keys, n))
	}
	return bodies
}

func TestADeadEndpointHoldsItsSinkBackAndEndsAFiniteRun(t *testing.T) {
	const count, before = 200, 11
	for _, status := range []int{401, 404, 429, 500, 503} {
		var mended atomic.Bool
		e := hook(t, "attempts: 3", 0, func(n int, _ posted, _ http.ResponseWriter) int {
			if n <= before || mended.Load() {
				return 200
			}
			return status
		}, readings(count, 1)...)
		err := e.Drain(t.Context(), true)
		if err == nil || !strings.Contains(err.Error(), http.StatusText(status)) {
			t.Fatalf("after %d, the run ended with %v", status, err)
		}
		if err := e.Stop(); err != nil {
			t.Fatal(err)
		}
		parts, _ := e.Status()
		expect(t, []int64{parts[0].Total.Written, parts[0].Total.Failed, parts[0].Lag}, before, 0, count-before)
		e.mu.Lock()
		tried := map[string]bool{}
		for _, p := range e.requests {
			tried[p.body] = true
		}
		e.mu.Unlock()
		if len(tried) > before+8 {
			t.Errorf("after %d, attempts were spent on %d events", status, len(tried)-before)
		}

		mended.Store(true)
		e.Restart()
		e.Settle(true)
		expect(t, e.accepted, readings(count, 1)...)
	}
}

func TestEventsThatAloneBreakAnEndpointHoldNoOthersBack(t *testing.T) {
	bodies := readings(60, 5)
	for _, settings := range []string{"concurrency: 1", "concurrency: 8"} {
		poisoned := []string{bodies[0], bodies[1], bodies[5], bodies[33], bodies[59]}
		e := hook(t, "attempts: 2, "+settings, 0, func(_ int, p posted, _ http.ResponseWriter) int {
			if slices.Contains(poisoned, p.body) {
				return 500
			}
			return 200
		}, bodies...)
		e.Settle(true)
		expect(t, slices.Sorted(slices.Values(e.Rows("hook.failed"))), slices.Sorted(slices.Values(poisoned))...)
		expect(t, []int{len(e.accepted)}, len(bodies)-len(poisoned))
	}
}
